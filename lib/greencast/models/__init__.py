"""The forecast models, their registry and their storage."""
