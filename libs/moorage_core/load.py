"""Measured load of nodes and jobs. Samples are not logged, so a new leader starts with none."""

from typing import NamedTuple

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column
from moorage_core.jobs import holds_node
from moorage_core.quantities import CPU, GPU, MEMORY
from moorage_core.resources import BUILT_IN
from moorage_core.state import State
from moorage_core.table import add_rows

# The columns of every array of load, and the first columns of every matrix of amounts.
SAMPLED = (CPU, MEMORY, GPU)
WIDTH = len(SAMPLED)
assert BUILT_IN[:WIDTH] == SAMPLED

_HALF_LIFE_US = limits.LOAD_HALF_LIFE_SECONDS * 1e6
_EXPIRY_US = limits.LOAD_EXPIRY_SECONDS * 1e6
# By then less than 1% of a job's use is missing from the average.
_NEW_FOR_US = 7 * _HALF_LIFE_US
_PRUNE_EVERY_US = 2_000_000
# A node is hot when this much of its CPUs or memory is in use, and so much of that was booked by nobody.
HOT_FRACTION, _UNBOOKED_FRACTION = 0.9, 0.1
# A job's GPUs are idle while they are busy for less than this part of the time.
_IDLE_FRACTION = 0.05


class Samples(NamedTuple):
    """NaN where a resource was not measured."""

    node: Column
    node_use: Column  # [entry, resource], as fractions of the node
    job: Column = np.zeros(0, np.int64)
    attempt: Column = np.zeros(0, np.int64)
    job_use: Column = np.zeros((0, WIDTH))  # [entry, resource], in the units of Node.capacity


_AVERAGES = [("mean", "f8", WIDTH), ("sampled_us", "i8", WIDTH)]
_NODE = np.dtype([*_AVERAGES, ("latest", "f8", WIDTH)])
_JOB = np.dtype([*_AVERAGES, ("attempt", "u4"), ("node", "i4"), ("gpu_busy_us", "i8")])


class Load:
    def __init__(self, state: State) -> None:
        self._state = state
        self._nodes: Column = np.zeros(0, _NODE)
        # The running jobs that have samples, ascending, and what is known of each.
        self._numbers: Column = np.zeros(0, np.int64)
        self._jobs: Column = np.zeros(0, _JOB)
        self._pruned_us, self._pruned_at = 0, -1
        # Counts the batches taken.
        self.version = 0

    def take(self, samples: Samples, now_us: int) -> None:
        """Leaves out nodes that it does not know, and attempts that hold no node."""
        self.version += 1
        if now_us - self._pruned_us >= _PRUNE_EVERY_US:
            self._pruned_us = now_us
            self._prune()
        nodes = self._node_records()
        known = samples.node < nodes.size
        numbers, use = samples.node[known], samples.node_use[known]
        _smooth(nodes, numbers, use, now_us)
        nodes["latest"][numbers] = np.where(np.isnan(use), nodes["latest"][numbers], use)
        if samples.job.size:
            self._take_jobs(samples, now_us)

    def of_nodes(self, now_us: int) -> Column:
        """[node, resource]: the smoothed fraction in use. NaN without a recent sample."""
        self._prune()
        return _current(self._node_records(), now_us)

    def of_jobs(self, rows: Column, now_us: int) -> Column:
        """[row, resource]: smoothed use, in the units of their requests. NaN without a recent sample."""
        return _current(self._job_records(rows), now_us)

    def expected(self, now_us: int) -> Column:
        """[node, resource]: the fraction that will be in use once the work just placed shows.

        A job counts with its request, less and less as the average takes it in. Without a recent sample,
        that is all that is known, so the result is the fraction booked.
        """
        state, jobs, measured = self._state, self._state.jobs, self.of_nodes(now_us)
        rows = np.flatnonzero(jobs.leased_us > now_us - _NEW_FOR_US - _EXPIRY_US)
        rows = rows[holds_node(jobs.state[rows])]
        nodes = jobs.node[rows]
        seen_for_us = np.maximum(self._nodes["sampled_us"][nodes] - jobs.leased_us[rows, None], 0)
        unseen = np.zeros(measured.shape)
        add_rows(unseen, nodes, state.requests_of(rows)[:, :WIDTH] * np.exp2(-seen_for_us / _HALF_LIFE_US))
        scale = self.fraction_per_unit()
        return np.where(np.isnan(measured), state.nodes.used[:, :WIDTH] * scale, measured + unseen * scale)

    def hot(self, now_us: int) -> Column:
        """bool[node]: its CPUs or memory are nearly used up, and not only by what was booked.

        A node whose jobs use just what they asked for is full, and moving them would gain nothing.
        """
        state, jobs = self._state, self._state.jobs
        used = np.minimum(self.of_nodes(now_us), self._nodes["latest"])
        used[:, SAMPLED.index(GPU)] = 0
        crowded: Column = used >= HOT_FRACTION
        if crowded.any():
            rows = jobs.placed_rows()
            rows = rows[crowded[jobs.node[rows]].any(axis=1)]
            within = np.zeros(used.shape)
            add_rows(
                within,
                jobs.node[rows],
                np.fmin(self.of_jobs(rows, now_us), state.requests_of(rows)[:, :WIDTH]),
            )
            crowded &= used - within * self.fraction_per_unit() >= _UNBOOKED_FRACTION
        hot: Column = crowded.any(axis=1) & state.nodes.usable
        return hot

    def gpus_idle_us(self, rows: Column, now_us: int) -> Column:
        """For how long each one's GPUs have been seen idle. -1 if they are busy, unmeasured or none."""
        records, gpu = self._job_records(rows), SAMPLED.index(GPU)
        idle_us = records["sampled_us"][:, gpu] - records["gpu_busy_us"]
        is_idle = (idle_us > 0) & ~np.isnan(_current(records, now_us)[:, gpu])
        return np.where(is_idle & (self._state.requests_of(rows)[:, gpu] > 0), idle_us, -1)

    def sampled_rows(self) -> Column:
        """Of the running jobs that have had a sample."""
        self._prune()
        return self._state.jobs.rows_of(self._numbers)

    def fraction_per_unit(self) -> Column:
        """[node, resource]; 0 where the node has none."""
        capacity = self._state.nodes.capacity[:, :WIDTH]
        scale: Column = np.divide(1.0, capacity, out=np.zeros(capacity.shape), where=capacity > 0)
        return scale

    def _node_records(self) -> Column:
        if missing := self._state.nodes.size - self._nodes.size:
            self._nodes = np.append(self._nodes, np.zeros(missing, _NODE))
        return self._nodes

    def _job_records(self, rows: Column) -> Column:
        """Blank for those whose present attempt has had no sample."""
        jobs, records = self._state.jobs, np.zeros(rows.size, _JOB)
        if self._numbers.size:
            places = self._numbers.searchsorted(jobs.number[rows]).clip(max=self._numbers.size - 1)
            found = (self._numbers[places] == jobs.number[rows]) & holds_node(jobs.state[rows])
            found &= self._jobs["attempt"][places] == jobs.attempt[rows]
            records[found] = self._jobs.take(places[found])
        return records

    def _take_jobs(self, samples: Samples, now_us: int) -> None:
        state, jobs, gpu = self._state, self._state.jobs, SAMPLED.index(GPU)
        entries, rows = jobs.find(samples.job)
        live = holds_node(jobs.state[rows]) & (jobs.attempt[rows] == samples.attempt[entries])
        rows, first = np.unique(rows[live], return_index=True)
        use, numbers = samples.job_use[entries[live][first]], jobs.number[rows]
        records = self._job_records(rows)
        records["attempt"], records["node"] = jobs.attempt[rows], jobs.node[rows]
        # Nothing is known of the time before its first sample.
        unseen = np.isnan(_current(records, now_us)[:, gpu])
        busy = use[:, gpu] >= _IDLE_FRACTION * state.requests_of(rows)[:, gpu]
        records["gpu_busy_us"][busy | unseen] = now_us
        _smooth(records, slice(None), use, now_us)

        places = self._numbers.searchsorted(numbers)
        if (new := self._numbers.searchsorted(numbers, "right") == places).any():
            self._numbers = np.insert(self._numbers, places[new], numbers[new])
            self._jobs = np.insert(self._jobs.view(f"V{_JOB.itemsize}"), places[new], b"").view(_JOB)
            places = self._numbers.searchsorted(numbers)
        self._jobs[places] = records

    def _prune(self) -> None:
        """Drops the attempts that have ended, and takes what they used off their nodes' averages."""
        if self._pruned_at == self._state.stirrings:
            return
        self._pruned_at, jobs = self._state.stirrings, self._state.jobs
        present, rows = jobs.find(self._numbers)
        kept = np.zeros(self._numbers.size, bool)
        kept[present] = holds_node(jobs.state[rows]) & (jobs.attempt[rows] == self._jobs["attempt"][present])
        if kept.all():
            return
        gone, nodes = self._jobs.compress(~kept), self._node_records()
        freed = np.zeros((nodes.size, WIDTH))
        add_rows(freed, gone["node"], np.ascontiguousarray(gone["mean"]))
        nodes["mean"] = np.maximum(nodes["mean"] - freed * self.fraction_per_unit(), 0)
        self._numbers, self._jobs = self._numbers[kept], self._jobs.compress(kept)


def _smooth(records: Column, places: Column | slice, use: Column, now_us: int) -> None:
    """By the time since the last sample, so that the rate of sampling does not matter."""
    mean, sampled_us, given = records["mean"][places], records["sampled_us"][places], ~np.isnan(use)
    age_us = np.maximum(now_us - sampled_us, 0)
    kept = np.where(age_us > _EXPIRY_US, 0, np.exp2(-np.minimum(age_us, _EXPIRY_US) / _HALF_LIFE_US))
    records["mean"][places] = np.where(given, use + kept * (mean - use), mean)
    records["sampled_us"][places] = np.where(given, now_us, sampled_us)


def _current(records: Column, now_us: int) -> Column:
    return np.where(now_us - records["sampled_us"] <= _EXPIRY_US, records["mean"], np.nan)
