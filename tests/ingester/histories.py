"""Logs for the read model's tests, written together with the jobs that they must turn into."""

import random
import shlex
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from moorage_core import columns
from moorage_core.columns import I4, I8, U1, U4, U8
from moorage_core.jobs import name_digest
from moorage_core.lifecycle import FINAL_STATES, NO_EXIT_CODE, describe_end
from moorage_ingester.changes import Changes
from moorage_ingester.projection import Projection
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

NODES = 3
QUEUES = ("default", "vision", "speech")
JOB_SETS = ("", "", "nightly", "it's; --")
REQUESTS = ({"cpu": 500, "memory": 3 << 30}, {"cpu": 2000, "gpu": 1000, "memory": 1 << 28})


_STEPS = [*["submit", "start"] * 2, *["lease", "end"] * 3, "stop", "cancel", "reopen", "amend", "hold"]


def a_spec(name="", command=("true",), queue="default", job_set="", tasks=0, **fields) -> model.JobSpec:
    return model.JobSpec(
        name=name,
        command=command,
        array=model.Array(count=tasks) if tasks else None,
        scheduling=model.Scheduling(queue=queue, job_set=job_set),
        **fields,
    )


def submitted_event(first_job: int, block: int, specs: Sequence[model.JobSpec]) -> log.Submitted:
    places = [(spec.scheduling.queue, spec.scheduling.job_set) for spec in specs]
    indices = {place: index for index, place in enumerate(dict.fromkeys(places))}
    shape = log.Shape(requests={"cpu": 1000})
    terms = [log.Terms(queue=queue, job_set=job_set, shape=shape, gang_size=1) for queue, job_set in indices]
    event = log.Submitted(first_job=first_job, spec_block=block, terms=terms)
    sizes = [spec.array.count or 1 for spec in specs]
    no_hash = np.zeros(len(specs))
    terms_index = [indices[place] for place in places]
    joins = [spec.joins_gang for spec in specs]
    names = columns.unpack(b"".join(name_digest(spec.name) for spec in specs), U8)
    columns.Submitted(np.arange(len(specs)), terms_index, sizes, names, no_hash, no_hash, joins).write(event)
    return event


def _ranges(numbers: Sequence[int]) -> dict[str, bytes]:
    first, count = columns.as_ranges(np.array(sorted(numbers)))
    return {"first": columns.pack(first, I8), "count": columns.pack(count, I8)}


def _queue_again(job: api.Job) -> None:
    job.state = model.QUEUED
    for field in (
        "cause",
        "reason",
        "exit_code",
        "executor",
        "node",
        "gpus",
        "started_us",
        "ended_us",
        "used",
    ):
        job.ClearField(field)


class History:
    """Each method adds one commit, a second after the last, and updates `jobs` in plain Python."""

    def __init__(self) -> None:
        self.commits: list[log.Commit] = []
        self.blocks: list[Sequence[model.JobSpec]] = []
        self.jobs: dict[int, api.Job] = {}
        self.forgotten: set[int] = set()
        self.now_us = 1_700_000_000_000_000
        capacity = {"cpu": 1_000_000, "gpu": 64_000}
        nodes = [
            log.NumberedNode(number=number, node=model.Node(name=f"node-{number}", capacity=capacity))
            for number in range(NODES)
        ]
        rack = log.ExecutorChanged(executor="rack", state=log.EXECUTOR_READY, session=1, nodes=nodes)
        queues = [log.Event(queue_saved=model.Queue(name=name, weight=1)) for name in QUEUES]
        self.commit(log.Event(leader_elected=log.LeaderElected(leader="first")), *queues)
        self.commit(log.Event(executor_changed=rack))

    def commit(self, *events: log.Event) -> None:
        self.now_us += 1_000_000
        self.commits.append(log.Commit(format=1, epoch=1, time_us=self.now_us, events=events))

    def submit(self, *specs: model.JobSpec, user: str = "ann") -> list[int]:
        first = len(self.jobs) + 1
        self.blocks.append(specs)
        self.commit(log.Event(actor=user, submitted=submitted_event(first, len(self.blocks), specs)))
        for spec in specs:
            group = range(len(self.jobs) + 1, len(self.jobs) + 1 + (spec.array.count or 1))
            for number in group:
                self.jobs[number] = api.Job(
                    id=number,
                    name=spec.name,
                    state=model.QUEUED,
                    queue=spec.scheduling.queue,
                    job_set=spec.scheduling.job_set,
                    user=user,
                    submitted_us=self.now_us,
                    group_first=group.start,
                    group_size=len(group),
                    command=shlex.join(spec.command),
                    spec=spec,
                    labels=spec.labels,
                    requests={"cpu": 1000},
                )
            if spec.joins_gang:
                head = self.jobs[group.start - 1].group_first
                for job in self._each(range(head, group.stop)):
                    job.group_first, job.group_size = head, group.stop - head
        return list(range(first, len(self.jobs) + 1))

    def lease(self, numbers: Sequence[int], node: int = 0, gpus: Sequence[int] = ()) -> None:
        attempts = [self.jobs[number].attempt + 1 for number in numbers]
        devices = [sum(1 << gpu for gpu in gpus)] * len(numbers)
        self.commit(
            log.Event(leased=columns.Leased(numbers, attempts, [node] * len(numbers), devices).event())
        )
        for job in self._each(numbers):
            job.state, job.attempt, job.node = model.LEASED, job.attempt + 1, f"node-{node}"
            job.executor, job.gpus[:] = "rack", gpus
            job.attempts.add(
                number=job.attempt,
                executor="rack",
                node=job.node,
                gpus=gpus,
                leased_us=self.now_us,
                requests=job.requests,
                time_limit_us=job.time_limit_us,
            )

    def start(self, numbers: Sequence[int]) -> None:
        time_us = self.now_us + 250_000
        started = columns.Started(numbers, self._attempts(numbers), [time_us] * len(numbers))
        self.commit(log.Event(started=started.event()))
        for job in self._each(numbers):
            job.state = model.RUNNING
            job.started_us = job.attempts[-1].started_us = time_us

    def stop(self, numbers: Sequence[int], cause: int = model.CAUSE_CANCELLED, claimant: int = 0) -> None:
        attempts = columns.pack(self._attempts(numbers), U4)
        claimants = columns.pack([claimant] * len(numbers) if claimant else [], I8)
        self.commit(
            log.Event(
                stopping=log.Stopping(
                    job=columns.pack(numbers, I8), attempt=attempts, cause=cause, claimant=claimants
                )
            )
        )
        for job in self._each(numbers):
            job.cause = job.attempts[-1].cause = cause
            job.reason = job.attempts[-1].reason = f"being stopped: {describe_end(cause, None)}"

    def end(
        self, numbers, state=model.SUCCEEDED, cause=model.CAUSE_EXITED, exit_code=0, detail="", **used
    ) -> None:
        time_us = self.now_us + 500_000
        values = (state, cause, NO_EXIT_CODE if exit_code is None else exit_code, time_us)
        details = dict.fromkeys(range(len(numbers)), detail) if detail else {}
        packed = {
            name: columns.pack([value] * len(numbers), dtype)
            for name, value, dtype in (
                *zip(("state", "cause", "exit_code", "time_us"), values, (U1, U1, I4, I8), strict=True),
                *((name, amount, I8) for name, amount in used.items()),
            )
        }
        attempts = columns.pack(self._attempts(numbers), U4)
        ended = log.Ended(job=columns.pack(numbers, I8), attempt=attempts, detail=details, **packed)
        self.commit(log.Event(ended=ended))
        for job in self._each(numbers):
            job.state = state
            for record in (job, job.attempts[-1]):
                record.cause, record.ended_us = cause, time_us
                record.reason = describe_end(cause, exit_code, detail.replace("\0", "\ufffd"))
                if exit_code is not None:
                    record.exit_code = exit_code
                if measured := {name: amount for name, amount in used.items() if amount >= 0}:
                    record.used.CopyFrom(api.Used(**measured))
            if state == model.QUEUED:
                _queue_again(job)

    def reopen(self, numbers: Sequence[int]) -> None:
        self.commit(log.Event(reopened=log.Reopened(**_ranges(numbers), by_request=True)))
        for job in self._each(numbers):
            _queue_again(job)

    def amend(self, numbers: Sequence[int], requests: dict[str, int], priority=0, time_limit_us=0) -> None:
        jobs = list(self._each(sorted(numbers)))
        shape = log.Shape(requests=requests)
        amended = log.Amended(
            first=columns.pack([job.id for job in jobs], I8),
            count=columns.pack([1] * len(jobs), I8),
            terms_index=columns.pack([QUEUES.index(job.queue) for job in jobs], U4),
            terms=[
                log.Terms(
                    queue=queue, shape=shape, gang_size=1, priority=priority, time_limit_us=time_limit_us
                )
                for queue in QUEUES
            ],
        )
        self.commit(log.Event(amended=amended))
        for job in jobs:
            job.priority, job.time_limit_us = priority, time_limit_us
            job.requests.clear()
            job.requests.update(requests)

    def hold(self, numbers: Sequence[int], held: bool = True) -> None:
        self.commit(log.Event(gated=log.Gated(**_ranges(numbers), gate=log.GATE_HOLD, closed=held)))
        for job in self._each(numbers):
            job.held = held

    def cancel(self, numbers: Sequence[int], cause: int = model.CAUSE_CANCELLED) -> None:
        self.commit(log.Event(cancelled=log.Cancelled(**_ranges(numbers), cause=cause)))
        for job in self._each(numbers):
            job.state, job.cause, job.reason = model.CANCELLED, cause, describe_end(cause, None)
            job.ended_us, job.held = self.now_us, False

    def forget(self) -> None:
        self.commit(log.Event(forgotten=log.Forgotten(ended_before_us=self.now_us)))
        self.forgotten |= {job.id for job in self.jobs.values() if job.state in FINAL_STATES}

    def newest_first(self) -> list[api.Job]:
        return list(reversed(self.jobs.values()))

    async def project(self, projection: Projection, position: int | None = None) -> None:
        """Writes the commits up to `position` that the projection lacks, as one batch."""
        position = position or len(self.commits)
        changes = Changes()
        for commit in self.commits[projection.position : position]:
            for event in commit.events:
                block = event.submitted.spec_block
                changes.add(event, commit.time_us, self.blocks[block - 1] if block else ())
        async with projection.advancing_to(position):
            await projection.write(changes)

    def _each(self, numbers: Iterable[int]) -> list[api.Job]:
        return [self.jobs[number] for number in numbers]

    def _attempts(self, numbers: Iterable[int]) -> list[int]:
        return [job.attempt for job in self._each(numbers)]


def a_random_history(seed: int, steps: int = 120, history: History | None = None, spec_maker=None) -> History:
    dice = random.Random(seed)
    history = history or History()

    def some(*states: int) -> list[int]:
        numbers = [number for number, job in history.jobs.items() if job.state in states]
        length = dice.randint(1, 8)
        if dice.random() < 0.5:
            return dice.sample(numbers, min(length, len(numbers)))
        return numbers[dice.randint(0, len(numbers)) :][:length]

    def a_plain_spec() -> model.JobSpec:
        name, command = dice.choice(["", "train", "eval"]), ["echo", f"no. {dice.randrange(1000)}"]
        return a_spec(name, command, dice.choice(QUEUES), dice.choice(JOB_SETS), dice.choice([0, 0, 2, 15]))

    a_random_spec = partial(spec_maker, dice) if spec_maker else a_plain_spec

    endings = [
        {},
        {"cpu_us": 700_000, "peak_memory": 1 << 27, "gpu_us": 300_000},
        {"state": model.FAILED, "exit_code": 3, "cpu_us": 0, "peak_memory": -1},
        {"state": model.QUEUED, "cause": model.CAUSE_OUT_OF_MEMORY, "exit_code": 137, "peak_memory": 1 << 30},
        {
            "state": model.FAILED,
            "cause": model.CAUSE_START_FAILED,
            "exit_code": 127,
            "detail": "no\0\tsuch\n\\.",
        },
        {"state": model.QUEUED, "cause": model.CAUSE_NODE_LOST, "exit_code": None},
        {"state": model.QUEUED, "cause": model.CAUSE_GANG_RESTART, "exit_code": 143, "detail": "rank 2"},
        {"state": model.CANCELLED, "cause": model.CAUSE_CANCELLED, "exit_code": 143},
    ]
    for _ in range(steps):
        match dice.choice(_STEPS):
            case "submit":
                specs = [a_random_spec() for _ in range(dice.randint(1, 4))]
                if len(specs) == 4:
                    specs[2].joins_gang, specs[2].name = True, specs[1].name
                history.submit(*specs, user=dice.choice("ab"))
            case "reopen" if numbers := sorted(set(some(*FINAL_STATES)) - history.forgotten):
                history.reopen(numbers)
            case "amend" if numbers := some(model.QUEUED):
                history.amend(numbers, dice.choice(REQUESTS), dice.randint(-1, 1), dice.choice([0, 10**9]))
            case "hold" if numbers := some(model.QUEUED):
                history.hold(numbers, dice.random() < 0.6)
            case "lease" if numbers := [
                number for number in some(model.QUEUED) if not history.jobs[number].held
            ]:
                history.lease(numbers, dice.randrange(NODES), dice.choice([[], [0], [1, 63]]))
            case "start" if numbers := some(model.LEASED):
                history.start(numbers)
            case "stop" if numbers := some(model.LEASED, model.RUNNING):
                history.stop(numbers, dice.choice([model.CAUSE_CANCELLED, model.CAUSE_GANG_FAILED]))
            case "end" if numbers := some(model.LEASED, model.RUNNING):
                history.end(numbers, **dice.choice(endings))
            case "cancel" if numbers := some(model.QUEUED):
                history.cancel(numbers)
            case _:
                history.commit()
    return history
