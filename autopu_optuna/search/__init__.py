"""Spaces as conditional suggestions, the objectives, and the presets that combine them."""
