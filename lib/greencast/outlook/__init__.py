"""The grower's report on a forecast: alerts, text, pages and JSON."""
