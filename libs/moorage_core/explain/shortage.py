"""Says what keeps a unit off the nodes, from the most lasting cause to the most passing."""

from dataclasses import replace

import numpy as np

from moorage_core.columns import Column
from moorage_core.explain.aftermath import Aftermath
from moorage_core.explain.fitting import Ask, copies_of, model_caps, together, within_model_caps
from moorage_core.explain.holds import HeldBy, Hold, counted, name_jobs, span
from moorage_core.explain.quotas import cap_hold, room_under_caps
from moorage_core.explain.ruling_out import Sieve
from moorage_core.lifecycle import MOVED
from moorage_core.node_filters import in_pool
from moorage_core.quantities import GPU, format_amounts
from moorage_core.resources import JOBS, PORT_PREFIX
from moorage_core.round.trial import NONE


def lasting_hold(after: Aftermath, ask: Ask) -> Hold | None:
    """What would hold it even if the nodes were empty."""
    nodes = after.state.nodes
    if not nodes.usable.any():
        return Hold(
            HeldBy.NO_NODES, "no node is available: start an executor, such as `moorage executor host`"
        )
    if not in_pool(nodes, ask.shape).any():
        return Hold(HeldBy.NO_NODES, f"its pool, {ask.shape.pool}, has no node whose executor is ready")
    copies = copies_of(after, ask, after.empty)
    if (most := together(ask, copies)) >= ask.members:
        return _model_cap_hold(after, ask, copies)
    if ask.domains is not None and (ask.domains == NONE).all():
        return Hold(HeldBy.TOPOLOGY, f"its members must share the label {ask.same}, and no node has it")
    if copies.sum() >= ask.members:
        return Hold(HeldBy.TOPOLOGY, f"no present {ask.same} can hold it: the largest has {_room(ask, most)}")
    if most:
        return Hold(
            HeldBy.NO_SUITABLE_NODE, f"the present nodes cannot hold it: they have {_room(ask, most)}"
        )
    sieve = Sieve(after, ask).drop_unsuitable()
    reason = f"no present node can hold it: of {counted(sieve.nodes, 'node')}, {sieve}"
    return Hold(HeldBy.NO_SUITABLE_NODE, reason)


def passing_hold(after: Aftermath, ask: Ask) -> Hold | None:
    """What holds it now, given that the empty nodes could take it."""
    unbooked = copies_of(after, ask, after.unbooked)
    if together(ask, unbooked) < ask.members:
        return _busy_hold(after, ask, unbooked)
    if hold := _model_cap_hold(after, ask, unbooked):
        return hold
    unclaimed = copies_of(after, ask, after.unclaimed)
    if within_model_caps(after, ask, unclaimed) < ask.members:
        return _claim_hold(after, unclaimed < unbooked)
    unreserved = copies_of(after, ask, after.room_for(ask.time_limit_us))
    if within_model_caps(after, ask, unreserved) < ask.members:
        return _reservation_hold(after, ask, unreserved < unclaimed)
    return None


def backfilling_limit_us(after: Aftermath, ask: Ask) -> int:
    """The longest time limit, rounded down, with which it may use reserved room; 0 if there is none."""
    for window_us in np.unique(after.windows_us[after.windows_us > 0])[::-1].tolist():
        # Only as fine as a duration is printed.
        seconds = window_us // 1_000_000
        seconds -= seconds % (3600 if seconds >= 86_400 else 60 if seconds >= 60 else 1)
        copies = copies_of(after, ask, after.room_for(seconds * 1_000_000))
        if within_model_caps(after, ask, copies) >= ask.members:
            return int(seconds * 1_000_000)
    return 0


def _room(ask: Ask, members: int) -> str:
    if ask.members == 1:
        return f"no room for it ({_needs(ask)})"
    return f"room for {members} of its {ask.members} members ({_needs(ask)} each)"


def _needs(ask: Ask) -> str:
    return format_amounts(ask.shape.requests) or "nothing"


def _busy_hold(after: Aftermath, ask: Ask, copies: Column) -> Hold:
    if copies.sum() >= ask.members:
        reason = f"waiting for room in one {ask.same}: the best has {_room(ask, together(ask, copies))}"
        return Hold(HeldBy.TOPOLOGY, reason)
    by, what = HeldBy.RESOURCES, "resources"
    ports = {name for name in ask.requests if name.startswith(PORT_PREFIX)}
    if ports and _fits_without(after, ask, ports):
        by, what = HeldBy.PORTS, "its host ports"
    elif _fits_without(after, ask, {JOBS}):
        by, what = HeldBy.JOB_LIMIT, "a node below its limit on jobs"
    if ask.members > 1:
        return Hold(by, f"waiting for {what}: there is {_room(ask, together(ask, copies))}")
    sieve = Sieve(after, ask, copies_of(after, ask, after.empty) > 0).drop_busy()
    nodes = counted(sieve.nodes, "node")
    return Hold(by, f"waiting for {what} ({_needs(ask)}): of {nodes} that could hold it, {sieve}")


def _fits_without(after: Aftermath, ask: Ask, names: set[str]) -> bool:
    rest = replace(ask, requests={name: ask.requests[name] for name in ask.requests.keys() - names})
    return together(ask, copies_of(after, rest, after.unbooked)) >= ask.members


def _model_cap_hold(after: Aftermath, ask: Ask, copies: Column) -> Hold | None:
    if within_model_caps(after, ask, copies) >= ask.members:
        return None
    models, lineage = after.trial.nodes.model, after.lineage(ask.queue)
    excess = {
        column: copies[models == column].sum() - most for column, most in model_caps(after, ask).items()
    }
    column = max(excess, key=excess.__getitem__)
    owner = lineage[room_under_caps(after, lineage)[:, column].argmin()]
    return cap_hold(after, owner, column, ask.requests[GPU] * ask.members)


def _claim_hold(after: Aftermath, nodes: Column) -> Hold:
    claims = after.state.claims
    jobs, claimants = after.state.jobs, claims.job[nodes[claims.node]]
    are_moving = np.isin(jobs.cause[jobs.rows_of(claimants)], MOVED).all()
    until = " to move into" if are_moving else ", whose victims are stopping"
    return Hold(HeldBy.CLAIM, f"the free room is held for {name_jobs(claimants)}{until}")


def _reservation_hold(after: Aftermath, ask: Ask, nodes: Column) -> Hold:
    t = after.trial
    holder = t.nodes.holder[np.flatnonzero(nodes)[after.windows_us[nodes].argmax()]]
    start_us = int(t.holders.start_us[holder])
    when = (
        f"within {span(start_us - after.state.time_us)}" if start_us else "when jobs without a time limit end"
    )
    reason = f"the free room is reserved for job {after.job(t.holders.row[holder])}, which starts {when}"
    if limit_us := backfilling_limit_us(after, ask):
        reason += f"; a job with a time limit of at most {span(limit_us)} may use it"
    return Hold(HeldBy.RESERVATION, reason)
