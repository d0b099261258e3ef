"""The failure estimator: how likely each node, queue and submitter is to fail a job.

A job succeeds if both its node and its submitter do their part, so a failure is shared out by Bayes' rule
and falls mostly on the side that already looks worse. This is part of the state: only `apply` changes it.
"""

import hashlib
from typing import ClassVar

import numpy as np

from moorage_core.columns import U4, Column, pack, unpack
from moorage_core.table import Interned, Table
from moorage_wire import health_pb2 as health
from moorage_wire import model_pb2 as model

# The chance of a failure that each starts with, and never falls below. Jobs are broken more often than nodes.
NODE_RISK, SUBMITTER_RISK = 0.01, 0.05
# What the newest outcome counts for.
_STEP = 0.1
# How many of a node's latest failures are remembered by kind.
REMEMBERED = 8
_STREAK_LASTS_US = 86_400 * 1_000_000

# By cause: whether a node could be at fault. Time limits and memory are the job's own choice.
_BLAMEABLE = np.isin(
    np.arange(256),
    (
        model.CAUSE_EXITED,
        model.CAUSE_SIGNALLED,
        model.CAUSE_START_FAILED,
        model.CAUSE_EXIT_UNKNOWN,
        model.CAUSE_RETURNED,
    ),
)


def is_blameable(cause: Column, exit_code: Column) -> Column:
    blameable: Column = _BLAMEABLE[cause] & ((cause != model.CAUSE_EXITED) | (exit_code != 0))
    return blameable


def kin_of(queue: str, user: str, shape: bytes) -> int:
    """Jobs of one kin are alike enough for the fate of one to tell about the others. Never 0."""
    digest = hashlib.blake2b(f"{queue}\0{user}\0".encode() + shape, digest_size=8).digest()
    return int.from_bytes(digest, "little") | 1


class Records(Table):
    """By node. A streak is its failures since a job that started there last succeeded."""

    COLUMNS: ClassVar = {
        "excess": "<f8",
        "streak": "<i8",
        "surprise": "<f8",
        "first_us": "<i8",
        "latest_us": "<i8",
        "longest_us": "<i8",
        "judged": "<i8",
        "suspected_us": "<i8",
        "confirmations": "<i8",
    }
    MATRICES: ClassVar = {"kin": ("<u8", REMEMBERED)}
    # Its risk, less NODE_RISK.
    excess: Column
    streak: Column
    # Minus the logarithm of the chance that the submitters alone caused the whole streak.
    surprise: Column
    # Of the streak: the earliest lease, the latest end, and the longest attempt.
    first_us: Column
    latest_us: Column
    longest_us: Column
    # The streak's length when its case last changed, and when it was first suspected or last confirmed.
    judged: Column
    suspected_us: Column
    confirmations: Column
    # Failure number n of the streak, from 0, is in column n % REMEMBERED.
    kin: Column

    def end_streaks(self, nodes: Column) -> None:
        for name in self.stores.keys() - {"excess"}:
            getattr(self, name)[nodes] = 0

    def latest_kin(self, nodes: Column | int) -> Column:
        kin: Column = self.kin[nodes, (self.streak[nodes] - 1) % REMEMBERED]
        return kin


class Submitters(Table):
    """One row for each user in each queue, and one for each queue as a whole."""

    COLUMNS: ClassVar = {"excess": "f8", "whole": "i4"}
    excess: Column
    whole: Column

    def __init__(self) -> None:
        super().__init__()
        self.names: Interned[tuple[str, str]] = Interned()

    def number(self, queue: str, user: str) -> int:
        if (number := self.names.intern((queue, user))) == self.size:
            self.extend(1)
            whole = self.number(queue, "") if user else number
            self.whole[number] = whole
        return number


class Reliability:
    def __init__(self) -> None:
        self.records, self.submitters = Records(), Submitters()
        # The nodes that are not sound.
        self.cases: dict[int, health.Case] = {}
        # Until a job fails, successes teach nothing.
        self.has_failures = False
        # So that the leader and the round see when there is news.
        self.failures = self.changes = 0

    def node_success(self) -> Column:
        success: Column = 1 - NODE_RISK - self.records.excess
        return success

    def queue_success(self, queue: str) -> float:
        number = self.submitters.names.numbers.get((queue, ""))
        return 1 - SUBMITTER_RISK - (0.0 if number is None else float(self.submitters.excess[number]))

    def succeed(self, node: Column, submitter: Column, leased_us: Column) -> None:
        records, submitters = self.records, self.submitters
        if np.count_nonzero(submitters.excess.take(submitter)) or np.count_nonzero(
            submitters.excess.take(submitters.whole.take(submitter))
        ):
            both = np.concatenate((submitter, submitters.whole[submitter]))
            _learn(submitters.excess, SUBMITTER_RISK, both, np.zeros(both.size))
        if np.count_nonzero(records.excess.take(node)):
            _learn(records.excess, NODE_RISK, node, np.zeros(node.size))
        if np.count_nonzero(streaks := records.streak.take(node)):
            # One that started before the trouble did tells nothing of it.
            records.end_streaks(node[(streaks > 0) & (leased_us >= records.first_us[node])])

    def fail(self, node: Column, submitter: Column, kin: Column, leased_us: Column, now_us: int) -> None:
        """`node` ascends."""
        records, submitters = self.records, self.submitters
        self.has_failures, self.failures = True, self.failures + 1
        node_risk, before = NODE_RISK + records.excess[node], SUBMITTER_RISK + submitters.excess[submitter]
        both = np.concatenate((submitter, submitters.whole[submitter]))
        _learn(submitters.excess, SUBMITTER_RISK, both, np.tile(_blame(before, node_risk), 2))
        # With what was just learned, so that a batch that fails everywhere counts against no node.
        after = SUBMITTER_RISK + submitters.excess[submitter]
        _learn(records.excess, NODE_RISK, node, _blame(node_risk, after))

        stale = (records.streak[node] > 0) & (now_us - records.latest_us[node] > _STREAK_LASTS_US)
        if stale.any():
            records.end_streaks(node[stale])
        records.first_us[node[records.streak[node] == 0]] = now_us
        place = records.streak[node] + np.arange(node.size) - node.searchsorted(node)
        records.kin[node, place % REMEMBERED], records.latest_us[node] = kin, now_us
        np.add.at(records.streak, node, 1)
        np.add.at(records.surprise, node, -np.log((before + after) / 2))
        np.minimum.at(records.first_us, node, leased_us)
        np.maximum.at(records.longest_us, node, now_us - leased_us)

    def change(self, event: health.HealthChanged) -> None:
        records, nodes, case = self.records, np.array(event.nodes[:], np.int64), event.case
        for node in event.nodes:
            was = self.cases.pop(node, None)
            if case.health:
                self.cases[node] = health.Case.FromString(case.SerializeToString())
            self.changes += bool(was or case.health)
        if event.confirmed or case.health == health.HEALTH_QUARANTINED:
            # The whole streak is now known to be the node's. Laplace's rule gives the risk.
            risk = 1 - 1 / (records.streak[nodes] + 2)
            records.excess[nodes] = np.maximum(records.excess[nodes], risk - NODE_RISK)
        records.confirmations[nodes] += event.confirmed
        records.judged[nodes] = records.streak[nodes]
        if case.health == health.HEALTH_SUSPECT:
            records.suspected_us[nodes[(records.suspected_us[nodes] == 0) | event.confirmed]] = case.since_us
        if event.cleared:
            records.end_streaks(nodes)
            if not case.health:
                records.excess[nodes] = 0

    def message(self) -> health.Reliability:
        records = self.records
        nodes = np.flatnonzero((records.excess > 0) | (records.streak > 0))
        saved = health.Reliability(
            node=pack(nodes, U4),
            records={name: getattr(records, name)[nodes].tobytes() for name in records.stores},
            cases=self.cases,
        )
        for (queue, user), excess in sorted(
            zip(self.submitters.names.keys, self.submitters.excess.tolist(), strict=True)
        ):
            if excess:
                saved.submitters.add(queue=queue, user=user, excess=excess)
        return saved

    def restore(self, saved: health.Reliability) -> None:
        """Once the nodes are known."""
        nodes = unpack(saved.node, U4)
        for name, data in saved.records.items():
            column = getattr(self.records, name)
            column[nodes] = unpack(data, column.dtype).reshape(nodes.size, *column.shape[1:])
        for one in saved.submitters:
            number = self.submitters.number(one.queue, one.user)
            self.submitters.excess[number] = one.excess
        self.cases = {
            node: health.Case.FromString(saved.cases[node].SerializeToString()) for node in saved.cases
        }
        self.has_failures = bool(nodes.size or saved.submitters)


def _blame(own_risk: Column, other_risk: Column) -> Column:
    """The chance that this side failed, given that the job did."""
    blame: Column = own_risk / (own_risk + other_risk - own_risk * other_risk)
    return blame


def _learn(excess: Column, floor: float, rows: Column, blame: Column) -> None:
    """Moves each row's risk towards the mean of its blames, by one step for each of them."""
    rows, index, count = np.unique(rows, return_inverse=True, return_counts=True)
    target = np.bincount(index, blame) / count - floor
    excess[rows] = np.maximum(0, target + (excess[rows] - target) * (1 - _STEP) ** count)
