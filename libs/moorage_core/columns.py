"""Events' packed columns as NumPy arrays, and ranges of job numbers."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from moorage_wire import log_pb2 as log

Column = NDArray[Any]
T = TypeVar("T")

BOOL, U1, U4, U8, I4, I8 = (np.dtype(code) for code in ("?", "u1", "<u4", "<u8", "<i4", "<i8"))
NO_COLUMN: Column = np.zeros(0, I8)
_OPTIONAL = (("backoff_us", I8), ("cpu_us", I8), ("peak_memory", I8), ("gpu_us", I8), ("charged", U1))
# Values of Ended.charged.
LOST_RETRY, FAILURE_RETRY = 1, 2


def pack(values: ArrayLike, dtype: np.dtype[Any]) -> bytes:
    return np.asarray(values, dtype).tobytes()


def unpack(data: bytes, dtype: np.dtype[Any]) -> Column:
    return np.frombuffer(data, dtype)


def as_dict(field: Mapping[str, T]) -> dict[str, T]:
    """A message's map. Its own `items` goes through Python's Mapping, and takes three times as long."""
    return {key: field[key] for key in field} if field else {}


def expand_ranges(first: Column, count: Column) -> Column:
    """Every number of every range, in order."""
    count = count.astype(I8, copy=False)
    numbers: Column = np.repeat(first - (count.cumsum() - count), count)
    return numbers + np.arange(numbers.size)


def as_ranges(numbers: Column) -> tuple[Column, Column]:
    """The first number and the length of each consecutive run in ascending `numbers`."""
    if numbers.size and numbers[-1] - numbers[0] == numbers.size - 1:
        return numbers[:1].copy(), np.array([numbers.size])
    starts = np.flatnonzero(begins_run(numbers, step=1))
    return numbers[starts], np.diff(starts, append=numbers.size)


def begins_run(values: Column, step: int = 0) -> Column:
    """Which are not `step` more than the one before."""
    begins = np.ones(values.size, bool)
    np.not_equal(values[1:], values[:-1] + step if step else values[:-1], out=begins[1:])
    return begins


def distinct(values: Column) -> Column:
    """As np.unique, but quick for values that come in runs."""
    return np.unique(values[begins_run(values)]) if values.size > 1 else values


def merged_ranges(first: Column, count: Column) -> tuple[Column, Column]:
    """The same numbers as ascending ranges that neither overlap nor touch."""
    if first.size < 2:
        return first, count
    order = first.argsort(kind="stable")
    first, end = first[order], np.maximum.accumulate((first + count)[order])
    breaks = first[1:] > end[:-1]
    first = first[np.r_[True, breaks]]
    return first, end[np.r_[breaks, True]] - first


def packed_ranges(numbers: Column) -> tuple[bytes, bytes]:
    """Ascending job numbers as an event's `first` and `count`."""
    first, count = as_ranges(numbers)
    return pack(first, I8), pack(count, I8)


def in_ranges(numbers: Column, first: Column, count: Column) -> Column:
    """Which of `numbers` lie in one of the ascending, disjoint ranges."""
    if not first.size:
        return np.zeros(numbers.size, bool)
    nearest = first.searchsorted(numbers, "right") - 1
    inside: Column = (nearest >= 0) & (numbers < first[nearest] + count[nearest])
    return inside


def device_list(devices: int) -> list[int]:
    return [device for device in range(devices.bit_length()) if devices >> device & 1]


class Submitted(NamedTuple):
    """One row per spec."""

    entry: Column
    terms_index: Column
    size: Column
    name_hash: Column
    key_low: Column
    key_high: Column
    joins: Column

    @classmethod
    def of(cls, event: log.Submitted) -> Self:
        return cls(
            unpack(event.entry, U4),
            unpack(event.terms_index, U4),
            unpack(event.count, U4),
            unpack(event.name_hash, U8),
            unpack(event.key_low, U8),
            unpack(event.key_high, U8),
            unpack(event.joins, BOOL),
        )

    def write(self, event: log.Submitted) -> None:
        event.entry, event.terms_index, event.count = (pack(column, U4) for column in self[:3])
        event.name_hash, event.key_low, event.key_high = (pack(column, U8) for column in self[3:6])
        event.joins = pack(self.joins, BOOL)

    def heads(self) -> Column:
        """For each row, the row with which its gang begins: itself, unless it joins."""
        return np.maximum.accumulate(np.arange(self.joins.size) * ~self.joins)


class Leased(NamedTuple):
    job: Column
    attempt: Column
    node: Column
    devices: Column

    @classmethod
    def of(cls, event: log.Leased) -> Self:
        return cls(*attempts_of(event), unpack(event.node, U4), unpack(event.devices, U8))

    def event(self) -> log.Leased:
        return log.Leased(
            job=pack(self.job, I8),
            attempt=pack(self.attempt, U4),
            node=pack(self.node, U4),
            devices=pack(self.devices, U8),
        )


class Started(NamedTuple):
    job: Column
    attempt: Column
    time_us: Column

    @classmethod
    def of(cls, event: log.Started) -> Self:
        return cls(*attempts_of(event), unpack(event.time_us, I8))

    def event(self) -> log.Started:
        return log.Started(
            job=pack(self.job, I8), attempt=pack(self.attempt, U4), time_us=pack(self.time_us, I8)
        )


class Ended(NamedTuple):
    job: Column
    attempt: Column
    state: Column
    cause: Column
    exit_code: Column
    time_us: Column
    detail: Mapping[int, str]
    # Each of these may be empty.
    backoff_us: Column = NO_COLUMN
    cpu_us: Column = NO_COLUMN
    peak_memory: Column = NO_COLUMN
    gpu_us: Column = NO_COLUMN
    charged: Column = NO_COLUMN

    @classmethod
    def of(cls, event: log.Ended) -> Self:
        return cls(
            *attempts_of(event),
            unpack(event.state, U1),
            unpack(event.cause, U1),
            unpack(event.exit_code, I4),
            unpack(event.time_us, I8),
            event.detail,
            *[
                unpack(data, kind) if (data := getattr(event, name)) else NO_COLUMN
                for name, kind in _OPTIONAL
            ],
        )

    def event(self) -> log.Ended:
        event = log.Ended(
            job=pack(self.job, I8),
            attempt=pack(self.attempt, U4),
            state=pack(self.state, U1),
            cause=pack(self.cause, U1),
            exit_code=pack(self.exit_code, I4),
            time_us=pack(self.time_us, I8),
            detail=self.detail or None,
        )
        for name, kind in _OPTIONAL:
            if (values := getattr(self, name)).size:
                setattr(event, name, pack(values, kind))
        return event


class Claimed(NamedTuple):
    job: Column
    node: Column
    devices: Column

    @classmethod
    def of(cls, event: log.Claimed) -> Self:
        return cls(unpack(event.job, I8), unpack(event.node, U4), unpack(event.devices, U8))

    def event(self) -> log.Claimed:
        return log.Claimed(job=pack(self.job, I8), node=pack(self.node, U4), devices=pack(self.devices, U8))


def attempts_of(event: log.Leased | log.Started | log.Stopping | log.Ended) -> tuple[Column, Column]:
    """Job numbers and attempt numbers."""
    return unpack(event.job, I8), unpack(event.attempt, U4)


def ranges_in(
    event: log.Cancelled | log.Gated | log.Reopened | log.Amended | log.Noted,
) -> tuple[Column, Column]:
    return unpack(event.first, I8), unpack(event.count, I8)


def jobs_in(event: log.Cancelled | log.Gated | log.Reopened | log.Amended | log.Noted) -> Column:
    return expand_ranges(*ranges_in(event))


def members_in(event: log.Joined) -> Column:
    end = event.gang.first_job + event.gang.present
    return np.arange(end - len(event.entry) // U4.itemsize, end)
