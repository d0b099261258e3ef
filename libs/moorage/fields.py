"""Python values as protobuf accepts them. What it would reject is refused by the field's name.

Whether a value makes sense is for the api to say.
"""

import math
import numbers
import operator
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

from moorage_core.errors import InvalidInput, quoted
from moorage_core.quantities import check_duration, parse_duration

UINT32_MAX = (1 << 32) - 1


def wrong_type(field: str, value: object, wanted: str) -> InvalidInput:
    return InvalidInput(f"{field}: expected {wanted}, but got {type(value).__name__}.")


def text(field: str, value: object) -> str:
    if not isinstance(value, str):
        if not isinstance(value, os.PathLike):
            raise wrong_type(field, value, "a string")
        value = os.fsdecode(value)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InvalidInput(f"{field}: {quoted(value)} is not UTF-8 text. Rename or re-encode it.") from None
    return value


def whole(field: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise wrong_type(field, value, "a whole number")
    if not low <= value <= high:
        raise InvalidInput(f"{field}: out of range. Give a whole number from {low:,} to {high:,}.")
    return operator.index(value)


def number(field: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise wrong_type(field, value, "a number")
    with suppress(OverflowError):
        if 0 <= float(value) < math.inf:
            return float(value)
    raise InvalidInput(f"{field}: out of range. Give a finite number that is not negative.")


def quantity(field: str, value: object) -> str:
    if isinstance(value, str):
        return text(field, value)
    amount = number(field, value)
    return str(value if isinstance(value, int) else amount)


def seconds(field: str, value: object) -> float:
    if isinstance(value, str):
        return parse_duration(value, field)
    return check_duration(
        value.total_seconds() if isinstance(value, timedelta) else number(field, value), field
    )


def mapping(field: str, value: object) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise wrong_type(field, value, "a dict")
    return value


def several(value: object) -> Collection[object]:
    """One value, or several."""
    return [value] if isinstance(value, str | Mapping) or not isinstance(value, Collection) else value


def texts(field: str, value: object) -> list[str]:
    return [text(field, item) for item in several(value)]
