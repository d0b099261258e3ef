"""Logs for the read model's tests, written together with the jobs that they must turn into."""

import random
import shlex
from collections.abc import Iterable, Sequence

import numpy as np

from moorage_core import columns
from moorage_core.columns import I8, U4
from moorage_core.lifecycle import NO_EXIT_CODE, describe_end
from moorage_ingester.changes import Changes
from moorage_ingester.projection import Projection
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

NODES = 3
QUEUES = ("default", "vision", "speech")
JOB_SETS = ("", "", "nightly", "it's; --")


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
    columns.Submitted(np.arange(len(specs)), terms_index, sizes, no_hash, no_hash, no_hash, joins).write(
        event
    )
    return event


class History:
    """Each method adds one commit, a second after the last, and updates `jobs` in plain Python."""

    def __init__(self) -> None:
        self.commits: list[log.Commit] = []
        self.blocks: list[Sequence[model.JobSpec]] = []
        self.jobs: dict[int, api.Job] = {}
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
            job.attempts.add(
                number=job.attempt, executor="rack", node=job.node, gpus=gpus, leased_us=self.now_us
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

    def end(self, numbers, state=model.SUCCEEDED, cause=model.CAUSE_EXITED, exit_code=0, detail="") -> None:
        time_us = self.now_us + 500_000
        values = (state, cause, NO_EXIT_CODE if exit_code is None else exit_code, time_us)
        details = dict.fromkeys(range(len(numbers)), detail) if detail else {}
        ended = columns.Ended(
            numbers, self._attempts(numbers), *([value] * len(numbers) for value in values), details, []
        )
        self.commit(log.Event(ended=ended.event()))
        for job in self._each(numbers):
            job.state = state
            for record in (job, job.attempts[-1]):
                record.cause, record.ended_us = cause, time_us
                record.reason = describe_end(cause, exit_code, detail.replace("\0", "\ufffd"))
                if exit_code is not None:
                    record.exit_code = exit_code
            if state == model.QUEUED:
                for field in ("cause", "reason", "exit_code", "node", "started_us", "ended_us"):
                    job.ClearField(field)

    def cancel(self, numbers: Sequence[int], cause: int = model.CAUSE_CANCELLED) -> None:
        first, count = (columns.pack(column, I8) for column in columns.as_ranges(np.array(sorted(numbers))))
        self.commit(log.Event(cancelled=log.Cancelled(first=first, count=count, cause=cause)))
        for job in self._each(numbers):
            job.state, job.cause, job.reason = model.CANCELLED, cause, describe_end(cause, None)
            job.ended_us = self.now_us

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


def a_random_history(seed: int, steps: int = 120, history: History | None = None) -> History:
    dice = random.Random(seed)
    history = history or History()

    def some(*states: int) -> list[int]:
        numbers = [number for number, job in history.jobs.items() if job.state in states]
        length = dice.randint(1, 8)
        if dice.random() < 0.5:
            return dice.sample(numbers, min(length, len(numbers)))
        return numbers[dice.randint(0, len(numbers)) :][:length]

    def a_random_spec() -> model.JobSpec:
        name, command = dice.choice(["", "train", "eval"]), ["echo", f"no. {dice.randrange(1000)}"]
        return a_spec(name, command, dice.choice(QUEUES), dice.choice(JOB_SETS), dice.choice([0, 0, 2, 15]))

    endings = [
        {},
        {"state": model.FAILED, "exit_code": 3},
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
        match dice.choice(["submit", "lease", "lease", "start", "start", "stop", "end", "end", "cancel"]):
            case "submit":
                specs = [a_random_spec() for _ in range(dice.randint(1, 4))]
                if len(specs) == 4:
                    specs[2].joins_gang, specs[2].name = True, specs[1].name
                history.submit(*specs, user=dice.choice("ab"))
            case "lease" if numbers := some(model.QUEUED):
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
