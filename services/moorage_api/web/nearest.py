"""The name that somebody meant to type."""

import difflib
import heapq
from collections.abc import Iterable

from moorage_core import limits

_COMPARED = 30


def nearest(typed: str, names: Iterable[str]) -> str:
    """Empty if none is near."""
    typed = typed[: limits.NAME_LENGTH].lower()
    pairs = {typed[at : at + 2] for at in range(len(typed) - 1)}

    def likeness(name: str) -> float:
        return sum(map(name.lower().__contains__, pairs)) / (len(name) + len(typed))

    # difflib is too slow for thousands of names, so it gets those that share the most pairs of letters.
    likely = {name.lower(): name for name in heapq.nlargest(_COMPARED, names, key=likeness)}
    return next((likely[name] for name in difflib.get_close_matches(typed, likely, 1)), "")
