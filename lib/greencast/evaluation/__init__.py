"""Metrics, time splits, intervals and verdicts."""
