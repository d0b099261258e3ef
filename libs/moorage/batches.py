"""Any number of specs as submit requests that each keep within the api's limits."""

import bisect
import re
from collections import deque
from collections.abc import Iterator, Sequence

from moorage.dependencies import EDGE_CONDITIONS, Graph
from moorage.encoding import Encoder
from moorage.records import Submission
from moorage.selection import references
from moorage.specs import Gang, JobSpec
from moorage_core import limits
from moorage_core.errors import MoorageError, Unavailable
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model

# Room for the request's id and flags.
_REQUEST_OVERHEAD_BYTES = 256
# Room for one dependency, with a job number of any length that is likely to occur.
_EDGE_BYTES = 20
_SPECS_PER_TURN = 64
_BLAMED_SPEC = re.compile(r"specs\[(\d+)\]")


class Batch:
    """Parents come first, and a gang is never split between two requests.

    A spec's *place* is its position in that order, and its *index* that in the caller's list.
    """

    def __init__(self, specs: Sequence[JobSpec | Gang], graph: Graph | None = None, now: bool = True) -> None:
        """`graph` is for specs that are copies of its own. Unless it is encoded `now`, run `encoding`."""
        if graph is None:
            specs = (graph := Graph(specs)).specs
        self._graph = graph
        self._edges, self._order = graph.edges, graph.order()
        self._places = {index: place for place, index in enumerate(self._order)} if self._edges else {}
        self.parts: list[api.SubmitRequest] = []
        # The place with which each part begins, and for each place its first entry in its part.
        self._starts: list[int] = []
        self._entries: list[int] = []
        # Every few specs, it yields the number of parts that are complete.
        self.encoding = self._encode(specs) if specs else iter(())
        if now:
            deque(self.encoding, maxlen=0)

    def link_to_stored(self, number: int, stored: Sequence[Submission]) -> None:
        """Gives a part its dependencies on earlier parts, whose job numbers `stored` holds by place."""
        for message, index in self._dependants(number):
            for field, condition in EDGE_CONDITIONS.items():
                places = [self._places[parent] for parent in self._parents(index, field)]
                parents = [stored[place] for place in sorted(places) if place < self._starts[number]]
                # "One of these failed" is not "each of these failed", so those are never joined in a range.
                joined = condition != model.AFTER_FAILURE
                for job in references(parents) if joined else [parent.id for parent in parents]:
                    message.after.add(condition=condition, job=job)

    def in_callers_order(self, stored: list[Submission]) -> list[Submission]:
        return (
            [stored[self._places[index]] for index in range(self._graph.stated)] if self._places else stored
        )

    def failure(self, error: MoorageError, number: int, stored: Sequence[Submission]) -> MoorageError:
        """The error of a part as the caller gets it, with what the earlier parts have left behind."""
        message = self.renumbered(str(error), number)
        new = references(submission for submission in stored if not submission.duplicate)
        if not new:
            return type(error)(message)
        count = sum(submission.count for submission in stored if not submission.duplicate)
        rest = "The rest were not stored."
        if isinstance(error, Unavailable):
            unanswered = len(self.span(number))
            rest = f"The next {unanswered:,} specs may be stored too: see `moorage jobs`. No others are."
        # Not the error's own kind, which promises that nothing was stored, or that repeating is safe.
        return MoorageError(
            f"{message}\nEarlier requests had stored {count:,} jobs, which will run. {rest} "
            "If each spec has a key, submit them all again, and only the rest are added. "
            f"Otherwise first run `moorage cancel {' '.join(new)}`."
        )

    def renumbered(self, message: str, number: int) -> str:
        """The api's complaint about a part, with the spec's index as in the caller's list."""
        specs = self.parts[number].specs
        if blamed := _BLAMED_SPEC.match(message):
            entry, words = int(blamed[1]), message[blamed.end() :]
        elif len(specs) == 1 and re.match(r"\S+: ", message):
            entry, words = 0, f".{message}"
        else:
            return message
        places = self.span(number)
        place = bisect.bisect_right(self._entries, entry, places.start, places.stop) - 1
        in_gang = any(spec.joins_gang for spec in specs[entry : entry + 2])
        member = f".specs[{entry - self._entries[place]}]" if in_gang else ""
        return f"{self._graph.label(self._order[place])}{member}{words}"

    def _encode(self, specs: Sequence[JobSpec | Gang]) -> Iterator[int]:
        encoder, entries, all_edges = Encoder(), self._entries, self._edges
        self.parts.append(api.SubmitRequest())
        self._starts.append(0)
        part, part_bytes, part_jobs, part_edges, count = self.parts[0].specs, _REQUEST_OVERHEAD_BYTES, 0, 0, 0
        for index in self._order:
            try:
                size, jobs = encoder.add(part.add, specs[index])
            except MoorageError as error:
                raise type(error)(f"{self._graph.label(index)}.{error}") from None
            edges = 0
            if index in all_edges:
                edges = len(all_edges[index])
                size += sum(_EDGE_BYTES + _text_bytes(parent) for _, parent in all_edges[index])
                part_edges += edges
            part_bytes, part_jobs, before, count = part_bytes + size, part_jobs + jobs, count, len(part)
            if before and (
                count > limits.SPECS_PER_REQUEST
                or part_bytes > limits.REQUEST_BYTES
                or part_jobs > limits.JOBS_PER_REQUEST
                or part_edges > limits.DEPENDENCIES_PER_REQUEST
            ):
                self.parts.append(api.SubmitRequest(specs=part[before:]))
                self._starts.append(len(entries))
                del part[before:]
                self._link_within(len(self.parts) - 2)
                part, part_bytes = self.parts[-1].specs, _REQUEST_OVERHEAD_BYTES + size
                part_jobs, part_edges, count, before = jobs, edges, count - before, 0
            entries.append(before)
            if not len(entries) % _SPECS_PER_TURN:
                yield len(self.parts) - 1
        self._link_within(len(self.parts) - 1)
        yield len(self.parts)

    def _link_within(self, number: int) -> None:
        for message, index in self._dependants(number):
            add = message.after.add
            for field, parent in self._edges[index]:
                if isinstance(parent, str):
                    add(condition=EDGE_CONDITIONS[field], job=parent)
                elif (place := self._places[parent]) >= self._starts[number]:
                    add(condition=EDGE_CONDITIONS[field], spec=self._entries[place])

    def _dependants(self, number: int) -> Iterator[tuple[model.JobSpec, int]]:
        specs = self.parts[number].specs
        for place in self.span(number) if self._edges else ():
            if (index := self._order[place]) in self._edges:
                yield specs[self._entries[place]], index

    def _parents(self, index: int, field: str) -> list[int]:
        return [
            parent for stated, parent in self._edges[index] if stated == field and isinstance(parent, int)
        ]

    def span(self, number: int) -> range:
        """The places of a part."""
        return range(self._starts[number], [*self._starts, len(self._entries)][number + 1])


def _text_bytes(parent: int | str) -> int:
    return len(parent.encode()) if isinstance(parent, str) else 0
