"""The search benchmarks."""
