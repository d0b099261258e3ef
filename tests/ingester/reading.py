"""Ways to look at a read model."""

import asyncpg

from moorage_api.connections import Ranges
from moorage_api.read_model import ReadModel
from moorage_wire import api_pb2 as api

TABLES = ("bookmark", "submissions", "terms", "jobs", "earlier_attempts", "details", "nodes")


async def all_jobs(read_model: ReadModel, ranges: Ranges | None = None, **fields) -> list[api.Job]:
    """In detail, from every page."""
    request = api.ListJobsRequest(details=True, **fields)
    jobs: list[api.Job] = []
    while True:
        page = await read_model.search.list_jobs(request, ranges)
        assert page.jobs or not jobs, "a page was promised, and is empty"
        jobs += page.jobs
        if not page.next_cursor:
            return jobs
        request.cursor = page.next_cursor


async def run_sql(url: str, statement: str) -> list[tuple]:
    connection = await asyncpg.connect(url)
    try:
        return [tuple(row) for row in await connection.fetch(statement)]
    finally:
        await connection.close()


async def dump(url: str) -> dict[str, list[tuple]]:
    """Without the time of writing, which no two runs share."""
    columns = dict.fromkeys(TABLES, "*") | {"terms": "key, pool, amounts, encoded"}
    return {
        table: sorted(await run_sql(url, f"SELECT {columns[table]} FROM moorage.{table}")) for table in TABLES
    }
