"""What jobs ask for, interned: shapes, and the lines in which like jobs wait."""

from typing import ClassVar

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column
from moorage_core.quantities import GPU, MILLI
from moorage_core.resources import BUILT_IN, JOBS_COLUMN, Resources
from moorage_core.table import Interned, Table
from moorage_wire import data_pb2
from moorage_wire import log_pb2 as log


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

    def number(self, shape: log.Shape, resources: Resources) -> int:
        number = self.encoded.intern(shape.SerializeToString(deterministic=True))
        if number == self.size:
            self.extend(1)
            self._measure(number, shape, resources)
            constraint = self.described(number)
            constraint.ClearField("requests")
            if shape.requests.get(GPU, 0) % MILLI:
                constraint.requests[GPU] = 1  # Not every node can share a GPU.
            self.constraint[number] = self.constraints.intern(constraint.SerializeToString())
        return number

    def measure(self, resources: Resources) -> None:
        """After columns were added."""
        self.widen("request", len(resources))
        for number in self.unknown.nonzero()[0].tolist():
            self._measure(number, self.described(number), resources)

    def _measure(self, number: int, shape: log.Shape, resources: Resources) -> None:
        self.request[number] = [shape.requests.get(name, 0) for name in resources.keys]
        self.request[number, JOBS_COLUMN] = 1
        self.unknown[number] = any(name not in resources.numbers for name in shape.requests)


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

    def add(self, line: log.Line, queue: int, user: int, shape: int) -> None:
        row, terms, kind = self.extend(1).start, line.terms, line.terms.priority_class
        self.queue[row], self.user[row], self.shape[row], self.priority[row] = (
            queue,
            user,
            shape,
            terms.priority,
        )
        self.priority_class[row] = self.class_names.intern(kind.name)
        self.class_priority[row], self.min_run_us[row] = kind.priority, kind.min_run_us
        self.preemptible[row], self.requeue[row] = kind.preemptible, kind.requeue
        self.movable[row] = terms.movable
        self.movable_count += terms.movable
        self.gang_size[row], self.unit_size[row] = terms.gang_size, 1 if line.surplus_of else terms.gang_min
        self.mixed[row], self.surplus[row] = bool(terms.composition), bool(line.surplus_of)
        self.topology[row] = self.topologies.intern((terms.same, tuple(terms.near)))
        self.time_limit_us[row], self.start_timeout_us[row] = terms.time_limit_us, terms.start_timeout_us
        retry, rules = terms.retry, terms.gang_rules
        backoff = (
            retry.backoff_seconds if retry.HasField("backoff_seconds") else limits.DEFAULT_BACKOFF_SECONDS
        )
        self.retries[row], self.backoff_us[row] = retry.retries, round(backoff * 1e6)
        self.lost_retries[row] = retry.lost if retry.HasField("lost") else limits.DEFAULT_LOST_RETRIES
        self.returned_retries[row] = retry.returned if retry.HasField("returned") else self.lost_retries[row]
        self.on_failure[row], self.on_success[row] = rules.on_failure, rules.on_success
        self.first_only[row], self.max_failures[row] = rules.first_only, terms.max_failures
        self.max_running[row], self.limit[row] = (
            terms.max_running,
            self.limited_arrays.intern(line.limited_with),
        )
        self.local_wait_us[row] = limits.DEFAULT_LOCAL_WAIT_SECONDS * 1e6
        if terms.HasField("locality"):
            self._add_locality(row, terms.locality)
        for place, node in enumerate(terms.avoided_nodes):
            self.avoided[row, place] = node + 1

    def _add_locality(self, row: int, locality: data_pb2.Locality) -> None:
        self.spread[row], self.allows_lost[row] = locality.spread, locality.allow_lost
        self.any_spread |= locality.spread
        if locality.HasField("wait_seconds"):
            self.local_wait_us[row] = round(locality.wait_seconds * 1e6)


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
