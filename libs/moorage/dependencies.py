"""What the specs of one call wait for, and an order in which each comes after its parents."""

import operator
from collections.abc import Iterator, Sequence
from functools import cached_property

from moorage import fields
from moorage.selection import reference
from moorage.specs import Gang, JobSpec
from moorage.steps import step_of
from moorage_core import limits
from moorage_core.errors import InvalidInput, LimitExceeded, MoorageError, quoted
from moorage_wire import model_pb2 as model

CONDITIONS = {
    "after_ok": model.AFTER_OK,
    "after_any": model.AFTER_ANY,
    "after_failure": model.AFTER_FAILURE,
    "needs": model.AFTER_OUTPUT,
}
EDGE_CONDITIONS = CONDITIONS | {"prepare": model.AFTER_STEP}

# The field that states it, and the parent: the index of a spec of this call, or a reference to earlier jobs.
Edge = tuple[str, int | str]

_parents = operator.attrgetter(*CONDITIONS)
_NO_PARENTS = ((),) * len(CONDITIONS)
_AMBIGUOUS = -1
_CYCLE_NAMED = 8


class Graph:
    """All of its work is linear in the specs and their edges."""

    def __init__(self, specs: Sequence[JobSpec | Gang]) -> None:
        self._specs, self.stated = specs, len(specs)
        # The steps that prepare consumers' inputs follow the stated specs. For each, its consumer's index.
        self.consumers: dict[int, int] = {}
        self.edges: dict[int, list[Edge]] = {}
        prepared = []
        for index, spec in enumerate(specs):
            if type(spec) is not JobSpec or _parents(spec) != _NO_PARENTS or spec.prepare is not None:
                self._add_edges(index)
                prepared += [index] * any(member.prepare is not None for member in _members(spec))
        self.specs = self._specs = [*specs, *map(self._step_of, prepared)] if prepared else specs
        for step, consumer in enumerate(prepared, self.stated):
            self._link_step(step, consumer)

    def label(self, index: int) -> str:
        """What to call a spec in a refusal."""
        return f"specs[{self.consumers[index]}].prepare" if index in self.consumers else f"specs[{index}]"

    def _step_of(self, index: int) -> JobSpec:
        members = _members(self._specs[index])
        try:
            if any(member.prepare not in (None, members[0].prepare) for member in members):
                raise InvalidInput("prepare: a gang has one step. Give it in the first spec.")
            return step_of(members)
        except MoorageError as error:
            raise type(error)(f"specs[{index}].{error}") from None

    def _link_step(self, step: int, consumer: int) -> None:
        """The step waits for all that its consumer would, and reads in its place."""
        self.consumers[step], stated = consumer, self.edges.get(consumer, [])
        self._add_edges(step)
        self.edges[step] = [*self.edges.get(step, ()), *stated]
        self.edges[consumer] = [*(edge for edge in stated if edge[0] != "needs"), ("prepare", step)]

    def order(self) -> Sequence[int]:
        """The caller's own, but for parents that must move ahead."""
        if not self.edges:
            return range(len(self._specs))
        placed: dict[int, None] = {}
        for root in range(len(self._specs)):
            # Not recursion: a chain may be a hundred thousand jobs long.
            path = {} if root in placed else {root: iter(self.edges.get(root, ()))}
            stack = list(path)
            while stack:
                for field, parent in path[stack[-1]]:
                    if isinstance(parent, str) or parent in placed:
                        continue
                    if parent in path:
                        raise self._cycle(stack[stack.index(parent) :], field)
                    path[parent] = iter(self.edges.get(parent, ()))
                    stack.append(parent)
                    break
                else:
                    del path[stack[-1]]
                    placed[stack.pop()] = None
        return list(placed)

    def _add_edges(self, index: int) -> None:
        edges: dict[Edge, None] = {}
        for member in _members(self._specs[index]):
            for field, parents in zip(CONDITIONS, _parents(member), strict=True):
                if parents == () or parents is None:
                    continue
                try:
                    for parent in fields.several(parents):
                        edges[field, self._resolve(parent, index)] = None
                except MoorageError as error:
                    raise type(error)(
                        f"{self.label(index)}.{field}: {str(error).removeprefix('job: ')}"
                    ) from None
                if len(edges) > limits.DEPENDENCIES_PER_REQUEST:
                    raise LimitExceeded(
                        f"specs[{index}].{field}: it waits for over {limits.DEPENDENCIES_PER_REQUEST:,} "
                        "jobs. Make them one array or sweep, which counts once."
                    )
        if edges:
            self.edges[index] = list(edges)

    def _resolve(self, parent: object, dependant: int) -> int | str:
        if isinstance(parent, JobSpec | Gang):
            if (index := self._by_identity.get(id(parent))) is None:
                raise InvalidInput(
                    "it waits for a spec that is not in this call. "
                    "Pass both to submit_many, or wait for the other's Submission."
                )
            if index == _AMBIGUOUS:
                raise InvalidInput("it waits for a spec that is in this call twice. Make a copy for each.")
            return index
        text = reference(parent)  # type: ignore[arg-type]
        if (index := self._by_name.get(text, dependant)) == _AMBIGUOUS:
            raise InvalidInput(f"several specs of this call are named {quoted(text)}. Rename all but one.")
        # Its own name means the earlier job that bears it.
        return text if index == dependant else index

    @cached_property
    def _by_identity(self) -> dict[object, int]:
        return self._index(
            (id(part), index)
            for index, spec in enumerate(self._specs)
            for part in ((spec, *_members(spec)) if isinstance(spec, Gang) else (spec,))
        )

    @cached_property
    def _by_name(self) -> dict[object, int]:
        return self._index((_name(spec), index) for index, spec in enumerate(self._specs))

    @staticmethod
    def _index(keyed: Iterator[tuple[object, int]]) -> dict[object, int]:
        indices: dict[object, int] = {}
        for key, index in keyed:
            if indices.setdefault(key, index) != index:
                indices[key] = _AMBIGUOUS
        return indices

    def _cycle(self, members: list[int], field: str) -> InvalidInput:
        """Each of `members` waits for the next, and the last for the first."""
        names = [_name(self._specs[index]) or self.label(index) for index in [members[-1], *members]]
        if len(names) > _CYCLE_NAMED:
            names[_CYCLE_NAMED - 2 : -1] = [f"({len(names) - _CYCLE_NAMED + 1:,} more)"]
        return InvalidInput(
            f"{self.label(members[-1])}.{field}: this makes a cycle, in which no job could start: "
            f"{' -> '.join(names)}. Remove one of these dependencies."
        )


def _members(spec: object) -> list[JobSpec]:
    """What is no spec has none. Encoding refuses it."""
    parts = spec.specs if isinstance(spec, Gang) and isinstance(spec.specs, Sequence) else [spec]
    return [part for part in parts if isinstance(part, JobSpec)]


def _name(spec: object) -> str:
    return next((str(member.name) for member in _members(spec)), "")
