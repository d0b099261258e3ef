"""A whole installation on one machine: what is behind `moorage up` and `moorage down`."""

from moorage_cli.local.registry import processes

__all__ = ["processes"]
