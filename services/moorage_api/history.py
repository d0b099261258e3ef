"""Capacity, use and backlog over time, from the changes that the ingester sums up."""

import numpy as np

from moorage_api.connections import Connections, sql
from moorage_core.columns import Column
from moorage_core.errors import InvalidInput
from moorage_core.names import check_identifier
from moorage_platform.auth import caller, require
from moorage_platform.database import HISTORY_POINTS, HISTORY_STEPS, Level, text_key
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model

_ALL_QUEUES = [0]


async def history(connections: Connections, request: api.GetHistoryRequest, now_us: int) -> api.History:
    step = next((step for step in HISTORY_STEPS if 0 < request.span_seconds <= step * HISTORY_POINTS), 0)
    if not step:
        days = HISTORY_STEPS[-1] * HISTORY_POINTS // 86_400
        raise InvalidInput(
            f"span: {request.span_seconds:g} s cannot be shown. Give a span of up to {days} days."
        )
    now = now_us / 1e6
    starts = range(int((now - request.span_seconds) // step) * step, int(now // step) * step + 1, step)
    # The last step is not over.
    lengths = np.append(np.full(len(starts) - 1, step), max(now - starts[-1], 1e-3))
    allocated, queued = await _queue_keys(request.queue)
    shown = {Level.CAPACITY: _ALL_QUEUES, Level.ALLOCATED: allocated, Level.QUEUED: queued}
    sources = zip(*((level, key) for level, keys in shown.items() for key in keys), strict=True)
    async with connections.connection() as connection:
        rows = await connection.fetch(sql("levels"), step, starts[0], *sources)

    means: dict[tuple[str, str], Column] = {}
    for pool, resource, level, amount, own_starts, changes, lateness in rows:
        # Where the leader's clock is ahead, changes lie past the last step.
        places = np.minimum((np.array(own_starts or [], int) - starts[0]) // step, len(starts))
        changed, late = (np.bincount(places, each or [], len(starts) + 1) for each in (changes, lateness))
        at_end = amount - changed[:0:-1].cumsum()[::-1]
        of_levels = means.setdefault((pool, resource), np.zeros((len(Level), len(starts))))
        of_levels[level] = np.maximum(at_end - late[:-1] / lengths, 0).round(3)
    answer = api.History(start_us=starts[0] * 1_000_000, step_us=step * 1_000_000)
    for (pool, resource), of_levels in sorted(means.items()):
        if of_levels.any():
            lists = {level.name.lower(): of_levels[level].tolist() for level in Level}
            answer.resources.add(pool=pool, resource=resource, **lists)
    return answer


async def _queue_keys(queue: str) -> tuple[list[int], list[int]]:
    """Those whose use and whose backlog are shown. The use of all is no secret: the status has it too."""
    asking = caller.get()
    if queue:
        check_identifier(queue, "queue")
        await require(model.VERB_WATCH, queue)
        return [text_key(queue)], [text_key(queue)]
    if asking.everywhere(model.VERB_WATCH):
        return _ALL_QUEUES, _ALL_QUEUES
    return _ALL_QUEUES, list(map(text_key, asking.queues_with(model.VERB_WATCH)))
