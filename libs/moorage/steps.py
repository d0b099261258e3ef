"""The job that assembles or repartitions a consumer's input, as a spec of its own."""

import dataclasses
from collections.abc import Sequence

from moorage import fields
from moorage.encoding import encode_one
from moorage.specs import JobSpec
from moorage_core.errors import InvalidInput

# Where a step runs, if it is given as a mere command.
_ENVIRONMENT = (
    *("env", "working_directory", "image", "application", "setup", "files", "upload"),
    *("tolerations", "priority", "priority_class"),
)


def step_of(members: Sequence[JobSpec]) -> JobSpec:
    """For a consumer's specs, the first of which has `prepare`. It takes over the consumer's reading."""
    consumer = members[0]
    if not isinstance(step := consumer.prepare, JobSpec):
        step = JobSpec(step or (), **{field: getattr(consumer, field) for field in _ENVIRONMENT})
    if step.prepare is not None:
        raise InvalidInput("prepare: a step cannot have a step. Make it a job, and name that in `needs`.")
    return dataclasses.replace(
        step,
        name=step.name or (consumer.name and f"{consumer.name}-prepare"),
        key=step.key or (consumer.key and f"{consumer.key}/prepare"),
        queue=step.queue or consumer.queue,
        job_set=step.job_set or consumer.job_set,
        labels=step.labels or consumer.labels,
        env={**fields.mapping("env", step.env or {}), "MOORAGE_CONSUMER_RANKS": str(_ranks(members))},
        data=[*fields.texts("data", consumer.data), *fields.texts("data", step.data)],
        local_wait=consumer.local_wait if step.local_wait is None else step.local_wait,
        allow_lost=step.allow_lost or consumer.allow_lost,
    )


def _ranks(members: Sequence[JobSpec]) -> int:
    """Those that will be given chunks."""
    first = members[0]
    tasks = (
        encode_one(JobSpec(["-"], array=first.array, grid=first.grid, params=first.params))
        .specs[0]
        .array.count
    )
    return (
        tasks
        or first.min_nodes
        or sum(fields.whole("nodes", one.nodes, 1, fields.UINT32_MAX) for one in members)
    )
