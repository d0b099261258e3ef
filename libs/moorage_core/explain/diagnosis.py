"""Finds what holds a queued job: its own gate, or else the verdict on its line."""

from functools import cached_property

import numpy as np

from moorage_core.columns import Column, expand_ranges
from moorage_core.explain.aftermath import Aftermath
from moorage_core.explain.fitting import asks_of
from moorage_core.explain.holds import NEXT_ROUND, HeldBy, Hold, counted, name_jobs, span
from moorage_core.explain.inputs import has_inputs
from moorage_core.explain.quotas import cap_hold, cordon_hold, rate_hold
from moorage_core.explain.shortage import lasting_hold, passing_hold
from moorage_core.jobs import is_final
from moorage_core.lifecycle import MOVED
from moorage_core.round.trial import (
    CAP,
    CAP_KEPT,
    CLAIMING,
    LOCAL_WAIT,
    NO_ROOM,
    NONE,
    RATE,
    RESERVED,
    SLEEPING,
    TOO_LARGE,
    UNSEEN,
    WAITING,
)
from moorage_wire.log_pb2 import GATE_HOLD, GATE_MEMBERS
from moorage_wire.model_pb2 import CAUSE_PREEMPTED

# Questions are answered in the scheduler's loop, so one may look at only so many nodes, over all its lines.
# Each line counts as a few more, for what it costs whatever the fleet's size.
_NODES_PER_QUESTION, _NODES_PER_LINE = 100_000, 1_000

# All that is said of a line or a unit once the question's budget is spent.
_BRIEFLY = {
    HeldBy.NEXT_ROUND: NEXT_ROUND.reason,
    HeldBy.HOLD: "held until `moorage release`",
    HeldBy.MEMBERS: "waiting for the rest of its gang to be submitted",
    HeldBy.DEPENDENCY: "waiting for the jobs that it depends on",
    HeldBy.MAX_RUNNING: "its sweep has as many tasks running as it may",
    HeldBy.CORDON: "its queue is cordoned",
    HeldBy.BACK_OFF: "backing off after a setback",
    HeldBy.GANG_STOPPING: "waiting for the rest of its gang to stop, to start again whole",
    HeldBy.GANG_NOT_STARTED: "it is beyond its gang's minimum, and waits for the rest of its gang to start",
    HeldBy.VICTIMS: "waiting for its victims to stop",
    HeldBy.RATE: "held by a limit on the rate of starts",
    HeldBy.CAP: "held by a cap",
    HeldBy.CAP_KEPT: "the room under a cap is kept for a job ahead of it",
    HeldBy.FIRST_COME: "the policy lets no job pass one that waits ahead of it",
    HeldBy.NO_SUITABLE_NODE: "no present node can hold it",
    HeldBy.RESOURCES: "waiting for resources",
    HeldBy.LOCAL_SLOT: "waiting a while for room on the node that holds its input",
}
BRIEF_HOLDS = [Hold(by, reason) for by, reason in _BRIEFLY.items()]
_CODES = {by: code for code, by in enumerate(_BRIEFLY)}


class Diagnosis:
    """For one question."""

    def __init__(self, after: Aftermath) -> None:
        self._after = after
        self.lines_in_detail = max(1, _NODES_PER_QUESTION // (after.state.nodes.size + _NODES_PER_LINE))

    def briefly(self, units: Column) -> Column:
        """For each unit, an index into BRIEF_HOLDS. It costs no look at the nodes."""
        t = self._after.trial
        line, mark = t.rows.line[units], t.rows.mark[units]
        gated, verdict = mark != WAITING, self._verdicts(line)
        causes = {
            HeldBy.HOLD: t.rows.gates[units] & GATE_HOLD > 0,
            HeldBy.MEMBERS: t.rows.gates[units] & GATE_MEMBERS > 0,
            HeldBy.DEPENDENCY: t.rows.gates[units] > 0,
            HeldBy.CORDON: t.tree.closed[t.lines.queue[line]],
            HeldBy.BACK_OFF: mark == SLEEPING,
            HeldBy.VICTIMS: mark == CLAIMING,
            HeldBy.GANG_NOT_STARTED: gated & t.lines.surplus[line],
            HeldBy.GANG_STOPPING: gated,
            HeldBy.MAX_RUNNING: (t.lines.limit[line] > 0)
            & (t.lines.limit_used[t.lines.limit[line], 0] >= t.lines.max_running[line]),
            HeldBy.RATE: verdict == RATE,
            HeldBy.CAP: (verdict == CAP) | (verdict == TOO_LARGE),
            HeldBy.CAP_KEPT: verdict == CAP_KEPT,
            HeldBy.NO_SUITABLE_NODE: t.lines.possible[line] < 0,
            HeldBy.LOCAL_SLOT: (verdict == LOCAL_WAIT) & has_inputs(self._after, units),
            HeldBy.RESOURCES: verdict != UNSEEN,
            HeldBy.FIRST_COME: np.full(units.size, t.walk.stopped),
        }
        return np.select(list(causes.values()), [_CODES[by] for by in causes], _CODES[HeldBy.NEXT_ROUND])

    def in_detail(self, unit: int) -> Hold:
        after, t = self._after, self._after.trial
        brief, line = BRIEF_HOLDS[int(self.briefly(np.array([unit]))[0])], int(t.rows.line[unit])
        owner, column, kept_for = t.lines.blame[line].tolist()
        match brief.by:
            case HeldBy.HOLD | HeldBy.MEMBERS | HeldBy.LOCAL_SLOT:
                return brief
            case HeldBy.DEPENDENCY:
                return self._dependency_hold(unit, brief)
            case HeldBy.MAX_RUNNING:
                return brief._replace(reason=f"{brief.reason} ({t.lines.max_running[line]})")
            case HeldBy.CORDON:
                return cordon_hold(after, int(t.lines.queue[line]))
            case HeldBy.BACK_OFF:
                rest = span(back_off_ends_us(after, unit) - after.state.time_us)
                return brief._replace(reason=f"{brief.reason}, for another {rest}")
            case HeldBy.VICTIMS:
                return self._victims_hold(unit, brief)
            case HeldBy.GANG_NOT_STARTED | HeldBy.GANG_STOPPING:
                return brief
            case HeldBy.RATE:
                return rate_hold(after, owner)
            case HeldBy.CAP | HeldBy.CAP_KEPT:
                members = np.arange(unit, unit + t.lines.unit_size[line])
                need = sum(after.state.requests_of(members)[:, column].tolist())
                return cap_hold(after, owner, column, need, kept_for if brief.by is HeldBy.CAP_KEPT else NONE)
        return self._nodes_hold(unit, line, brief)

    def _verdicts(self, lines: Column) -> Column:
        t = self._after.trial
        return np.where(t.lines.served_in[lines] == t.walk.number, t.lines.verdict[lines], UNSEEN)

    def _nodes_hold(self, unit: int, line: int, brief: Hold) -> Hold:
        after, t = self._after, self._after.trial
        asks = list(asks_of(after, unit))
        if hold := next(filter(None, (lasting_hold(after, ask) for ask in asks)), None):
            return hold
        if brief.by is HeldBy.FIRST_COME:
            reason = (
                f"the policy lets no job pass job {after.job(self._first_comer)}, which waits ahead of it"
            )
            return brief._replace(reason=reason)
        if brief.by is HeldBy.NEXT_ROUND:
            return brief
        if brief.by is HeldBy.NO_SUITABLE_NODE:
            return brief._replace(reason="the present nodes cannot hold all its members at once")
        hold = next(filter(None, (passing_hold(after, ask) for ask in asks)), None)
        if not hold and t.lines.avoids[line] > 0:
            nodes = [after.state.nodes.described[node - 1].name for node in t.lines.avoided[line] if node]
            own = np.count_nonzero(after.state.lines.avoided[line]) == len(nodes)
            why = "where it failed" if own else "where jobs have kept failing (see `moorage nodes`)"
            return brief._replace(reason=f"{brief.reason} on a node other than {', '.join(nodes)}, {why}")
        if not hold and len(asks) == 1:
            # The round freed the room after its turn.
            return NEXT_ROUND
        hold = hold or brief._replace(reason=f"{brief.reason}: its members do not all fit at once")
        head = int(t.lines.head[line])
        if (holder := after.holder_of(head)) != NONE:
            reserved = counted(int(t.holders.nodes[holder]), "node")
            whom = "it" if unit == head else f"job {after.job(head)}, which is ahead of it"
            return hold._replace(reason=f"{hold.reason}; room on {reserved} is reserved for {whom}")
        return hold

    @cached_property
    def _first_comer(self) -> int:
        """The unit at which a strict round stopped."""
        lines, active = self._after.trial.lines, self._after.active_lines
        blocked = np.isin(self._verdicts(active), (NO_ROOM, CAP, CAP_KEPT, RESERVED))
        return int(lines.head[active[(blocked & (lines.possible[active] >= 0)).argmax()]])

    def _dependency_hold(self, unit: int, brief: Hold) -> Hold:
        jobs, table = self._after.state.jobs, self._after.state.dependencies
        own = table.dependant == jobs.number[unit] - jobs.member[unit]
        first, count = table.first[own], table.count[own]
        start = jobs.rows_of(first)
        rows = np.unique(expand_ranges(start, jobs.rows_of(first + count) - start))
        unfinished = jobs.number[rows[~is_final(jobs.state[rows])]]
        return (
            brief._replace(reason=f"waiting for {name_jobs(unfinished)} to end") if unfinished.size else brief
        )

    def _victims_hold(self, unit: int, brief: Hold) -> Hold:
        after = self._after
        jobs, claims, rows = after.state.jobs, after.state.claims, after.stopping_rows
        rank = claims.job - after.job(unit)
        nodes = claims.node[(rank >= 0) & (rank < after.state.lines.unit_size[jobs.line[unit]])]
        victims = rows[np.isin(jobs.node[rows], nodes)]
        if not victims.size:
            # It has its room, and waits for jobs elsewhere to make way under a cap.
            victims = rows[jobs.cause[rows] == CAUSE_PREEMPTED]
        if not victims.size:
            return brief
        if np.isin(jobs.cause[victims], MOVED).all():
            return brief._replace(reason=f"waiting for {name_jobs(jobs.number[victims])} to move away")
        return brief._replace(reason=f"{brief.reason}: {name_jobs(jobs.number[victims].tolist())}")


def back_off_ends_us(after: Aftermath, unit: int) -> int:
    jobs = after.state.jobs
    return int(jobs.since_us[unit : unit + after.state.lines.unit_size[jobs.line[unit]]].max())
