"""Choosing and scoring trials, for a recipe."""
