"""Armada's API, on the same commands, queries and permissions as the native one."""
