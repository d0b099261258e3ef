"""Measures Moorage, on its defaults, against its targets."""
