"""When a queued job may start, where that can honestly be said, and what it rests on."""

from typing import NamedTuple

from moorage_core.explain.aftermath import Aftermath
from moorage_core.explain.diagnosis import back_off_ends_us
from moorage_core.explain.holds import HeldBy, Hold
from moorage_core.explain.quotas import rate_lifts_us
from moorage_core.round import walk
from moorage_core.round.making_room import UNKNOWN_WAIT
from moorage_core.round.trial import NONE

_FOR_ROOM = frozenset(
    (HeldBy.RESOURCES, HeldBy.TOPOLOGY, HeldBy.PORTS, HeldBy.JOB_LIMIT, HeldBy.CLAIM, HeldBy.RESERVATION)
)


class Estimate(NamedTuple):
    # 0 if none can be made. The basis may then say why.
    start_us: int = 0
    basis: str = ""


_UNLIMITED_JOBS = Estimate(0, "it waits for jobs without a time limit")


def estimate(after: Aftermath, unit: int, hold: Hold) -> Estimate:
    state = after.state
    if hold.by is HeldBy.BACK_OFF:
        return Estimate(back_off_ends_us(after, unit), "when its back-off ends, if there is room then")
    if hold.by is HeldBy.VICTIMS:
        return Estimate(
            state.time_us, "as soon as its victims have stopped, which may take their grace period"
        )
    if hold.by is HeldBy.RATE:
        lifts_us = rate_lifts_us(after, hold.owner, int(state.lines.unit_size[state.jobs.line[unit]]))
        return Estimate(max(lifts_us, state.time_us), "at the earliest, when the rate limit next allows it")
    if (holder := after.holder_of(unit)) != NONE:
        start_us = int(after.trial.holders.start_us[holder])
        basis = "by its reservation, which counts on the time limits of running jobs"
        return Estimate(start_us, basis) if start_us else _UNLIMITED_JOBS
    return _by_time_limits(after, unit) if hold.by in _FOR_ROOM else Estimate()


def _by_time_limits(after: Aftermath, unit: int) -> Estimate:
    t = after.trial
    t.unit.row = unit
    wait_us = walk.run(t, walk.ESTIMATE)
    if wait_us == NONE:
        is_crowded_out = t.nodes.reserved_count and t.lines.possible[t.rows.line[unit]] > 0
        return Estimate(0, "the nodes that it needs are reserved" if is_crowded_out else "")
    if wait_us >= UNKNOWN_WAIT:
        return _UNLIMITED_JOBS
    return Estimate(
        max(t.walk.now_us + wait_us, after.state.time_us),
        "when time limits free enough unreserved room, if no job ahead of it takes that",
    )
