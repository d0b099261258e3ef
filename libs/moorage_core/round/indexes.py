"""Builds the trial from the state and the rules, and keeps it in step as the state grows."""

from dataclasses import astuple

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column
from moorage_core.jobs import Jobs
from moorage_core.load import Load
from moorage_core.overview import measured
from moorage_core.policy.rules import Rules
from moorage_core.quantities import MILLI
from moorage_core.resources import GPU_COLUMN
from moorage_core.round import finding, ordering, room, walk
from moorage_core.round.batch_books import Batch
from moorage_core.round.carrying import (
    carry_few,
    carry_holders,
    carry_lists,
    carry_possibilities,
    carry_searches,
)
from moorage_core.round.eligibility import Eligibility, domains_at
from moorage_core.round.heap import Heaps
from moorage_core.round.input_books import InputBooks, InputIndex
from moorage_core.round.job_books import Lines, Rows
from moorage_core.round.mix import MixLearner
from moorage_core.round.node_books import Domains, Mix, Nodes, Shapes
from moorage_core.round.pricing import Pricing
from moorage_core.round.structs import Growth
from moorage_core.round.tree import TreeIndex
from moorage_core.round.trial import (
    ANYWHERE,
    NEVER,
    NONE,
    OLD_CLAIM,
    Holders,
    Plan,
    Search,
    Settings,
    Trial,
    Unit,
    Walk,
)
from moorage_core.state import State
from moorage_core.table import BLOCK_ROWS, Interned, make_resident

# The cost of the largest node's whole amount of a resource, at weight 1.
_COST_UNIT = 1 << 28

_FROM_JOBS = ("line", "member", "group_size", "state", "cause", "gates", "since_us", "leased_us")
_FROM_LINES = (
    "queue",
    "user",
    "shape",
    "gang_size",
    "unit_size",
    "mixed",
    "surplus",
    "topology",
    "time_limit_us",
    "max_running",
    "limit",
    "avoided",
)
_PER_LINE = (
    *("level", "precedence", "evictable", "cooldown_us", "head", "tail", "waiting", "running", "active"),
    *("active_at", "possible", "avoids", "hint", "served_in", "searched_in", "verdict"),
)
_PER_ROW = ("mark", "listed", "ahead", "behind", "node", "devices")
_PER_SHAPE = (
    "seen",
    "floor",
    "listed",
    "noted_in",
    "most",
    "most_together",
    "together_at",
    "window",
    "window_as_of",
    "barren",
    "exhausted",
    "spoken_for",
    "dead_in",
    "looked_in",
)


class Indexes:
    """Valid for one policy, one layout of the nodes, one numbering of the rows and one set of classes."""

    def __init__(
        self, state: State, rules: Rules, budget: int, earlier: "Indexes | None", load: Load
    ) -> None:
        self._state, self._rules = state, rules
        self._version = state.renumberings, state.nodes.layouts
        self._class_priorities = np.unique(state.lines.class_priority)
        self._resources = state.resources.keys.copy(), state.resources.floating
        # With the same rows, and with all that a responsive policy learns from them.
        alike = earlier if earlier and earlier._version[0] == state.renumberings else None
        heir_of = alike if alike and (alike._rules.responsiveness or not rules.responsiveness) else None
        self._eligibility: Eligibility = earlier._eligibility if earlier else Eligibility(state)
        is_changed, is_affected = self._eligibility.follow_nodes()
        width, count = len(state.resources), state.nodes.size
        t = Trial(
            width=width,
            nodes=_nodes(state, rules),
            shapes=Shapes(),
            lines=Lines(levels=max(1, self._class_priorities.size)),
            rows=heir_of.trial.rows if heir_of else _no_rows(),
            domains=Domains.zeros(count, 0),
            holders=Holders.zeros(limits.RESERVATIONS * len(state.nodes.pools) + 1, 0),
            plan=Plan.zeros(budget, 0),
            search=Search.zeros(width + state.nodes.device_used.shape[1], 0),
            settings=_settings(rules),
            inputs=InputBooks(),
            batch=Batch(),
            walk=Walk(number=1, search_pass=1),
            turns=_heaps(0),
            mix=Mix(),
        )
        self.trial: Trial = t
        t.search.update(nodes=_heaps(2 * count + 1), rows=_heaps(0), freed=np.zeros(count + budget, "i4"))
        self._claims = Growth(t.plan, "claim_row", "claim_node", "claim_devices", "claim_status")
        self._claims.grow_to(budget + limits.GANG_SIZE)
        t.domains.ranking, t.plan.budget = _heaps(count + 1), budget
        self._shapes = Growth(
            t.shapes, *_PER_SHAPE, demand=width + room.DEVICE_COLUMNS, shortlist=finding.SHORTLIST
        )
        self._kinds = Growth(
            t.shapes,
            *("ceiling_as_of", "missed", "few_count"),
            few=finding.FEW,
            ceiling=finding.CEILINGS * (width + room.DEVICE_COLUMNS),
            kind_asked_in=2,
        )
        self._lines = Growth(t.lines, *_PER_LINE, blame=3, learned=ordering.LEARNED_PER_LINE)
        self._limits = Growth(t.lines, limit_used=3)
        self._users = Growth(t.lines, user_learned=ordering.LEARNED_PER_USER)
        self._rows: Growth = (
            heir_of._rows if heir_of else Growth(t.rows, *_PER_ROW, reserved=Jobs.RESERVED_ROWS)
        )
        self._scratch = Growth(t.search.rows, "rank", "age", "item", keeps=False, reserved=Jobs.RESERVED_ROWS)
        self._topologies = 0
        self._mix = MixLearner(state, rules.fragmentation, t) if rules.fragmentation else None
        self._queue_version = (-1, -1)
        self._plant_tree(earlier.tree if earlier else None)
        walk.run(t, walk.READ_NODES)
        walk.sort_nodes(t)
        self._inputs = InputIndex(state, t.inputs)
        self._pricing = Pricing(state, t, rules, load)
        self._add_lines()
        self._add_rows(t.rows.followed)
        if alike:
            carry_holders(t, alike.trial)
            carry_few(t, alike.trial, is_affected[: alike._kinds.size])
            if alike._resources == self._resources and alike.trial.nodes.key.size:
                carry_searches(t, alike.trial, is_changed, alike._shapes.size, alike._kinds.size)
                if alike._rules is rules:
                    carry_possibilities(t, alike.trial, is_affected)
        if heir_of:
            carry_lists(t, heir_of.trial)
        else:
            state.changed_rows = []

    def is_valid(self, rules: Rules) -> bool:
        state, known = self._state, self._lines.size
        if rules is not self._rules or self._version != (state.renumberings, state.nodes.layouts):
            return False
        new = state.lines.class_priority[known:].tolist()
        return not new or set(new) <= set(self._class_priorities.tolist())

    def follow(self, now_us: int) -> bool:
        """Hands the kernels what has changed since the last round. False if that is only a part of it."""
        state, t = self._state, self.trial
        t.walk.now_us = now_us
        if self._queue_version != (state.queues.edits, state.queues.size):
            self._plant_tree(self.tree)
        if state.lines.size != self._lines.size:
            self._add_lines()
        if state.jobs.size != t.rows.followed:
            self._add_rows(min(state.jobs.size, t.rows.followed + limits.ROWS_FOLLOWED_PER_ROUND))
        changed, state.changed_rows = state.changed_rows or [], []
        t.rows.changed_count = sum(rows.size for rows in changed)
        if changed:
            t.rows.changed = np.sort(np.concatenate(changed)) if len(changed) > 1 else changed[0]
        if t.rows.count < state.jobs.size:
            t.plan.claims = t.plan.old_claims = 0
            return False
        if state.claims.job.size or t.plan.claims:
            self._load_claims()
        self._pricing.follow(now_us)
        self._inputs.follow()
        return True

    def _plant_tree(self, earlier: TreeIndex | None) -> None:
        state, t = self._state, self.trial
        self._queue_version = state.queues.edits, state.queues.size
        self.tree: TreeIndex = TreeIndex(state, self._rules, earlier)
        self._counted_lines = state.lines.size
        t.tree, t.nodes.model = self.tree.tree, self.tree.node_model
        t.unit = Unit.zeros(max(limits.SPECS_PER_GANG, len(self.tree.columns)), 0)
        t.unit.update(
            need=np.zeros(len(self.tree.columns), "i8"), taken=np.zeros(len(self.tree.columns), "i8")
        )
        self._size_turns()

    def _size_turns(self) -> None:
        t = self.trial
        entries = self._state.lines.size + t.tree.parent.size
        if t.turns.rank.size < entries or t.turns.size.size != t.tree.parent.size:
            t.turns = _heaps(entries * 5 // 4, t.tree.parent.size)

    def _add_lines(self) -> None:
        state, rules, t = self._state, self._rules, self.trial
        if state.shapes.size != self._shapes.size or not self._topologies:
            new = self._shapes.grow_to(state.shapes.size)
            self._kinds.grow_to(len(state.shapes.constraints))
            t.shapes.update(constraint=state.shapes.constraint, allowed=self._eligibility.allowed())
            whole, share = np.divmod(state.shapes.request[new, GPU_COLUMN], MILLI)
            # An unknown resource becomes more devices than any node has.
            whole[state.shapes.unknown[new]] = NEVER
            t.shapes.demand[new] = np.column_stack((state.shapes.request[new], whole, share))
        if len(state.lines.topologies) != self._topologies:
            self._lay_out_domains()
        self._limits.grow_to(len(state.lines.limited_arrays))
        self._users.grow_to(len(state.users))
        new, lines = self._lines.grow_to(state.lines.size), t.lines
        lines.count = state.lines.size
        if vars(lines).get("queue") is not state.lines.stores["queue"]:
            lines.update(**{name: state.lines.stores[name] for name in _FROM_LINES})
        lines.head[new] = lines.tail[new] = NONE
        lines.level[new] = self._class_priorities.searchsorted(state.lines.class_priority[new])
        lines.cooldown_us[new] = np.maximum(state.lines.min_run_us[new], rules.cooldown_us)
        lines.evictable[new] = state.lines.preemptible[new]
        if lines.evictable[new].any():
            for shield in rules.shields:
                lines.evictable[new] &= ~np.asarray(shield(state, new), bool)
        for span, keys in rules.line_orders:
            lines.precedence[new] = lines.precedence[new] * span + (keys(state, new) if keys else 0)
        np.add.at(t.tree.entries, state.lines.queue[self._counted_lines :], 1)
        self._counted_lines = state.lines.size
        self._size_turns()

    def _add_rows(self, count: int) -> None:
        jobs, t = self._state.jobs, self.trial
        self._rows.grow_to(jobs.size)
        start, t.rows.count = t.rows.count // BLOCK_ROWS * BLOCK_ROWS, count
        if count - start >= BLOCK_ROWS:
            # Or one round, whose leases lie all over a deep backlog, would wait for all of this memory.
            for column in (
                jobs.attempt,
                jobs.node,
                jobs.devices,
                jobs.leased_us,
                t.rows.node,
                t.rows.devices,
            ):
                make_resident(column[start:count])
        if vars(t.rows).get("line") is not jobs.stores["line"]:
            t.rows.update(leased_node=jobs.stores["node"], leased_devices=jobs.stores["devices"])
            t.rows.update(**{name: jobs.stores[name] for name in _FROM_JOBS})
        self._scratch.grow_to(jobs.size)
        if self._mix:
            self._mix.follow()

    def _load_claims(self) -> None:
        claims, plan = self._state.claims, self.trial.plan
        count = plan.claims = plan.old_claims = claims.job.size
        self._claims.grow_to(max(self._claims.size, count + plan.budget + limits.GANG_SIZE))
        plan.claim_row[:count] = self._state.jobs.rows_of(claims.job)
        plan.claim_node[:count], plan.claim_devices[:count] = claims.node, claims.devices
        plan.claim_status[:count] = OLD_CLAIM

    def _lay_out_domains(self) -> None:
        topologies, domains = self._state.lines.topologies.keys, self.trial.domains
        self._topologies = len(topologies)
        self.levels: Interned[tuple[str, ...]] = Interned()
        domains.levels = np.zeros((len(topologies), limits.TOPOLOGY_LEVELS + 1), "i4")
        domains.turns = np.array([len(near) + 1 for _, near in topologies], "i4")
        for number, (same, near) in enumerate(topologies):
            required = (same,) if same else ()
            turns = [self.levels.intern((*required, label)) for label in near]
            domains.levels[number, : len(near) + 1] = [
                *turns,
                self.levels.intern(required) if same else ANYWHERE,
            ]
        of_node = [domains_at(self._state.nodes, labels) for labels in self.levels.keys]
        domains.of_node = np.array(of_node, "i4").reshape(len(of_node), self._state.nodes.size)
        count = int(domains.of_node.max(initial=0)) + 1
        domains.update(copies=np.zeros(count, "i8"), free_copies=np.zeros(count, "i8"))


def _no_rows() -> Rows:
    rows = Rows.zeros(0, 0)
    rows.update(
        sleepers_head=np.full(1, NONE, "i4"), sleepers_tail=np.full(1, NONE, "i4"), next_waking_us=NEVER
    )
    return rows


def _heaps(entries: int, heaps: int = 1) -> Heaps:
    made = Heaps.zeros(entries, 0)
    made.update(start=np.zeros(heaps, "i8"), size=np.zeros(heaps, "i8"))
    return made


def _settings(rules: Rules) -> Settings:
    overdue_boost = 0.0
    for span, keys in rules.line_orders:
        overdue_boost = overdue_boost * span + (keys is None)
    return Settings(
        **{action: action in rules.actions for action in ("preempt", "reclaim", "backfill")},
        **{name: getattr(rules, name) for name in ("strict", "reservations", "horizon_us", "fair_share")},
        **{name: getattr(rules, name) for name in ("entitled_first", "overcommit", "sla_us")},
        overdue_boost=overdue_boost,
        responsive=rules.responsiveness is not None,
        responsiveness=np.array(astuple(rules.responsiveness) if rules.responsiveness else (), "f8"),
    )


def _nodes(state: State, rules: Rules) -> Nodes:
    fleet, width = state.nodes, len(state.resources)
    nodes = Nodes.zeros(fleet.size, width + fleet.device_used.shape[1])
    numbers = np.arange(fleet.size, dtype="i4")
    nodes.update(capacity=fleet.capacity, used=fleet.used, device_used=fleet.device_used)
    nodes.update(newer=numbers + np.int32(1), older=numbers - np.int32(1), newest=fleet.size - 1, clock=1)
    nodes.free = np.zeros((fleet.size, width + room.DEVICE_COLUMNS), "i8")
    nodes.head[:] = nodes.tail[:] = NONE

    weights = measured(
        state,
        np.array([rules.resource_weights.get(name, rules.other_weight) for name in state.resources.keys]),
    )
    extra: Column = sum((np.asarray(cost(state), float) for cost in rules.node_costs), np.zeros(fleet.size))
    # Every cost is made positive, so that it can share a word with the node's number.
    extra = extra - extra.min(initial=0) - np.minimum(weights, 0).sum()
    highest = np.abs(weights).sum() + extra.max(initial=0) + room.HIGHEST_LOAD * sum(rules.load_weights)
    unit = min(_COST_UNIT, room.HIGHEST_COST / (1 + highest))
    nodes.update(cost_unit=unit, load_weights=np.zeros(0))
    nodes.unit_cost = unit * weights / fleet.capacity.max(axis=0, initial=1)
    nodes.base_cost[:] = np.ceil(unit * extra)
    nodes.spreads = bool((weights < 0).any())
    return nodes
