"""What jobs ask for, interned: queues, shapes, and the lines in which like jobs wait."""

from typing import ClassVar

from moorage_core.columns import Column
from moorage_core.fleet import BUILT_IN_RESOURCES
from moorage_core.table import Interned, Table
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

STATE_COUNT = max(model.JobState.values()) + 1


class Queues(Table):
    COLUMNS: ClassVar = {"weight": "f8"}
    MATRICES: ClassVar = {"used": ("i8", len(BUILT_IN_RESOURCES)), "jobs": ("i8", STATE_COUNT)}
    weight: Column
    used: Column  # [queue, resource]
    jobs: Column  # [queue, JobState], of the jobs in the job DB

    def __init__(self) -> None:
        super().__init__()
        # A deleted queue keeps its number, for the sake of its finished jobs.
        self.names: Interned[str] = Interned()
        self.saved: dict[str, model.Queue] = {}
        self.edits = 0

    def number(self, name: str) -> int:
        number = self.names.intern(name)
        if number == self.size:
            self.extend(1)
            self.weight[number] = 1.0
        return number

    def save(self, queue: model.Queue) -> None:
        number = self.number(queue.name)
        self.saved[queue.name] = model.Queue.FromString(queue.SerializeToString())
        self.weight[number] = queue.weight
        self.edits += 1


class Shapes(Table):
    COLUMNS: ClassVar = {"constraint": "i4", "unknown": "?"}
    MATRICES: ClassVar = {"request": ("i8", len(BUILT_IN_RESOURCES))}
    # Shapes that differ only in their requests share a constraint.
    constraint: Column
    # It requests a resource that no node has ever offered. Only nodes add resource names.
    unknown: Column
    request: Column  # [shape, resource]

    def __init__(self) -> None:
        super().__init__()
        self.encoded: Interned[bytes] = Interned()
        self.constraints: Interned[bytes] = Interned()

    def described(self, number: int) -> log.Shape:
        return log.Shape.FromString(self.encoded.keys[number])

    def number(self, shape: log.Shape, resources: Interned[str]) -> int:
        number = self.encoded.intern(shape.SerializeToString(deterministic=True))
        if number == self.size:
            self.extend(1)
            self._measure(number, shape, resources)
            constraint = self.described(number)
            constraint.ClearField("requests")
            self.constraint[number] = self.constraints.intern(constraint.SerializeToString())
        return number

    def learn_resources(self, resources: Interned[str]) -> None:
        self.widen("request", len(resources))
        for number in self.unknown.nonzero()[0].tolist():
            self._measure(number, self.described(number), resources)

    def _measure(self, number: int, shape: log.Shape, resources: Interned[str]) -> None:
        self.request[number] = [shape.requests.get(name, 0) for name in resources.keys]
        self.unknown[number] = any(name not in resources.numbers for name in shape.requests)


class Lines(Table):
    """Jobs of one queue, user, shape, priority, gang size and time limit. The oldest goes first."""

    COLUMNS: ClassVar = {
        "queue": "i4",
        "user": "i4",
        "shape": "i4",
        "priority": "i4",
        "gang_size": "i4",
        "time_limit_us": "i8",
    }
    queue: Column
    user: Column
    shape: Column
    priority: Column
    gang_size: Column
    time_limit_us: Column

    def __init__(self) -> None:
        super().__init__()
        self._keys: Interned[tuple[int, ...]] = Interned()

    def number(self, *values: int) -> int:
        """`values` are in the order of COLUMNS."""
        number = self._keys.intern(values)
        if number == self.size:
            self.extend(1)
            for name, value in zip(self.COLUMNS, values, strict=True):
                getattr(self, name)[number] = value
        return number
