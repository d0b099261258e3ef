"""The ways in which callers name jobs, as the api's references."""

from collections.abc import Iterable

from moorage import fields
from moorage.records import Job, JobGroup, Submission
from moorage_core.errors import InvalidInput
from moorage_core.references import format_range
from moorage_wire import model_pb2 as model

# A job's number, a range such as "42-57", a name, or a record that stands for jobs.
JobReference = int | str | Submission | Job | JobGroup


def reference(job: JobReference) -> str:
    if isinstance(job, Submission | Job | JobGroup):
        return str(job.id)
    if isinstance(job, str):
        if not job.strip():
            raise InvalidInput("job: is empty. Give a job's number, a range such as 3-7, or a name.")
        return fields.text("job", job.strip())
    if not hasattr(job, "__index__"):
        raise fields.wrong_type("job", job, "a number, a name or a Submission (spread a list with *)")
    return str(fields.whole("job", job, 1, 10**18 - 1))


def references(jobs: Iterable[JobReference]) -> list[str]:
    """Neighbouring submissions become one range, so that a million of them fit in a request.

    Plain numbers stay apart: the api must be able to say which of them names no job.
    """
    named: list[str] = []
    runs: list[list[int]] = []
    for job in jobs:
        if not isinstance(job, Submission):
            named.append(reference(job))
        elif runs and sum(runs[-1]) == job.first:
            runs[-1][1] += job.count
        else:
            runs.append([job.first, job.count])
    return named + [format_range(*run) for run in runs]


def selection(jobs: Iterable[JobReference], job_set: str, queue: str) -> model.Selection:
    if queue and not job_set:
        raise InvalidInput("queue: only narrows a job set. Name the job set as well.")
    return model.Selection(
        jobs=references(jobs), job_set=fields.text("job_set", job_set), queue=fields.text("queue", queue)
    )
