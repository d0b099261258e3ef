"""The fixed-width tables as NumPy records, and PostgreSQL's binary forms of them.

Rows travel in both directions without ever becoming Python objects.
"""

from functools import cache
from typing import Any, TypeAlias

import numpy as np

from moorage_core.columns import BOOL, I4, I8, Column
from moorage_core.lifecycle import NO_EXIT_CODE
from moorage_platform.database import NO_NODE, NOT_MEASURED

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

# Every column of `jobs` and of `earlier_attempts`, in the tables' order.
JOB: Layout = np.dtype([("id", I8), ("last_id", I8), *_ATTEMPT_FIELDS, *_JOB_FIELDS])
ATTEMPT: Layout = np.dtype([("id", I8), *_ATTEMPT_FIELDS])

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
    for name in names.names or ():
        result[name] = rows[name]
    return result


def as_copy(rows: Column) -> bytes:
    """The input of a binary COPY: each row's field count, then each field's size and value."""
    names = rows.dtype.names or ()
    wire = recast(rows, _wire_layout(rows.dtype, count=">i2", prefix=">i4"), rows.dtype)
    wire["count"] = len(names)
    for name in names:
        wire[f"{name} prefix"] = rows.dtype[name].itemsize
    return b"".join((_COPY_HEADER, wire.tobytes(), _COPY_TRAILER))


def from_records(data: bytes, layout: Layout) -> Column:
    """The output of record_send: each row's field count, then each field's type, size and value."""
    return recast(np.frombuffer(data, _wire_layout(layout, count=">i4", prefix="V8")), layout, layout)


@cache
def _wire_layout(layout: Layout, count: str, prefix: str) -> Layout:
    fields: list[tuple[str, Any]] = [("count", count)]
    for name in layout.names or ():
        fields += [(f"{name} prefix", prefix), (name, layout[name].newbyteorder(">"))]
    return np.dtype(fields)
