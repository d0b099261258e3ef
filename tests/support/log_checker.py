"""Checks a log, commit by commit, in plain Python that shares no logic with the scheduler."""

import itertools
import struct
from collections import Counter
from dataclasses import dataclass, field

from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_WHOLE_GPU = 1000
_FINAL = (model.SUCCEEDED, model.FAILED, model.CANCELLED, model.PREEMPTED)


class Violation(AssertionError):
    """The log breaks an invariant."""


@dataclass
class Executor:
    state: int
    session: int


@dataclass
class Node:
    executor: str
    described: model.Node
    offered: bool = True
    used: Counter[str] = field(default_factory=Counter)
    device_used: Counter[int] = field(default_factory=Counter)


@dataclass
class Job:
    number: int
    terms: log.Terms
    # The jobs made by the same spec.
    group: range
    state: int = model.QUEUED
    attempt: int = 0
    # While an attempt holds one.
    node: Node | None = None
    devices: tuple[int, ...] = ()
    stop_ordered: bool = False
    ended_us: int = 0


class LogChecker:
    """Give `add` every commit from the first. It raises Violation at the first that is wrong."""

    def __init__(self) -> None:
        self.position = self.epoch = self.time_us = self.spec_floor = 0
        self.jobs: dict[int, Job] = {}
        self.unfinished: dict[int, Job] = {}
        self.executors: dict[str, Executor] = {}
        self.nodes: dict[int, Node] = {}
        self.keys: dict[tuple[int, int], range] = {}
        # By spec block and entry.
        self.admitted: dict[tuple[int, int], range] = {}
        # How often each kind of event, and each cause of an attempt's end, was seen.
        self.seen: Counter[str] = Counter()
        self.paused = False
        self._skipped_jobs = 0
        self._command_ids: set[bytes] = set()
        self._leased_now: set[int] = set()

    def add(self, commit: log.Commit) -> None:
        self.position += 1
        elected = any(event.HasField("leader_elected") for event in commit.events)
        self._require(commit.epoch == self.epoch + elected, f"epoch {commit.epoch} follows {self.epoch}")
        self._require(commit.time_us >= self.time_us, "time runs backwards")
        self.epoch, self.time_us = commit.epoch, commit.time_us
        self._leased_now.clear()
        for event in commit.events:
            fact = event.WhichOneof("fact")
            self._require(bool(event.actor), f"{fact} names no actor")
            self.seen[fact] += 1
            if check := getattr(self, f"_on_{fact}", None):
                check(getattr(event, fact))
        for job in map(self.jobs.__getitem__, self._leased_now):
            needed = job.group[: job.terms.gang_min or job.terms.gang_size]
            whole = (
                job.terms.gang_size == 1 or job.number not in needed or self._leased_now.issuperset(needed)
            )
            self._require(whole, f"job {job.number} is placed without the rest of its gang")
        for receipt in commit.receipts:
            self._require(receipt.command_id not in self._command_ids, "a command is decided twice")
            self._command_ids.add(receipt.command_id)

    def _require(self, holds: bool, fault: str) -> None:
        if not holds:
            raise Violation(f"commit {self.position}: {fault}")

    def _on_executor_changed(self, change: log.ExecutorChanged) -> None:
        before = self.executors.get(change.executor)
        self._require(not before or change.session >= before.session, "a fenced stream speaks again")
        self.executors[change.executor] = Executor(change.state, change.session)
        self.seen[log.ExecutorState.Name(change.state)] += 1
        for entry in change.nodes:
            node = self.nodes.setdefault(entry.number, Node(change.executor, entry.node))
            self._require(node.executor == change.executor, f"node {entry.number} has two executors")
            node.described, node.offered = entry.node, not entry.removed

    def _on_submitted(self, event: log.Submitted) -> None:
        first = event.first_job
        self._require(first == len(self.jobs) + self._skipped_jobs + 1, f"job numbers jump to {first}")
        self._require(event.spec_block >= self.spec_floor, "a job's spec lies below the floor")
        small = (_column(data, "I") for data in (event.entry, event.terms_index, event.count))
        keys = zip(_column(event.key_low, "Q"), _column(event.key_high, "Q"), strict=True)
        for entry, terms_index, count, key in zip(*small, keys, strict=True):
            group, terms = range(first, first + count), event.terms[terms_index]
            self._require((event.spec_block, entry) not in self.admitted, "a spec is admitted twice")
            self._require(key not in self.keys, f"job {first} repeats a key")
            self.admitted[event.spec_block, entry] = group
            if any(key):
                self.keys[key] = group
            for number in group:
                self.jobs[number] = self.unfinished[number] = Job(number, terms, group)
            first += count

    def _on_leased(self, event: log.Leased) -> None:
        columns = _attempts(event), _column(event.node, "I"), _column(event.devices, "Q")
        for (number, attempt), node_number, devices in zip(*columns, strict=True):
            job, node = self._unfinished(number), self.nodes[node_number]
            self._require(job.state == model.QUEUED, f"job {number} is leased twice")
            self._require(not self.paused, f"job {number} is leased during a pause")
            self._require(attempt == job.attempt + 1, f"job {number} reuses or skips an attempt")
            ready = node.offered and self.executors[node.executor].state == log.EXECUTOR_READY
            self._require(ready, f"node {node_number} takes work while it is not ready")
            job.state, job.attempt, job.node, job.stop_ordered = model.LEASED, attempt, node, False
            job.devices = tuple(bit for bit in range(devices.bit_length()) if devices >> bit & 1)
            self._leased_now.add(number)
            _book(job, node, 1)
            self._check_room(job, node)

    def _check_room(self, job: Job, node: Node) -> None:
        requests, capacity, name = job.terms.shape.requests, node.described.capacity, node.described.name
        # A node that states no scratch space sets no limit on it.
        for resource in requests.keys() - ({"ephemeral-storage"} - capacity.keys()):
            fits = node.used[resource] <= capacity.get(resource, 0)
            self._require(fits, f"node {name} is overfilled with {resource}")
        wanted = -(-requests.get("gpu", 0) // _WHOLE_GPU)
        self._require(len(job.devices) == wanted, f"job {job.number} has the wrong number of devices")
        for device in job.devices:
            self._require(device < capacity.get("gpu", 0) // _WHOLE_GPU, f"{name} has no device {device}")
            self._require(node.device_used[device] <= _WHOLE_GPU, f"device {device} of {name} is overfilled")

    def _on_started(self, event: log.Started) -> None:
        for job in self._holding(event):
            self._require(job.state == model.LEASED, f"an attempt of job {job.number} starts twice")
            job.state = model.RUNNING

    def _on_stopping(self, event: log.Stopping) -> None:
        for job in self._holding(event):
            job.stop_ordered = True

    def _on_ended(self, event: log.Ended) -> None:
        for job, state, cause in zip(self._holding(event), event.state, event.cause, strict=True):
            self._require(job.node is not None, f"an attempt of job {job.number} ends twice")
            assert job.node
            _book(job, job.node, -1)
            job.state, job.node = state, None
            self.seen[model.Cause.Name(cause)] += 1
            if state != model.QUEUED:
                self._finish(job, state)

    def _on_cancelled(self, event: log.Cancelled) -> None:
        for job in map(self._unfinished, itertools.chain(*_ranges(event))):
            self._require(job.state == model.QUEUED, f"job {job.number} ends while it holds a node")
            self._finish(job, model.FAILED if event.detail else model.CANCELLED)

    def _on_reopened(self, event: log.Reopened) -> None:
        for job in map(self.jobs.__getitem__, itertools.chain(*_ranges(event))):
            self._require(job.state in _FINAL, f"job {job.number} is reopened before it has ended")
            job.state, job.ended_us = model.QUEUED, 0
            self.unfinished[job.number] = job

    def _on_amended(self, event: log.Amended) -> None:
        for numbers, index in zip(_ranges(event), _column(event.terms_index, "I"), strict=True):
            for job in map(self.jobs.__getitem__, numbers):
                fits = job.node is None or job.terms.shape == event.terms[index].shape
                self._require(fits, f"job {job.number} gets another shape while it holds a node")
                job.terms = event.terms[index]

    def _on_forgotten(self, event: log.Forgotten) -> None:
        self.keys = {
            key: group
            for key, group in self.keys.items()
            if not all(0 < self.jobs[number].ended_us < event.ended_before_us for number in group)
        }

    def _on_pause_switched(self, event: log.PauseSwitched) -> None:
        self.paused = event.paused

    def _on_restored(self, event: log.Restored) -> None:
        self._require(event.next_job > len(self.jobs) + self._skipped_jobs, "job numbers go back")
        self._skipped_jobs = event.next_job - len(self.jobs) - 1

    def _on_spec_floor_raised(self, event: log.SpecFloorRaised) -> None:
        self._require(event.floor > self.spec_floor, "the spec floor sinks")
        self.spec_floor = event.floor

    def _finish(self, job: Job, state: int) -> None:
        self._require(state in _FINAL, f"job {job.number} ends in state {state}")
        job.state, job.ended_us = state, self.time_us
        del self.unfinished[job.number]

    def _unfinished(self, number: int) -> Job:
        self._require(number in self.unfinished, f"job {number} has an event before or after its life")
        return self.unfinished[number]

    def _holding(self, event: log.Started | log.Stopping | log.Ended) -> list[Job]:
        jobs = []
        for number, attempt in _attempts(event):
            jobs.append(job := self._unfinished(number))
            current = job.node is not None and job.attempt == attempt
            self._require(current, f"attempt {attempt} of job {number} is not the one that holds a node")
        return jobs


def _book(job: Job, node: Node, sign: int) -> None:
    requests = job.terms.shape.requests
    for resource, amount in requests.items():
        node.used[resource] += sign * amount
    for device in job.devices:
        node.device_used[device] += sign * min(requests.get("gpu", 0), _WHOLE_GPU)


def _column(data: bytes, code: str) -> list[int]:
    return [value for (value,) in struct.iter_unpack(f"<{code}", data)]


def _ranges(event: log.Cancelled | log.Reopened | log.Amended) -> list[range]:
    columns = _column(event.first, "q"), _column(event.count, "q")
    return [range(first, first + count) for first, count in zip(*columns, strict=True)]


def _attempts(event: log.Leased | log.Started | log.Stopping | log.Ended) -> list[tuple[int, int]]:
    return list(zip(_column(event.job, "q"), _column(event.attempt, "I"), strict=True))
