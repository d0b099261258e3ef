"""Lays the queue tree, its quotas and the policy's limits out as arrays."""

from collections.abc import Mapping

import numpy as np

from moorage_core.columns import Column
from moorage_core.overview import pool_totals, share_scale
from moorage_core.policy.rules import Rules
from moorage_core.quantities import MODEL_PREFIX
from moorage_core.queues import QUOTAS, amounts_of
from moorage_core.resources import DEFAULT_POOL
from moorage_core.round.job_books import Tree
from moorage_core.round.trial import NONE
from moorage_core.state import State
from moorage_core.table import Interned

# More than the nodes can ever have, so a larger quota is the same as none.
UNLIMITED = 1 << 62


class TreeIndex:
    """Valid for one set of queues, nodes and rules."""

    def __init__(self, state: State, rules: Rules, earlier: "TreeIndex | None") -> None:
        queues = state.queues
        quotas = {
            name: [amounts_of(getattr(queue, quota)) for quota in QUOTAS]
            for name, queue in queues.saved.items()
            if queue.guarantee or queue.deserved or queue.cap
        }
        mentioned = {
            name for three in quotas.values() for quota in three for name in quota
        } | rules.cap.keys()
        models = [model for model in state.nodes.models.keys if f"{MODEL_PREFIX}{model}" in mentioned]
        self.columns = Interned(*state.resources.keys, *(f"{MODEL_PREFIX}{model}" for model in models))
        self.pools = Interned(*state.nodes.pools.keys)
        for queue in queues.saved.values():
            self.pools.intern(queue.pool or DEFAULT_POOL)
        # What each node of the tree is called.
        self.names = [*queues.names.keys, *(f"pool {pool}" for pool in self.pools.keys), "the installation"]
        self.tree = tree = _blank(len(self.names), len(self.columns))
        self._link(state)

        numbers, saved = [queues.names.numbers[name] for name in queues.saved], queues.saved.values()
        tree.weight[numbers] = [queue.weight for queue in saved]
        tree.closed[numbers] = [queue.cordoned for queue in saved]
        tree.tokens[numbers] = tree.burst[numbers] = 1.0
        for number, queue in zip(numbers, saved, strict=True):
            if queue.start_rate or queue.start_burst:
                self._set_rate(number, queue.start_rate, queue.start_burst)
        for name, (guarantee, deserved, cap) in quotas.items():
            number = queues.names.numbers[name]
            self._fill(tree.guarantee[number], guarantee)
            self._fill(tree.promise[number], guarantee | deserved)
            self._fill(tree.stated[number], dict.fromkeys(deserved, 1))
            self._fill(tree.cap[number], cap)
        self._set_rate(-1, rules.start_rate, rules.start_burst)
        self._fill(tree.cap[-1], rules.floating)
        self._fill(
            tree.cap[-1],
            {name: min(most, rules.floating.get(name, most)) for name, most in rules.cap.items()},
        )

        totals = pool_totals(state)
        tree.total[queues.size : queues.size + len(totals), : totals.shape[1]] = totals
        tree.total[:-1] = tree.total[tree.pool[:-1]]
        tree.scale[:] = share_scale(tree.total)
        if rules.hold_guarantees:
            self._hold_guarantees()
        tree.promised[:] = tree.promise.any(axis=1)
        tree.limited[:] = (tree.cap < UNLIMITED).any(axis=1) | (tree.rate > 0)
        for _ in range(tree.depth.max()):
            tree.limited[:-1] |= tree.limited[tree.parent[:-1]]
            tree.closed[:-1] |= tree.closed[tree.parent[:-1]]
        self.has_caps = bool((tree.cap < UNLIMITED).any())

        tree.models = np.array([state.nodes.models.numbers[model] for model in models], "i4")
        column_of_model = np.full(len(state.nodes.models), NONE, "i4")
        column_of_model[tree.models] = range(len(state.resources), len(self.columns))
        self.node_model: Column = column_of_model[state.nodes.gpu_model]
        tree.update(own_used=queues.used, own_past=queues.past, own_gpus=queues.gpus)
        self._carry_tokens(earlier)

    def _link(self, state: State) -> None:
        tree, queues, root = self.tree, state.queues, len(self.names) - 1
        tree.parent[: queues.size], tree.parent[queues.size : root], tree.parent[root] = (
            queues.size,
            root,
            NONE,
        )
        for name, queue in queues.saved.items():
            pool = queues.size + self.pools.numbers[queue.pool or DEFAULT_POOL]
            tree.parent[queues.names.numbers[name]] = (
                queues.names.numbers[queue.parent] if queue.parent else pool
            )
        tree.pool[:], above = np.arange(root + 1), tree.parent.copy()
        while (climbing := above != NONE).any():
            tree.depth[climbing] += 1
            tree.pool[climbing & (above != root)] = above[climbing & (above != root)]
            above[climbing] = tree.parent[above[climbing]]
        tree.upward[:] = (-tree.depth).argsort(kind="stable")
        for child, parent in enumerate(tree.parent[:-1].tolist()):
            tree.next_sibling[child], tree.first_child[parent] = tree.first_child[parent], child
        tree.entries[:] = np.bincount(tree.parent[:-1], minlength=root + 1)
        tree.entries[: queues.size] += np.bincount(state.lines.queue, minlength=queues.size)

    def _fill(self, row: Column, amounts: Mapping[str, int]) -> None:
        for name, amount in amounts.items():
            if name in self.columns.numbers:
                row[self.columns.numbers[name]] = min(amount, UNLIMITED)

    def _set_rate(self, node: int, rate: float, burst: int) -> None:
        self.tree.rate[node] = rate
        self.tree.tokens[node] = self.tree.burst[node] = burst or max(1.0, rate)

    def _carry_tokens(self, earlier: "TreeIndex | None") -> None:
        if earlier:
            before = {
                earlier.names[node]: earlier.tree.tokens[node] for node in earlier.tree.rate.nonzero()[0]
            }
            for node in self.tree.rate.nonzero()[0]:
                self.tree.tokens[node] = before.get(self.names[node], self.tree.tokens[node])
            self.tree.refilled_us = earlier.tree.refilled_us

    def _hold_guarantees(self) -> None:
        """Lowers each cap to what its parent may have, less what its siblings are guaranteed."""
        tree = self.tree
        guaranteed = np.zeros(tree.cap.shape)
        np.add.at(guaranteed, tree.parent[:-1], tree.guarantee[:-1])
        for node in tree.upward[::-1][tree.depth[tree.upward[::-1]] > 1].tolist():
            parent = tree.parent[node]
            siblings = guaranteed[parent] - tree.guarantee[node]
            room = np.maximum(np.minimum(tree.cap[parent], tree.total[node]) - siblings, tree.guarantee[node])
            held = (siblings > 0) & (tree.total[node] > 0)
            tree.cap[node, held] = np.minimum(tree.cap[node], room.astype(np.int64))[held]


def _blank(size: int, columns: int) -> Tree:
    tree = Tree.zeros(size, columns)
    tree.first_child[:], tree.cap[:], tree.weight[:] = NONE, UNLIMITED, 1.0
    return tree
