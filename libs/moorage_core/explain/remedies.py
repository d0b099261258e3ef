"""The smallest change that would start a job now. In doubt it offers none, as a wrong one costs a place."""

import itertools
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from moorage_core.columns import Column
from moorage_core.explain.aftermath import Aftermath
from moorage_core.explain.fitting import Ask, copies_of, within_model_caps
from moorage_core.explain.holds import HeldBy, Hold, counted, span
from moorage_core.explain.quotas import cordons_over, passed_caps, rate_lifts_us, stated_cap, taken_under_cap
from moorage_core.explain.shortage import backfilling_limit_us
from moorage_core.health_reports import next_probe
from moorage_core.node_filters import QUARANTINED, filters, in_pool
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI, format_amount
from moorage_core.resources import JOBS, PORT_PREFIX
from moorage_core.round.trial import NONE, WAITING
from moorage_wire import log_pb2 as log

# The amounts that may be suggested. Each is printed exactly, and so can be typed back.
_THOUSANDTHS = np.r_[100:MILLI:100, MILLI : 10_000 * MILLI : MILLI]
_SIZES = np.unique(np.outer(np.r_[4:40, 40:4000:4], [1 << 18, 1 << 28, 1 << 38]))
_COUNTS = np.r_[1:10_000, _SIZES]
# Each change that is tried costs a pass over the nodes.
_TRIES = 8


def remedy(after: Aftermath, unit: int, ask: Ask, hold: Hold) -> str:
    """For a unit whose members all ask alike."""
    t = after.trial
    if t.rows.mark[unit] != WAITING or t.lines.surplus[t.rows.line[unit]] or not after.is_settled:
        return ""
    remedies = _Remedies(after, unit, ask)
    return ", or ".join(filter(None, (remedies.for_its_owner(), remedies.for_an_operator(hold))))


class _Remedies:
    def __init__(self, after: Aftermath, unit: int, ask: Ask) -> None:
        self._after, self._unit, self._ask = after, unit, ask
        t, active = after.trial, after.active_lines
        self._line = int(t.rows.line[unit])
        # The lines with another unit that waits.
        self._others = active[t.lines.waiting[active] > (active == self._line)]
        could_start = (t.lines.possible[self._others] >= 0) & ~t.tree.closed[t.lines.queue[self._others]]
        # If so, whatever is reserved or kept is so for this unit, and goes to the job that replaces it.
        self._is_alone = not could_start.any()
        self._room = after.unclaimed if self._is_alone else after.room_for(ask.time_limit_us)

    def for_its_owner(self) -> str:
        after, t = self._after, self._after.trial
        if t.tree.closed[self._ask.queue] or (t.settings.strict and not self._is_alone):
            return ""
        change = (
            self._time_limit() or self._looser_constraint() or self._fewer_members() or self._lower_request()
        )
        holds_room = after.holder_of(self._unit) != NONE or (t.tree.kept_for == self._unit).any()
        if change and holds_room and not self._is_alone:
            # Or what is held for it would go to the others first.
            return f"{change} (submit that before you cancel this job)"
        return change

    def for_an_operator(self, hold: Hold) -> str:
        after, ask = self._after, self._ask
        if hold.by is HeldBy.CORDON:
            is_only_cordon = len(cordons_over(after, ask.queue)) == 1
            if is_only_cordon and self._goes_first(hold.owner) and self._would_start(ask):
                return f"uncordon {after.owner_name(hold.owner)}"
            return ""
        if hold.by is HeldBy.CAP:
            return self._higher_cap(hold.owner, hold.column)
        return self._uncordoned_nodes() or self._released_node()

    def _would_start(self, ask: Ask) -> bool:
        return not self._passed_caps(ask) and self._has_room(ask, self._room)

    def _passed_caps(self, ask: Ask) -> list[tuple[int, int]]:
        needs = {name: amount * ask.members for name, amount in ask.requests.items()}
        return passed_caps(self._after, ask.queue, needs, self._unit if self._is_alone else NONE)

    def _has_room(self, ask: Ask, grid: Column) -> bool:
        after = self._after
        if any(rate_lifts_us(after, owner, ask.members) for owner in after.lineage(ask.queue)):
            return False
        return within_model_caps(after, ask, copies_of(after, ask, grid)) >= ask.members

    def _goes_first(self, owner: int) -> bool:
        """No other unit under this node of the tree could take what an operator opens to it."""
        t, line = self._after.trial, self._line
        others = self._others
        if not t.settings.strict:
            others = others[self._after.under(owner)[t.lines.queue[others]]]
        others = others[others != line]
        if t.lines.head[line] != self._unit or (others.size and (t.settings.sla_us or t.settings.responsive)):
            return False
        lead = t.lines.precedence[others] - t.lines.precedence[line]
        is_later = (lead > 0) | ((lead == 0) & (t.lines.head[others] > self._unit))
        is_later &= (t.lines.queue[others] == self._ask.queue) & (
            t.lines.level[others] <= t.lines.level[line]
        )
        holds_reservation = np.isin(t.lines.head[others], t.holders.row[: t.holders.count])
        return bool((is_later & ~holds_reservation).all())

    def _time_limit(self) -> str:
        after, ask = self._after, self._ask
        if self._is_alone or self._passed_caps(ask):
            return ""
        limit_us = backfilling_limit_us(after, ask)
        if limit_us and self._has_room(ask, after.room_for(limit_us)):
            return f"give it a time limit of at most {span(limit_us)}"
        return ""

    def _looser_constraint(self) -> str:
        ask = self._ask
        for change, shape in itertools.islice(_loosened(self._after, ask.shape), _TRIES):
            if self._would_start(replace(ask, allowed=_allowed(self._after, shape))):
                return change
        if ask.same and self._would_start(replace(ask, domains=None)):
            return f"let its members span more than one {ask.same}"
        return ""

    def _fewer_members(self) -> str:
        ask = self._ask
        sizes = range(1, ask.members)
        if not sizes or not self._would_start(replace(ask, members=1)):
            return ""
        most = bisect_left(sizes, True, key=lambda size: not self._would_start(replace(ask, members=size)))
        return f"let it start with {counted(most, 'member')} instead of {ask.members}"

    def _lower_request(self) -> str:
        """Of one resource if that will do, or else of two."""
        ask = self._ask
        steps = {name: _steps_below(name, amount) for name, amount in ask.shape.requests.items()}
        names = sorted(name for name in steps if steps[name].size and not name.startswith(PORT_PREFIX))
        choices = itertools.chain(itertools.combinations(names, 1), itertools.combinations(names, 2))
        for lowered in itertools.islice(choices, _TRIES):
            requests = {**ask.requests, **{name: int(steps[name][0]) for name in lowered}}
            if self._would_start(replace(ask, requests=requests)):
                for name in lowered:
                    requests[name] = self._most_of(name, steps[name], requests)
                return "request " + " and ".join(
                    f"{name} {format_amount(name, requests[name])} "
                    f"instead of {format_amount(name, ask.requests[name])}"
                    for name in lowered
                )
        return ""

    def _most_of(self, name: str, steps: Column, requests: dict[str, int]) -> int:
        def is_too_much(amount: int) -> bool:
            return not self._would_start(replace(self._ask, requests={**requests, name: int(amount)}))

        return int(steps[bisect_left(steps, True, key=is_too_much) - 1])

    def _higher_cap(self, owner: int, column: int) -> str:
        after, ask = self._after, self._ask
        name, rules = after.tree_index.columns.keys[column], after.rules
        # Guarantees and a floating resource's total would still bound it; and a model's cap may not be all.
        is_plain = not rules.hold_guarantees and stated_cap(after, owner, name) is not None
        if not is_plain or name not in ask.requests or self._passed_caps(ask) != [(owner, column)]:
            return ""
        cap = taken_under_cap(after, owner, column) + ask.requests[name] * ask.members
        steps = _steps_of(name)
        if cap > steps[-1] or not self._goes_first(owner) or not self._has_room(ask, self._room):
            return ""
        cap = int(steps[steps.searchsorted(cap)])
        if cap > rules.floating.get(name, cap):
            return ""
        what = "running jobs" if name == JOBS else name
        return f"raise the cap of {after.owner_name(owner)} on {what} to {format_amount(name, cap)}"

    def _uncordoned_nodes(self) -> str:
        after, ask = self._after, self._ask
        nodes, root = after.state.nodes, after.trial.tree.parent.size - 1
        if (nodes.open == nodes.usable).all() or not self._goes_first(root):
            return ""
        opened = replace(ask, allowed=_allowed(after, ask.shape, despite_cordons=True))
        if not self._would_start(opened):
            return ""
        useful = np.flatnonzero(copies_of(after, opened, self._room) * ~nodes.open)
        if ask.members > 1 or not useful.size:
            return f"uncordon the nodes of pool {ask.shape.pool}"
        for node in useful[:_TRIES].tolist():
            if self._would_start(replace(ask, allowed=np.arange(nodes.size) == node)):
                executor = nodes.executor_of(node)
                if reason := nodes.described[node].closed:
                    return f"wait for node {nodes.described[node].name} ({reason})"
                if not executor.cordon:
                    return f"uncordon node {nodes.described[node].name}"
                return f"uncordon executor {executor.name}"
        return ""

    def _released_node(self) -> str:
        after, ask = self._after, self._ask
        nodes, root = after.state.nodes, after.trial.tree.parent.size - 1
        if not nodes.quarantined.any() or not self._goes_first(root):
            return ""
        suitable = in_pool(nodes, ask.shape) & nodes.quarantined & ~nodes.closed & (nodes.cordon == 0)
        for cause, passing in filters(nodes, ask.shape):
            suitable &= passing | (cause == QUARANTINED or passing is nodes.open)
        for node in np.flatnonzero(suitable)[:_TRIES].tolist():
            released = replace(ask, allowed=ask.allowed | (np.arange(nodes.size) == node))
            if not nodes.executor_of(node).cordon and self._would_start(released):
                name = nodes.described[node].name
                return f"release node {name} from quarantine ({next_probe(after.state, node)})"
        return ""


def _steps_of(name: str) -> Column:
    steps: Column = _THOUSANDTHS if name in (CPU, GPU) else _SIZES if name == MEMORY else _COUNTS
    return steps


def _steps_below(name: str, amount: int) -> Column:
    steps = _steps_of(name)
    return steps[: steps.searchsorted(amount)]


def _allowed(after: Aftermath, shape: log.Shape, despite_cordons: bool = False) -> Column:
    nodes = after.state.nodes
    allowed = in_pool(nodes, shape)
    for _, passing in filters(nodes, shape):
        if not (despite_cordons and passing is nodes.open):
            allowed &= passing
    return allowed


def _loosened(after: Aftermath, shape: log.Shape) -> Iterator[tuple[str, log.Shape]]:
    """The shape with each of its constraints lifted in turn."""

    def copy() -> log.Shape:
        return log.Shape.FromString(shape.SerializeToString())

    for place, selector in enumerate(shape.selectors):
        looser = copy()
        del looser.selectors[place]
        twins = sum(other.key == selector.key for other in shape.selectors)
        if twins == 1:
            yield f"drop its selector on {selector.key}", looser
    if shape.any_of:
        looser = copy()
        looser.ClearField("any_of")
        yield "drop its affinities", looser
    for key in sorted({key for (key, _), tainted in after.state.nodes.tainted.items() if tainted}):
        looser = copy()
        looser.tolerations.add(key=key)
        yield f"tolerate the taint {key}", looser
