"""Reads the jobs of one page, whose numbers are known, from the read model's rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from asyncpg import Record

from moorage_api import stored_sweeps
from moorage_api.connections import range_ends, sql, watched
from moorage_api.job_rows import attempt_of, job_of, withhold_spec
from moorage_core import limits
from moorage_platform.auth import caller
from moorage_platform.database import NO_NODE, Connection
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model

# Each job's number, with the row that it may share with others.
Numbered = list[tuple[int, Record]]


async def newest_within(connection: Connection, ends: tuple[list[int], list[int]], limit: int) -> Numbered:
    """Of the jobs that the caller may watch."""
    rows = await connection.fetch(sql("page"), ends[0][::-1], ends[1][::-1], limit, *watched())
    each_job = ((number, row) for row in rows for number in range(row["highest"], row["lowest"] - 1, -1))
    return list(islice(each_job, limit))


async def rows_of(connection: Connection, jobs: list[int]) -> Numbered:
    """In the order given."""
    if not jobs:
        return []
    rows = dict(await newest_within(connection, range_ends([(job, 1) for job in jobs]), len(jobs)))
    return [(job, rows[job]) for job in jobs if job in rows]


async def describe(
    connection: Connection, sweeps: stored_sweeps.StoredSweeps, numbered: Numbered, details: bool
) -> Iterable[api.Job]:
    """The first of them, and all unless they are large."""
    page = _affordable(numbered, details)
    sizes = {row["first_job"]: row["sweep_bytes"] for _, row in page if row["sweep_bytes"]}
    of_page = await sweeps.read(connection, sizes)
    jobs = (job_of(number, row, of_page.get(row["first_job"])) for number, row in page)
    return await _in_detail(connection, page, jobs) if details else jobs


def _affordable(numbered: Numbered, details: bool) -> Numbered:
    """Specs and sweeps are large: the first jobs, up to those whose specs could not fit the response."""
    spec_bytes = sweep_bytes = last_submission = 0
    for index, (_, row) in enumerate(numbered):
        if spec_bytes > limits.RESPONSE_BYTES or sweep_bytes > stored_sweeps.CACHE_BYTES:
            return numbered[:index]
        if details:
            spec_bytes += row["spec_bytes"]
        if row["first_job"] != last_submission:
            last_submission = row["first_job"]
            sweep_bytes += row["sweep_bytes"]
    return numbered


async def _in_detail(connection: Connection, page: Numbered, jobs: Iterable[api.Job]) -> Iterator[api.Job]:
    submissions = list({row["first_job"] for _, row in page})
    specs = {row["first_job"]: row["spec"] for row in await connection.fetch(sql("specs"), submissions)}
    earlier = defaultdict(list)
    for attempt in await connection.fetch(sql("earlier_attempts"), [number for number, _ in page]):
        earlier[attempt["id"]].append(attempt)

    def completed(job: api.Job, row: Record) -> api.Job:
        job.spec.ParseFromString(specs[row["first_job"]])
        if not caller.get().may(model.VERB_READ, job.queue, job.user):
            withhold_spec(job)
        if priority_class := row["priority_class"]:
            job.spec.scheduling.priority_class = priority_class
        latest = [row] if row["node"] != NO_NODE else []
        job.attempts.extend(map(attempt_of, earlier[job.id] + latest))
        return job

    return map(completed, jobs, (row for _, row in page))
