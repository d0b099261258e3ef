"""Joining a host to an installation: `moorage executor invite` and `join`."""
