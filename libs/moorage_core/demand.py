"""What jobs ask for, interned: shapes, and the lines in which like jobs wait."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column, as_dict
from moorage_core.quantities import GPU, MILLI
from moorage_core.resources import BUILT_IN, JOBS_COLUMN, Resources
from moorage_core.table import Interned, Table, keep_used
from moorage_wire import log_pb2 as log

_AVOIDED = [f"avoided {place}" for place in range(limits.AVOIDED_NODES)]
# Gives columns to those of the names that every node has, and returns all resources.
AddResources = Callable[[set[str]], Resources]


class Shapes(Table):
    COLUMNS: ClassVar = {"constraint": "i4", "unknown": "?"}
    MATRICES: ClassVar = {"request": ("i8", len(BUILT_IN))}
    # Shapes that differ only in their requests share a constraint.
    constraint: Column
    # It requests a resource that nothing offers. A job's own request adds no column, but for a port.
    unknown: Column
    request: Column  # [shape, resource]

    def __init__(self) -> None:
        super().__init__()
        self.encoded: Interned[bytes] = Interned()
        self.constraints: Interned[bytes] = Interned()

    def described(self, number: int) -> log.Shape:
        return log.Shape.FromString(self.encoded.keys[number])

    def numbers(self, encoded: list[bytes], shapes: list[log.Shape], add_implied: AddResources) -> list[int]:
        """It takes the requests out of `shapes`."""
        numbers, requests, constraints = [], list[dict[str, int]](), []
        for key, shape in zip(encoded, shapes, strict=True):
            numbers.append(self.encoded.intern(key))
            if numbers[-1] == self.size + len(requests):
                requests.append(as_dict(shape.requests))
                shape.ClearField("requests")
                if requests[-1].get(GPU, 0) % MILLI:
                    shape.requests[GPU] = 1  # Not every node can share a GPU.
                constraints.append(self.constraints.intern(shape.SerializeToString()))
        if requests:
            resources = add_implied(set().union(*requests))
            new = self.extend(len(requests))
            self.constraint[new] = constraints
            self._measure(new, requests, resources)
        return numbers

    def measure(self, resources: Resources) -> None:
        """After columns were added."""
        self.widen("request", len(resources))
        if unknown := self.unknown.nonzero()[0].tolist():
            self._measure(
                unknown, [as_dict(self.described(number).requests) for number in unknown], resources
            )

    def keep(self, rows: Column) -> None:
        super().keep(rows)
        self.encoded = Interned(*map(self.encoded.keys.__getitem__, rows.tolist()))
        self.constraints = keep_used(self.constraints, self.constraint)

    def _measure(self, rows: slice | list[int], requests: list[dict[str, int]], resources: Resources) -> None:
        for column, name in enumerate(resources.keys):
            self.request[rows, column] = [one.get(name, 0) for one in requests]
        self.request[rows, JOBS_COLUMN] = 1
        known = resources.numbers.keys()
        self.unknown[rows] = [not one.keys() <= known for one in requests]


class Lines(Table):
    """Jobs of one user with the same terms, whatever their job set. The oldest goes first."""

    COLUMNS: ClassVar = {
        "queue": "i4",
        "user": "i4",
        "shape": "i4",
        "priority": "i4",
        "priority_class": "i4",
        "class_priority": "i4",
        "preemptible": "?",
        "requeue": "?",
        "movable": "?",
        "min_run_us": "i8",
        "gang_size": "i4",
        "unit_size": "i4",
        "mixed": "?",
        "surplus": "?",
        "topology": "i4",
        "time_limit_us": "i8",
        "start_timeout_us": "i8",
        "retries": "i4",
        "lost_retries": "i4",
        "returned_retries": "i4",
        "backoff_us": "i8",
        "on_failure": "u1",
        "on_success": "u1",
        "first_only": "?",
        "max_failures": "i8",
        "max_running": "i8",
        "limit": "i4",
        "spread": "?",
        "allows_lost": "?",
        "local_wait_us": "i8",
        "submitter": "i4",
        "kin": "u8",
    }
    MATRICES: ClassVar = {"avoided": ("i4", limits.AVOIDED_NODES)}
    queue: Column
    user: Column
    shape: Column
    priority: Column
    priority_class: Column
    class_priority: Column
    preemptible: Column
    requeue: Column
    movable: Column
    min_run_us: Column
    gang_size: Column
    # How many jobs are placed as one: a gang's minimum, or 1 for each of its surplus members.
    unit_size: Column
    # The gang's members differ in shape, and so in line. It waits in that of its first.
    mixed: Column
    surplus: Column
    topology: Column
    time_limit_us: Column
    start_timeout_us: Column
    retries: Column
    lost_retries: Column
    returned_retries: Column
    backoff_us: Column
    on_failure: Column
    on_success: Column
    first_only: Column
    max_failures: Column
    # Lines with the same `limit`, from 1, share `max_running`.
    max_running: Column
    limit: Column
    # As in Locality.
    spread: Column
    allows_lost: Column
    local_wait_us: Column
    # See moorage_core.reliability.
    submitter: Column
    kin: Column
    # Node numbers plus 1, so that 0 is none.
    avoided: Column

    def __init__(self) -> None:
        super().__init__()
        self.encoded: Interned[bytes] = Interned()
        self.limited_arrays: Interned[int] = Interned(0)
        self.movable_count = 0
        self.any_spread = False
        self.class_names: Interned[str] = Interned()
        # The label that members must share, and those that they would like to.
        self.topologies: Interned[tuple[str, tuple[str, ...]]] = Interned(("", ()))

    def described(self, number: int) -> log.Line:
        return log.Line.FromString(self.encoded.keys[number])

    def add(self, lines: list[log.Line], **columns: list[int]) -> None:
        """Lines without queue and shape. `columns` are those that depend on more than the rest."""
        kinds: Interned[bytes] = Interned()
        kind_of, values = [], list[dict[str, int]]()
        for line in lines:
            kind_of.append(kinds.intern(line.SerializeToString()))
            if kind_of[-1] == len(values):
                values.append(self._values_of(line))
        new, table = self.extend(len(lines)), np.array([[*one.values()] for one in values])[kind_of].T
        stores = self.stores
        for name, column in (*zip(values[0], table, strict=True), *columns.items()):
            if name in stores:
                stores[name][new] = column
        self.avoided[new] = table[-limits.AVOIDED_NODES :].T
        self.movable_count += int(np.count_nonzero(self.movable[new]))
        self.any_spread |= bool(np.count_nonzero(self.spread[new]))

    def keep(self, rows: Column) -> None:
        super().keep(rows)
        self.encoded = Interned(*map(self.encoded.keys.__getitem__, rows.tolist()))
        self.limited_arrays = keep_used(self.limited_arrays, self.limit, always=1)
        self.topologies = keep_used(self.topologies, self.topology, always=1)
        self.class_names = keep_used(self.class_names, self.priority_class)
        self.movable_count, self.any_spread = int(np.count_nonzero(self.movable)), bool(self.spread.any())

    def _values_of(self, line: log.Line) -> dict[str, int]:
        """By column, and last the entries of `avoided`."""
        terms = line.terms
        kind, retry, rules, locality = terms.priority_class, terms.retry, terms.gang_rules, terms.locality
        lost = retry.lost if retry.HasField("lost") else limits.DEFAULT_LOST_RETRIES
        backoff = (
            retry.backoff_seconds if retry.HasField("backoff_seconds") else limits.DEFAULT_BACKOFF_SECONDS
        )
        wait = (
            locality.wait_seconds if locality.HasField("wait_seconds") else limits.DEFAULT_LOCAL_WAIT_SECONDS
        )
        avoided = [node + 1 for node in terms.avoided_nodes[:]] + [0] * limits.AVOIDED_NODES
        return {
            "priority": terms.priority,
            "priority_class": self.class_names.intern(kind.name),
            "class_priority": kind.priority,
            "preemptible": kind.preemptible,
            "requeue": kind.requeue,
            "movable": terms.movable,
            "min_run_us": kind.min_run_us,
            "gang_size": terms.gang_size,
            "unit_size": 1 if line.surplus_of else terms.gang_min,
            "mixed": bool(terms.composition),
            "surplus": bool(line.surplus_of),
            "topology": self.topologies.intern((terms.same, tuple(terms.near[:]))),
            "time_limit_us": terms.time_limit_us,
            "start_timeout_us": terms.start_timeout_us,
            "retries": retry.retries,
            "lost_retries": lost,
            "returned_retries": retry.returned if retry.HasField("returned") else lost,
            "backoff_us": round(backoff * 1e6),
            "on_failure": rules.on_failure,
            "on_success": rules.on_success,
            "first_only": rules.first_only,
            "max_failures": terms.max_failures,
            "max_running": terms.max_running,
            "limit": self.limited_arrays.intern(line.limited_with),
            "spread": locality.spread,
            "allows_lost": locality.allow_lost,
            "local_wait_us": round(wait * 1e6),
            **dict(zip(_AVOIDED, avoided, strict=False)),
        }


class Dependencies(Table):
    """As log.Dependencies. A row stays for as long as its dependant does, which may be run again."""

    COLUMNS: ClassVar = {"dependant": "<i8", "first": "<i8", "count": "<i8", "condition": "u1"}
    dependant: Column
    first: Column
    count: Column
    condition: Column

    def add(self, message: log.Dependencies) -> None:
        rows = self.extend(len(message.condition))
        for name, kind in self.COLUMNS.items():
            getattr(self, name)[rows] = np.frombuffer(getattr(message, name), kind)

    def message(self) -> log.Dependencies:
        return log.Dependencies(**{name: getattr(self, name).tobytes() for name in self.COLUMNS})
