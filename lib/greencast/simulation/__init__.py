"""The greenhouse simulator: physics, weather, houses and controls."""
