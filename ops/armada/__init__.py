"""Runs Armada's own programs against a throw-away Moorage."""
