"""The map of nodes, and one node. Each GPU has the colour of the queue that holds it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup, escape

from moorage_api.web.calls import has_rights_for
from moorage_api.web.live import FLEET_FACTS, Interest
from moorage_api.web.visit import Fields, Page, Visit, or_trouble, url
from moorage_core.columns import device_list
from moorage_core.errors import NotFound, quoted
from moorage_core.lifecycle import HEALTH_NAMES
from moorage_core.quantities import CPU, GPU, MILLI
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from moorage_wire import web_pb2 as web
from moorage_wire.api_grpc import MoorageBase

# The stylesheet has so many, and a grey for the rest.
_COLOURS = 8
_HOLDERS_SHOWN = 12
_CORDONS = {model.CORDON_NONE: "", model.CORDON_CLOSED: "cordoned", model.CORDON_DRAINING: "draining"}
_INTEREST = Interest(FLEET_FACTS, seconds=15)


class Drawn(NamedTuple):
    status: api.NodeStatus
    link: str
    # Why it takes no work, or is under suspicion.
    condition: str
    cells: Markup


async def show(visit: Visit) -> Page:
    question = _question(visit.fields)
    fleet = await visit.questions.fleet(question, visit.is_live)
    resource = GPU if fleet.total.capacity.get(GPU) else CPU
    holders = _merged(one for one in fleet.holders if one.allocated.get(resource))
    by_queue = Counter[str]()
    for holder in holders:
        by_queue[holder.queue] += holder.allocated.get(GPU, 0)
    colours = _colours(name for name, gpus in by_queue.most_common() if gpus)
    racks = [(rack, [_drawn(node, colours) for node in rack.nodes]) for rack in fleet.racks]
    may_change = has_rights_for(MoorageBase.CordonNodes)
    shown = {
        "question": question,
        "fleet": fleet,
        "clusters": [(name, list(own)) for name, own in groupby(racks, lambda pair: pair[0].cluster)],
        "resource": resource,
        "holders": holders[:_HOLDERS_SHOWN],
        "has_more_holders": len(holders) > _HOLDERS_SHOWN,
        "colours": colours,
        "executors": [(one, _cordon(one)) for one in fleet.executors if may_change],
    }
    return Page("nodes.html", "Nodes", shown, _INTEREST)


async def show_one(visit: Visit) -> Page:
    name, executor = visit.fields.text("name"), visit.fields.text("executor") or None
    fleet = await visit.questions.fleet(web.MapFleet(executor=executor, node=name), visit.is_live)
    if not fleet.racks:
        raise NotFound(f"There is no node {quoted(name)}. Its executor may have withdrawn it.")
    node = fleet.racks[0].nodes[0]
    numbers = [str(tenant.job) for tenant in node.tenants if tenant.job]
    request = api.ListJobsRequest(query=api.JobQuery(jobs=numbers), limit=len(numbers))
    # The leader knows no names. Without PostgreSQL, the numbers must do.
    listed = await or_trouble(visit.calls.ask(MoorageBase.ListJobs, request)) if numbers else None
    shown = {
        "rack": fleet.racks[0],
        "status": node.status,
        "condition": _condition(node.status),
        "gpus": _tenants_by_gpu(node),
        "others": [tenant for tenant in node.tenants if not tenant.devices],
        "unlisted": node.status.jobs - len(node.tenants),
        "jobs": {job.id: job for job in listed.jobs} if isinstance(listed, api.ListJobsResponse) else {},
        "may_change": has_rights_for(MoorageBase.CordonNodes),
    }
    return Page("node.html", f"Node {name}", shown, _INTEREST._replace(seconds=5))


def _question(fields: Fields) -> web.MapFleet:
    return web.MapFleet(
        cluster=fields.exact("cluster"),
        rack=fields.exact("rack"),
        search=fields.text("q")[:200],
        troubled=bool(fields.text("troubled")),
        page=fields.number("page", most=1 << 20),
    )


def _merged(holders: Iterable[api.Holder]) -> list[api.Holder]:
    """Those that the caller may not see have no names, and come last, as one."""
    named, others = [], api.Holder()
    for holder in holders:
        if holder.queue:
            named.append(holder)
            continue
        others.jobs += holder.jobs
        for resource, amount in holder.allocated.items():
            others.allocated[resource] += amount
    return [*named[: _HOLDERS_SHOWN - 1], others, *named[_HOLDERS_SHOWN - 1 :]] if others.jobs else named


def _colours(queues: Iterable[str]) -> dict[str, str]:
    """For the first of them. In the order of their names, so that colours do not swap as use changes."""
    return {name: f"c{at}" for at, name in enumerate(sorted([*filter(None, queues)][:_COLOURS]))}


def _tenants_by_gpu(node: web.MappedNode) -> list[list[web.Tenant]]:
    gpus: list[list[web.Tenant]] = [[] for _ in range(node.status.node.capacity.get(GPU, 0) // MILLI)]
    for tenant in node.tenants:
        for device in device_list(tenant.devices):
            if device < len(gpus):  # A node may shrink under its jobs.
                gpus[device].append(tenant)
    return gpus


def _drawn(node: web.MappedNode, colours: Mapping[str, str]) -> Drawn:
    """The cells are made here, since a template takes ten times as long over thousands of them."""
    cells, status = [], node.status
    for tenants in _tenants_by_gpu(node):
        if not tenants:
            cells.append('<i title="Free"></i>')
            continue
        said = "\n".join(
            f"Job {one.job}, {one.user} in {one.queue}" if one.job else "A job that you may not see"
            for one in tenants
        )
        look = colours.get(tenants[0].queue, "other") + " part" * (sum(one.share for one in tenants) < MILLI)
        cells.append(f'<i class="{look}" title="{escape(said)}"></i>')
    link = url("/node", executor=status.executor, name=status.node.name)
    return Drawn(status, link, _condition(status), Markup("".join(cells)))


def _condition(status: api.NodeStatus) -> str:
    if status.state != "ready":
        return status.state
    return _cordon(status) or HEALTH_NAMES[status.health] * bool(status.health)


def _cordon(status: api.NodeStatus | api.ExecutorStatus) -> str:
    return (
        "drained" if status.cordon == model.CORDON_DRAINING and not status.jobs else _CORDONS[status.cordon]
    )
