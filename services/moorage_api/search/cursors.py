"""Where a page ended, as text for a URL. It names a place in an order, so every page costs the same."""

import base64
from typing import Annotated, NamedTuple, Self

import msgspec

from moorage_core.errors import InvalidInput

_Number = Annotated[int, msgspec.Meta(ge=-1, le=1 << 62)]


class Cursor(NamedTuple):
    order: int
    ascending: bool
    # Of the page's last row: its value in that order, and the job that breaks ties.
    value: _Number | Annotated[str, msgspec.Meta(max_length=10_000)]
    job: _Number
    # Of the first page, so that running jobs keep their places among the ended ones.
    now_us: _Number = 0

    def __str__(self) -> str:
        return base64.urlsafe_b64encode(msgspec.json.encode(self)).decode().rstrip("=")

    @classmethod
    def read(cls, text: str, order: int, ascending: bool, of_text: bool) -> Self | None:
        if not text:
            return None
        try:
            cursor = msgspec.json.decode(base64.urlsafe_b64decode(text + "=="), type=cls)
            if (*cursor[:2], isinstance(cursor.value, str)) == (order, ascending, of_text):
                return cursor
        except (ValueError, msgspec.DecodeError):
            pass
        raise InvalidInput(
            "cursor: it is not of a page in this order. Pass the last page's next_cursor, or none at first."
        )
