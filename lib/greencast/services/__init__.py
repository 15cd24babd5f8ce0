"""Clients of external services: Open-Meteo, Home Assistant and notifications."""
