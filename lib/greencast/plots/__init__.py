"""Figures: one theme, and a module for each kind of subject."""

from greencast.plots.theme import add_shared_legend, apply_theme, create_panels, get_colour, render_png

__all__ = ["add_shared_legend", "apply_theme", "create_panels", "get_colour", "render_png"]
