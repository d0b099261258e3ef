"""Cordons, drains, uncordons and releases a node, or all of an executor's, after asking."""

import secrets
from typing import NamedTuple

from moorage_api.web.calls import require_rights_for
from moorage_api.web.door import own_path
from moorage_api.web.visit import Page, Visit, url
from moorage_core.errors import InvalidInput
from moorage_core.text import counted
from moorage_wire import api_pb2 as api
from moorage_wire import health_pb2 as health
from moorage_wire import model_pb2 as model
from moorage_wire.api_grpc import MoorageBase

_EFFECTS = {
    "cordon": "No job starts there. Those that run go on.",
    "drain": "No job starts there. Preemptible jobs are stopped and queued again, and the others go on.",
    "uncordon": "Jobs start there again.",
    "release": "Its quarantine ends, and its failures no longer count against it.",
}
_CORDONS = {"cordon": model.CORDON_CLOSED, "drain": model.CORDON_DRAINING, "uncordon": model.CORDON_NONE}


class _Change(NamedTuple):
    action: str
    executor: str
    # Empty: the whole executor.
    nodes: list[str]
    # What it is called in a sentence.
    subject: str
    back: str


async def confirm(visit: Visit) -> Page:
    require_rights_for(MoorageBase.CordonNodes)
    change = _chosen(visit)
    shown = {"change": change, "effect": _EFFECTS[change.action], "request_id": secrets.token_hex(16)}
    return Page("node_change.html", f"{change.action.capitalize()} {change.subject}", shown)


async def apply(visit: Visit) -> Page:
    (action, executor, nodes, subject, back), request_id = _chosen(visit), visit.fields.text("request_id")
    if action == "release":
        release = health.ReleaseNodesRequest(request_id=request_id, executor=executor, nodes=nodes)
        await visit.calls.ask(MoorageBase.ReleaseNodes, release)
        words = f"Released {subject}."
    else:
        request = api.CordonRequest(request_id=request_id, executor=executor, nodes=nodes)
        request.cordon, request.force = _CORDONS[action], bool(visit.fields.text("force"))
        change = await visit.calls.ask(MoorageBase.CordonNodes, request)
        words = f"{action.capitalize()}ed {subject}."
        if action == "drain":
            stopping = counted(change.stopping, "job")
            words = f"Draining {subject}: {stopping} being stopped, {change.running:,} left to run."
    return Page("done.html", "Done", {"words": words, "back": back})


def _chosen(visit: Visit) -> _Change:
    fields = visit.fields
    # A field of its own, so that a form that has lost its node's name cannot drain a cluster.
    whole, executor, name = fields.text("whole"), fields.text("executor"), fields.text("name")
    action = fields.choice("action", _CORDONS if whole else _EFFECTS)
    if not action or bool(whole) == bool(name):
        raise InvalidInput("The form must name an action, and a node or an executor. Choose them again.")
    if whole:
        return _Change(action, whole, [], f"every node of {whole}", own_path(fields.text("back", "/nodes")))
    return _Change(action, executor, [name], name, url("/node", executor=executor, name=name))
