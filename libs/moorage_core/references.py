"""How people refer to jobs: "42", "42-57" for a whole gang or array, or a name."""

import re

from moorage_core.errors import InvalidInput, quoted

DEFAULT_QUEUE = "default"
# The group that all users are in.
EVERYONE = "everyone"
# Followed by its checksum, it is the URL of an upload.
UPLOAD_SCHEME = "upload:"

_NUMBERS = re.compile(r"(\d+)(?:-(\d+))?", re.ASCII)
# Clients that expect a ULID get one that ends in the number.
_LONG_ID = re.compile(r"0[0-9a-z]{10}(0\d{14})", re.ASCII)


def format_range(first: int, count: int) -> str:
    return str(first) if count == 1 else f"{first}-{first + count - 1}"


def is_name(reference: str) -> bool:
    return not (reference[:1].isdigit() and (_NUMBERS.fullmatch(reference) or _LONG_ID.fullmatch(reference)))


def parse_range(reference: str) -> tuple[int, int]:
    """The first job and the count, for a reference that is not a name."""
    long_id = _LONG_ID.fullmatch(reference)
    low, _, high = (long_id[1] if long_id else reference).partition("-")
    if max(len(low), len(high)) > 18 or not 0 < int(low) <= int(high or low):
        raise InvalidInput(f"{quoted(reference)} names no jobs. Write a number from 1, or a range like 3-7.")
    return int(low), int(high or low) - int(low) + 1
