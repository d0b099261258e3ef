"""Reviews the nodes that fail their jobs, and bounds how many of a pool are out at once."""

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column
from moorage_core.decide.cordons import named_nodes
from moorage_core.decide.evidence import NEVER, Evidence
from moorage_core.decide.verdicts import SUSPICIOUS, Hearing
from moorage_core.draft import SCHEDULER, Draft
from moorage_core.errors import InvalidInput
from moorage_core.policy.rules import SECOND_US, Quarantine
from moorage_core.state import State
from moorage_wire import api_pb2 as api
from moorage_wire import health_pb2 as health
from moorage_wire import log_pb2 as log
from moorage_wire.model_pb2 import CORDON_CLOSED

_OUT = (health.HEALTH_QUARANTINED, health.HEALTH_PROBING)
# A review looks at the whole job DB, so only what cannot wait gets one sooner.
_EVERY_US = SECOND_US
# A review that sorts through more rows than this is followed by a rest of a microsecond for each further one.
_FREE_EFFORT = 100_000
_HEARINGS_PER_REVIEW = 200
# So many nodes of any pool may fail the same jobs before the jobs are blamed.
_FEW = 3


class Reviews:
    """None of this is logged. A new leader reviews every case at once."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._reviewed_us, self._rested_us, self._next_us = 0, 0, NEVER
        self._failures = self._stirrings = -1
        # Whether failures wait for a review, and whether the next round must wait for it too.
        self._is_wanted = self._is_urgent = False
        # The kin whose failures came to nothing in the last review.
        self._idle_kin: Column = np.zeros(0, "u8")
        self._heard_us: dict[int, int] = {}

    def due_us(self) -> int:
        state, reliability = self._state, self._state.reliability
        if self._failures != reliability.failures:
            self._failures, accused = reliability.failures, self._accused()
            self._is_wanted = bool(accused.size)
            self._is_urgent = not np.isin(reliability.records.latest_kin(accused), self._idle_kin).all()
        if self._is_urgent:
            return self._rested_us
        if self._is_wanted or (reliability.cases and self._stirrings != state.stirrings):
            return max(self._rested_us, self._reviewed_us + _EVERY_US)
        return self._next_us

    def review(self, draft: Draft, settings: Quarantine) -> None:
        state, cases, now_us = self._state, self._state.reliability.cases, self._state.time_us
        draft.actor, draft.traceparent = SCHEDULER, ""
        accused, changes = self._accused(), state.reliability.changes
        latest_kin = state.reliability.records.latest_kin(accused)
        if not settings.enabled:
            _clear(draft, [*cases, *accused.tolist()], "the policy has turned quarantine off")
        _clear(draft, [node for node in cases if not state.nodes.offered[node]], "it is no longer offered")
        pools = _Pools(state, settings)
        pools.give_back(draft)
        _clear(draft, pools.hit_alike(self._accused()).tolist(), "its jobs fail on many nodes")

        fresh = set(self._accused().tolist())
        nodes = sorted(
            {*cases, *fresh}, key=lambda node: (node not in fresh, self._heard_us.get(node, 0), node)
        )
        evidence, next_us, cleared = Evidence(state, np.array(nodes, np.int64)), NEVER, []
        for node in nodes[:_HEARINGS_PER_REVIEW]:
            hearing = Hearing(state, settings, evidence, node)
            if (verdict := hearing.verdict(pools.can_spare(node))) and not verdict.reason:
                cleared.append(node)
            elif verdict:
                pools.count(node, verdict.case)
                draft.emit(log.Event(health_changed=verdict))
            next_us, self._heard_us[node] = min(next_us, hearing.next_us), now_us
        _clear(draft, cleared, "")

        self._heard_us = {node: self._heard_us.get(node, 0) for node in cases}
        has_changed = changes != state.reliability.changes
        is_unfinished = has_changed or len(nodes) > _HEARINGS_PER_REVIEW
        self._rested_us = now_us + max(0, evidence.effort - _FREE_EFFORT)
        self._next_us = max(now_us + _EVERY_US, self._rested_us, 0 if is_unfinished and cases else next_us)
        self._idle_kin = latest_kin[:0] if has_changed else np.unique(latest_kin)
        self._reviewed_us, self._stirrings = now_us, state.stirrings
        self._is_wanted, self._is_urgent = len(nodes) > _HEARINGS_PER_REVIEW, False

    def _accused(self) -> Column:
        """The nodes with failures that call for a verdict."""
        reliability, nodes = self._state.reliability, self._state.nodes
        records = reliability.records
        is_suspicious = (records.surprise >= SUSPICIOUS) | (records.streak >= limits.FAILURES_FOR_QUARANTINE)
        is_suspicious[list(reliability.cases)] = True
        return np.flatnonzero(is_suspicious & (records.streak > records.judged) & nodes.open)


class _Pools:
    def __init__(self, state: State, settings: Quarantine) -> None:
        nodes, self._state = state.nodes, state
        serving = nodes.open | (nodes.usable & nodes.quarantined)
        self._out = {
            node for node, case in state.reliability.cases.items() if case.health in _OUT and serving[node]
        }
        self._size = np.bincount(nodes.pool[serving], minlength=len(nodes.pools))
        self._spare = np.zeros(self._size.size, np.int64)
        if settings.share:
            self._spare = np.minimum(
                np.maximum(1, settings.share * self._size + 1e-9), self._size - 1
            ).astype(int)
        self._left = self._spare - np.bincount(nodes.pool[list(self._out)], minlength=self._size.size)

    def can_spare(self, node: int) -> bool:
        return bool(self._left[self._state.nodes.pool[node]] > 0)

    def count(self, node: int, case: health.Case) -> None:
        if case.health == health.HEALTH_QUARANTINED and node not in self._out:
            self._out.add(node)
            self._left[self._state.nodes.pool[node]] -= 1
        elif case.health not in _OUT and node in self._out:
            self._out.remove(node)
            self._left[self._state.nodes.pool[node]] += 1

    def give_back(self, draft: Draft) -> None:
        """What a pool that has shrunk can no longer spare."""
        for node in sorted(self._out, reverse=True):
            if self._left[self._state.nodes.pool[node]] < 0:
                self.count(node, health.Case())
                _clear(draft, [node], "its pool can no longer spare it")

    def hit_alike(self, accused: Column) -> Column:
        """The suspects that are too many, or too much of their pool, to be at fault for the same jobs."""
        reliability = self._state.reliability
        suspects = [node for node, case in reliability.cases.items() if case.health not in _OUT]
        nodes = np.setdiff1d(np.union1d(accused, np.array(suspects, np.int64)), list(self._out)).astype(
            np.int64
        )
        pool = self._state.nodes.pool[nodes]
        kin = np.unique(reliability.records.latest_kin(nodes), return_inverse=True)[1]
        _, group, count = np.unique(kin * self._size.size + pool, return_inverse=True, return_counts=True)
        most = np.minimum(np.maximum(_FEW, self._spare), self._size // 2)
        many: Column = nodes[count[group] > most[pool]]
        return many


def release(draft: Draft, request: health.ReleaseNodesRequest) -> health.ReleaseNodesResponse:
    if not request.nodes:
        raise InvalidInput("nodes: name at least one.")
    state = draft.state
    named = named_nodes(
        state, api.CordonRequest(executor=request.executor, nodes=request.nodes, cordon=CORDON_CLOSED)
    )
    nodes = [node for own in named.values() for node in own]
    released = [state.nodes.described[node].name for node in nodes if node in state.reliability.cases]
    _clear(draft, nodes, "released by request")
    return health.ReleaseNodesResponse(released=released)


def _clear(draft: Draft, nodes: list[int], reason: str) -> None:
    """Of a node that was sound, people need no word."""
    cases = draft.state.reliability.cases
    known = sorted({node for node in nodes if node in cases})
    for own, words in ((sorted(set(nodes) - set(known)), ""), (known, reason)):
        if own:
            draft.emit(log.Event(health_changed=health.HealthChanged(nodes=own, reason=words, cleared=True)))
