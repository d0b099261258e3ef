"""Turns commands into events and replies. A refusal is raised before anything is emitted."""
