"""The unattended run: configuration, alert state and the archive."""
