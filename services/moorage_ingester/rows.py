"""The fixed-width tables as NumPy records, and PostgreSQL's binary forms of them.

Rows travel in both directions without ever becoming Python objects.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from moorage_core.columns import BOOL, I4, I8, U1, Column, unpack
from moorage_core.lifecycle import NO_EXIT_CODE
from moorage_platform.database import NO_NODE, NOT_MEASURED
from moorage_wire import log_pb2 as log

Layout: TypeAlias = np.dtype[Any]

USED = ("cpu_us", "peak_memory", "gpu_us")

_KEYS = ("first_job", "queue_key", "set_key", "user_key", "name_key", "terms_key")
_TIMES = ("previous_end_us", "leased_us", "started_us", "ended_us")
_ATTEMPT_FIELDS = [
    *((name, I8) for name in (*_KEYS, *_TIMES, "devices", "blamed", *USED)),
    ("attempt", I4),
    ("node", I4),
    ("exit_code", I4),
    ("cause", "<i2"),
]
_JOB_FIELDS = [("state", "<i2"), ("blamed_state", "<i2"), ("held", BOOL)]

# Every column of `jobs`, `earlier_attempts` and `dependencies`, in the tables' order.
JOB: Layout = np.dtype([("id", I8), ("last_id", I8), ("group_first", I8), *_ATTEMPT_FIELDS, *_JOB_FIELDS])
ATTEMPT: Layout = np.dtype([("id", I8), *_ATTEMPT_FIELDS])
DEPENDENCY: Layout = np.dtype([("dependant", I8), ("first_job", I8), ("last_job", I8), ("condition", "<i2")])

# A row without an attempt. It keeps the number of its last one.
NO_ATTEMPT = {
    "devices": 0,
    "leased_us": 0,
    "started_us": 0,
    "ended_us": 0,
    "blamed": 0,
    "blamed_state": 0,
    "node": NO_NODE,
    "exit_code": NO_EXIT_CODE,
    "cause": 0,
    **dict.fromkeys(USED, NOT_MEASURED),
}

_COPY_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_COPY_TRAILER = b"\xff\xff"


def recast(rows: Column, layout: Layout, names: Layout) -> Column:
    """`rows` in another layout, of which only the fields of `names` are filled."""
    result = np.empty(len(rows), layout)
    result.view(_only(layout, names))[:] = rows.view(_only(rows.dtype, names))
    return result


def joined_rows(parts: Sequence[Column]) -> Column:
    """As np.concatenate, which would spend longer on comparing their fields than on a few rows."""
    return np.frombuffer(bytearray().join(part.tobytes() for part in parts), parts[0].dtype)


def as_copy(rows: Column) -> bytearray:
    """The input of a binary COPY: each row's field count, then each field's size and value."""
    blank = _blank_copy_row(rows.dtype)
    data = bytearray().join((_COPY_HEADER, blank.tobytes() * len(rows), _COPY_TRAILER))
    np.frombuffer(data, _only(blank.dtype, rows.dtype), len(rows), len(_COPY_HEADER))[:] = rows
    return data


def from_records(data: bytes, layout: Layout) -> Column:
    """The output of record_send: each row's field count, then each field's type, size and value."""
    return recast(np.frombuffer(data, _wire_layout(layout, count=">i4", prefix="V8")), layout, layout)


def dependency_rows(message: log.Dependencies) -> Column:
    first, count = unpack(message.first, I8), unpack(message.count, I8)
    fields = unpack(message.dependant, I8), first, first + count - 1, unpack(message.condition, U1)
    return np.rec.fromarrays(fields, DEPENDENCY)


@cache
def _only(layout: Layout, names: Layout) -> Layout:
    """Some of its fields, each in its place. NumPy then copies all of them in one call."""
    return layout[list(names.names or ())]


@cache
def _blank_copy_row(layout: Layout) -> Column:
    row = np.zeros(1, _wire_layout(layout, count=">i2", prefix=">i4"))
    row["count"] = len(layout.names or ())
    for name in layout.names or ():
        row[f"{name} prefix"] = layout[name].itemsize
    return row


@cache
def _wire_layout(layout: Layout, count: str, prefix: str) -> Layout:
    fields: list[tuple[str, Any]] = [("count", count)]
    for name in layout.names or ():
        fields += [(f"{name} prefix", prefix), (name, layout[name].newbyteorder(">"))]
    return np.dtype(fields)
