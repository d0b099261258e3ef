"""The queue tree, and what each queue holds now and has held."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from moorage_core.columns import Column
from moorage_core.quantities import parse_exact, unit_of
from moorage_core.resources import BUILT_IN, DEFAULT_POOL
from moorage_core.table import Interned, Table
from moorage_wire import model_pb2 as model

STATE_COUNT = max(model.JobState.values()) + 1
QUOTAS = ("guarantee", "deserved", "cap")


class Queues(Table):
    """The matrices count a queue's own jobs, not its children's."""

    MATRICES: ClassVar = {
        "used": ("i8", len(BUILT_IN)),
        "past": ("f8", len(BUILT_IN)),
        "gpus": ("i8", 1),
        "jobs": ("i8", STATE_COUNT),
    }
    used: Column  # [queue, resource]
    past: Column  # [queue, resource]: `used`, averaged with the policy's half-life
    gpus: Column  # [queue, GPU model]
    jobs: Column  # [queue, JobState], of the jobs in the job DB

    def __init__(self) -> None:
        super().__init__()
        # A deleted queue keeps its number, for the sake of its finished jobs.
        self.names: Interned[str] = Interned()
        self.saved: dict[str, model.Queue] = {}
        self.children: defaultdict[str, set[str]] = defaultdict(set)
        # By subject, as ("user" or "group", name), and then by the queue that names it.
        self.grants: dict[tuple[str, str], dict[str, set[int]]] = {}
        # By subject, the number of the last edit that may have taken a verb from it.
        self.withdrawals: dict[tuple[str, str], int] = {}
        self.edits = 0

    def number(self, name: str) -> int:
        number = self.names.intern(name)
        if number == self.size:
            self.extend(1)
        return number

    def save(self, queue: model.Queue) -> None:
        self.number(queue.name)
        if queue.name in self.saved:
            self._note_withdrawals(queue)
            self._unlink(self.saved[queue.name])
        self.saved[queue.name] = model.Queue.FromString(queue.SerializeToString())
        self.children[queue.parent].add(queue.name)
        for subject, verbs in _grants_of(queue):
            self.grants.setdefault(subject, {}).setdefault(queue.name, set()).update(verbs)
        self.edits += 1

    def delete(self, name: str) -> None:
        self._note_withdrawals(model.Queue(name=name))
        self._unlink(self.saved.pop(name))
        self.past[self.number(name)] = 0
        self.edits += 1

    def _note_withdrawals(self, after: model.Queue) -> None:
        before = self.saved[after.name]
        kept = {(subject, verb) for subject, verbs in _grants_of(after) for verb in verbs}
        for queue in self.lineage(after.name) if before.parent != after.parent else [before]:
            for subject, verbs in _grants_of(queue):
                if any((subject, verb) not in kept for verb in verbs):
                    self.withdrawals[subject] = self.edits + 1

    def _unlink(self, queue: model.Queue) -> None:
        self.children[queue.parent].discard(queue.name)
        for subject in dict(_grants_of(queue)):
            del self.grants[subject][queue.name]
            if not self.grants[subject]:
                del self.grants[subject]

    def lineage(self, name: str) -> Iterator[model.Queue]:
        """The queue, its parent, and so on."""
        while name:
            yield self.saved[name]
            name = self.saved[name].parent

    def subtree(self, name: str) -> Iterator[str]:
        yield name
        for child in sorted(self.children.get(name, ())):
            yield from self.subtree(child)

    def pool_of(self, name: str) -> str:
        *_, top = self.lineage(name)
        return top.pool or DEFAULT_POOL

    def unfinished(self, name: str) -> int:
        """Its children's too."""
        return int(
            self.jobs[[self.names.numbers[one] for one in self.subtree(name)], : model.SUCCEEDED].sum()
        )


def _grants_of(queue: model.Queue) -> Iterator[tuple[tuple[str, str], Sequence[int]]]:
    for permission in queue.access.permissions:
        for subject in permission.subjects:
            yield (("user", subject.user) if subject.user else ("group", subject.group)), permission.verbs


def amounts_of(quota: Mapping[str, str], field: str = "quota") -> dict[str, int]:
    """Exact, and so perhaps past int64."""
    return {name: parse_exact(unit_of(name), text, f"{field}.{name}") for name, text in quota.items()}
