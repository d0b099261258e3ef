"""Armada's executor protocol, for its unchanged executor."""
