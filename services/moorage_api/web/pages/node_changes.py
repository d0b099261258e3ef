"""Cordons, drains, uncordons and releases a node, after asking."""

import secrets

from moorage_api.web.calls import require_rights_for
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


async def confirm(visit: Visit) -> Page:
    require_rights_for(MoorageBase.CordonNodes)
    action, executor, name = _chosen(visit)
    shown = {"action": action, "effect": _EFFECTS[action], "executor": executor, "name": name}
    return Page(
        "node_change.html", f"{action.capitalize()} {name}", {**shown, "request_id": secrets.token_hex(16)}
    )


async def apply(visit: Visit) -> Page:
    (action, executor, name), request_id = _chosen(visit), visit.fields.text("request_id")
    if action == "release":
        release = health.ReleaseNodesRequest(request_id=request_id, executor=executor, nodes=[name])
        await visit.calls.ask(MoorageBase.ReleaseNodes, release)
        words = f"Released {name}."
    else:
        request = api.CordonRequest(request_id=request_id, executor=executor, nodes=[name])
        request.cordon, request.force = _CORDONS[action], bool(visit.fields.text("force"))
        change = await visit.calls.ask(MoorageBase.CordonNodes, request)
        words = f"{action.capitalize()}ed {name}."
        if action == "drain":
            stopping = counted(change.stopping, "job")
            words = f"Draining {name}: {stopping} being stopped, {change.running:,} left to run."
    return Page("done.html", "Done", {"words": words, "back": url("/node", executor=executor, name=name)})


def _chosen(visit: Visit) -> tuple[str, str, str]:
    action, name = visit.fields.choice("action", _EFFECTS), visit.fields.text("name")
    if not (action and name):
        raise InvalidInput("The form names no action or no node. Choose them again.")
    return action, visit.fields.text("executor"), name
