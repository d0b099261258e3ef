"""Reports what jobs booked and used, from the read model's record of every attempt."""

from itertools import pairwise

import anyio
from asyncpg import Record

from moorage_api.connections import sql, watched, with_queues_below
from moorage_api.read_model import ReadModel
from moorage_core import limits
from moorage_core.errors import InvalidInput, LimitExceeded, quoted
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI
from moorage_platform.database import text_key
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model

# What may be grouped by, and its column in `submissions`, in the order of usage.sql's arguments.
_KEYS = {"queue": "queue", "user": "submitter", "set": "job_set", "name": "name"}
_HOUR_US = 3600e6
_GIB = 1 << 30
# What the query's requested and used amounts count, per CPU, GPU or GiB.
_SCALES = {CPU: (MILLI, 1), GPU: (MILLI, 1), MEMORY: (_GIB, _GIB)}
_NARROWER = "Shorten the window, pick one queue or user, or group by less."


async def report_usage(read_model: ReadModel, request: api.GetUsageRequest, now_us: int) -> api.UsageReport:
    until_us = request.until_us or now_us
    _check(request, until_us)
    cuts = [list(request.cuts_us)] if request.cuts_us else []
    with anyio.move_on_after(limits.REPORT_SECONDS) as timer:
        rows = await read_model.scan(
            sql("usage").format(periods=sql("periods_many" if cuts else "periods_one")),
            request.since_us,
            until_us,
            now_us,
            [model.LEASED, model.RUNNING],
            *(key in request.by for key in _KEYS),
            list(map(text_key, with_queues_below(request.queue))) or None,
            text_key(request.user),
            limits.USAGE_ROWS + 1,
            *watched(),
            *cuts,
        )
    if timer.cancelled_caught:
        raise LimitExceeded(f"The report took more than {limits.REPORT_SECONDS:g} s. {_NARROWER}")
    report = api.UsageReport(rows=(_row(row, request) for row in rows))
    if len(rows) > limits.USAGE_ROWS or report.ByteSize() > limits.RESPONSE_BYTES:
        raise LimitExceeded(f"The report has too many rows; {limits.USAGE_ROWS:,} is the most. {_NARROWER}")
    return report


def _check(request: api.GetUsageRequest, until_us: int) -> None:
    for index, key in enumerate(request.by):
        if key not in _KEYS or key in request.by[:index]:
            raise InvalidInput(f"by: {quoted(key)} is unknown or repeated. Use {', '.join(_KEYS)} once each.")
    if not 0 <= request.since_us < until_us:
        raise InvalidInput("since: the window is empty. Give a start that is before its end, and after 1970.")
    if any(later <= earlier for earlier, later in pairwise(request.cuts_us)):
        raise InvalidInput("cuts_us: the times do not ascend. Sort them, and give each once.")


def _row(row: Record, request: api.GetUsageRequest) -> api.UsageRow:
    return api.UsageRow(
        keys=[row[_KEYS[key]] for key in request.by],
        period=row["period"],
        jobs=row["jobs"],
        attempts=row["attempts"],
        cpu=_hours(row, CPU),
        gpu=_hours(row, GPU),
        memory=_hours(row, MEMORY),
    )


def _hours(row: Record, resource: str) -> api.Hours:
    requested_scale, used_scale = _SCALES[resource]
    used = row[f"{resource}_used"]
    return api.Hours(
        requested=row[f"{resource}_requested"] / requested_scale / _HOUR_US,
        measured=(row[f"{resource}_measured"] or 0) / requested_scale / _HOUR_US,
        used=None if used is None else used / used_scale / _HOUR_US,
    )
