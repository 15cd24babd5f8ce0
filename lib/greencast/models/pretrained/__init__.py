"""The pretrained network: from a table to quantile forecasts."""
