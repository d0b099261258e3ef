"""Nodes' health in words and in answers to questions."""

from moorage_core.quantities import format_duration
from moorage_core.state import State
from moorage_wire import health_pb2 as health

_NAMED = 5


def next_probe(state: State, node: int) -> str:
    seconds = max(0, -((state.time_us - state.reliability.cases[node].until_us) // 1_000_000))
    return f"its next probe is in {format_duration(seconds)}"


def health_alerts(state: State) -> list[str]:
    cases, alerts = sorted(state.reliability.cases.items()), []
    if out := [node for node, case in cases if case.health >= health.HEALTH_QUARANTINED]:
        alerts.append(
            f"In quarantine for failing every job: {_names(state, out)}. `moorage events` tells why. "
            "A probe that works ends that, and so does `moorage node release`."
        )
    if needed := [node for node, case in cases if case.needed]:
        alerts.append(
            f"Failing every job, but the pool can spare no more nodes: {_names(state, needed)}. "
            "Mend them, or close them with `moorage node cordon`."
        )
    return alerts


def _names(state: State, nodes: list[int]) -> str:
    names = ", ".join(state.nodes.described[node].name for node in nodes[:_NAMED])
    return f"{names} and {len(nodes) - _NAMED} more" if len(nodes) > _NAMED else names
