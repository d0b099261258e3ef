"""Refuses a small message that would take a great deal of memory once decoded, before decoding it.

An empty sub-message is two bytes on the wire, and hundreds in memory.
"""

from functools import cache
from typing import Any

from moorage_core import limits
from moorage_core.errors import LimitExceeded

# Every sub-message begins with a byte that ends in these bits, and so does an eighth of all text.
_OTHER_BYTES = bytes(byte for byte in range(256) if byte & 7 != 2)
_HARMLESS_PARTS = 200_000
_FIELD_BYTES, _SLOT_BYTES = 64, 12
_FIXED_WIDTHS = {1: 8, 5: 4}


def may_swell(data: bytes) -> bool:
    """Whether it could have very many parts."""
    return len(data) >= 2 * _HARMLESS_PARTS and len(data.translate(None, _OTHER_BYTES)) >= _HARMLESS_PARTS


def check_unpacked_size(data: bytes, descriptor: Any) -> None:
    """It may take most of a second. What is malformed is left to the decoder."""
    room, at = limits.UNPACKED_REQUEST_BYTES, 0
    parts, end = _parts_of(descriptor), len(data)
    outer: list[tuple[dict[int, tuple[Any, int]], int]] = []
    try:
        while room > 0:
            while at >= end:
                if not outer:
                    return
                parts, end = outer.pop()
            tag, at = (data[at], at + 1) if data[at] < 128 else _varint(data, at)
            room -= _FIELD_BYTES
            if tag & 7 not in (0, 2):
                at += _FIXED_WIDTHS.get(tag & 7, 0)
                continue
            value, at = (data[at], at + 1) if data[at] < 128 else _varint(data, at)
            if part := parts.get(tag):
                outer.append((parts, end))
                parts, end, room = _parts_of(part[0]), at + value, room - part[1]
            elif tag & 7:
                at += value
    except IndexError:
        return
    raise LimitExceeded(
        "request: it has so many parts that it would take over "
        f"{limits.UNPACKED_REQUEST_BYTES // limits.MIB} MiB once decoded. Send it in smaller pieces."
    )


@cache
def _parts_of(descriptor: Any) -> dict[int, tuple[Any, int]]:
    """By tag, the type and rough size of each field that is a message."""
    return {
        field.number << 3 | 2: (field.message_type, _SLOT_BYTES * len(field.message_type.fields))
        for field in descriptor.fields
        if field.message_type
    }


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index in range(10):
        value |= (data[at + index] & 127) << 7 * index
        if data[at + index] < 128:
            return value, at + index + 1
    raise IndexError
