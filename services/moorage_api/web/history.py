"""Use and backlog over time, for one pool or one queue."""

from collections import defaultdict
from typing import NamedTuple

from moorage_api.web.charts import HistoryChart, history_chart
from moorage_api.web.visit import Visit
from moorage_api.web.words import in_order
from moorage_core.resources import JOBS
from moorage_wire import api_pb2 as api
from moorage_wire.api_grpc import MoorageBase

SPANS = {"1h": 3600, "6h": 6 * 3600, "24h": 86_400, "7d": 7 * 86_400, "30d": 30 * 86_400}


class Charts(NamedTuple):
    span: str
    pools: list[str]
    pool: str
    charts: list[HistoryChart]
    step_us: int


async def charts(visit: Visit, queue: str = "") -> Charts:
    span = visit.fields.choice("span", SPANS, "1h")
    request = api.GetHistoryRequest(span_seconds=SPANS[span], queue=queue)
    history = await visit.calls.ask(MoorageBase.GetHistory, request)
    by_pool: dict[str, dict[str, api.ResourceHistory]] = defaultdict(dict)
    for one in history.resources:
        if any(one.allocated) or any(one.queued) or (any(one.capacity) and not queue):
            by_pool[one.pool][one.resource] = one
    pools = sorted(by_pool, key=lambda name: (name != "default", name))
    pool = visit.fields.text("pool", pools[0] if pools else "")
    own = by_pool[pool]
    names = sorted(in_order(own), key=lambda name: name == JOBS)
    return Charts(span, pools, pool, [history_chart(history, own[name]) for name in names], history.step_us)
