"""Cleaning, resampling, scaling, windows and time-series features."""
