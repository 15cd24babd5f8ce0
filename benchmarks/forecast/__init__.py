"""The forecast benchmark."""
