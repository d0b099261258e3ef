"""Counts and times the moves of jobs, while applying the log to a replica of the scheduler's state."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from prometheus_client.core import CounterMetricFamily, Metric

from moorage_core import columns
from moorage_core.apply import apply, apply_event, begin_commit, end_commit
from moorage_core.columns import Column
from moorage_core.lifecycle import FINAL_STATES, MOVED, STATE_NAMES, state_without_start
from moorage_core.state import State
from moorage_metrics.histogram import JOB_SECONDS, Histogram
from moorage_metrics.labels import Labels
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

# Jobs are tallied by the state that they enter. New jobs get a slot apart from requeued ones.
_SUBMITTED = model.JOB_STATE_UNSPECIFIED
_PREEMPTIONS = max(STATE_NAMES) + 1
_REOPENED = _PREEMPTIONS + 1
_OUT_OF_MEMORY = _REOPENED + 1
# With a slot for each of MOVED, in that order.
_MOVES, _MOVE_REASONS = _OUT_OF_MEMORY + 1, ("room", "drain", "hot")
_SLOTS = _MOVES + len(MOVED)

_COUNTERS = (
    (_SUBMITTED, "moorage_jobs_submitted_total", "Jobs admitted."),
    (model.LEASED, "moorage_jobs_leased_total", "Attempts placed on a node."),
    (model.QUEUED, "moorage_jobs_requeued_total", "Attempts after which the job was queued again."),
    (_PREEMPTIONS, "moorage_preemptions_total", "Attempts ordered to make room, by their own queue."),
    (_REOPENED, "moorage_jobs_reopened_total", "Jobs that had ended, and were queued again."),
    (_OUT_OF_MEMORY, "moorage_out_of_memory_total", "Attempts that ran out of memory."),
)


class JobFlow:
    def __init__(self, state: State, counted_after: int, labels: Labels) -> None:
        """Commits up to the position `counted_after` are history: they are applied, but not counted."""
        self.state = state
        self._counted_after, self._labels = counted_after, labels
        # By label, because a reloaded state numbers its queues afresh.
        self._totals: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._queue_wait = Histogram(
            "moorage_job_queue_wait_seconds", "From entering the queue to being leased.", JOB_SECONDS
        )
        self._start_delay = Histogram(
            "moorage_job_start_delay_seconds", "From being leased to starting.", JOB_SECONDS
        )
        self._run_time = Histogram(
            "moorage_job_run_seconds", "From an attempt's start to its end.", JOB_SECONDS
        )
        # Gathered per event and summed per batch, so that a stream of tiny commits stays cheap.
        self._cells: list[Column] = []
        self._microseconds: defaultdict[Histogram, list[Column]] = defaultdict(list)

    def follow(self, commits: Iterable[log.Commit]) -> None:
        for commit in commits:
            if self.state.position < self._counted_after:
                apply(self.state, commit)
                continue
            begin_commit(self.state, commit)
            for event in commit.events[:]:
                self._observe(event)
            end_commit(self.state, commit)
        self._sum_up()

    def collect(self, labels: Sequence[str]) -> Iterator[Metric]:
        totals = {queue: self._totals[queue] for queue in labels}
        self._totals = defaultdict(Counter, totals)  # Without those of deleted queues.
        for slot, name, documentation in _COUNTERS:
            counter = CounterMetricFamily(name, documentation, labels=["queue"])
            for queue, total in totals.items():
                counter.add_metric([queue], total[slot])
            yield counter
        ended = CounterMetricFamily(
            "moorage_jobs_ended_total", "Jobs that reached a final state.", labels=["queue", "state"]
        )
        for queue, total in totals.items():
            for state in FINAL_STATES:
                ended.add_metric([queue, STATE_NAMES[state]], total[state])
        yield ended
        moves = CounterMetricFamily(
            "moorage_moves_total", "Attempts ordered to move.", labels=["queue", "reason"]
        )
        for queue, total in totals.items():
            for slot, reason in enumerate(_MOVE_REASONS, _MOVES):
                moves.add_metric([queue, reason], total[slot])
        yield moves
        yield from (timing.family() for timing in (self._queue_wait, self._start_delay, self._run_time))

    def _observe(self, event: log.Event) -> None:
        """Applies the event, after reading when its jobs entered the states that they now leave."""
        jobs = self.state.jobs
        known = jobs.size
        match event.WhichOneof("fact"):
            case "leased":
                rows = jobs.rows_of(columns.unpack(event.leased.job, columns.I8))
                self._microseconds[self._queue_wait].append(self.state.time_us - jobs.since_us[rows])
                self._tally(rows, model.LEASED)
            case "started":
                started = columns.Started.of(event.started)
                leased_us = jobs.since_us[jobs.rows_of(started.job)]
                self._microseconds[self._start_delay].append(started.time_us - leased_us)
            case "stopping" if event.stopping.cause == model.CAUSE_PREEMPTED:
                self._tally(jobs.rows_of(columns.attempts_of(event.stopping)[0]), _PREEMPTIONS)
            case "stopping" if event.stopping.cause in MOVED:
                self._tally(
                    jobs.rows_of(columns.attempts_of(event.stopping)[0]),
                    _MOVES + MOVED.index(event.stopping.cause),
                )
            case "ended":
                ended = columns.Ended.of(event.ended)
                rows = jobs.rows_of(ended.job)
                had_started = jobs.state[rows] == model.RUNNING
                self._microseconds[self._run_time].append((ended.time_us - jobs.since_us[rows])[had_started])
                self._tally(rows, ended.state)
                if model.CAUSE_OUT_OF_MEMORY in event.ended.cause:
                    self._tally(rows[ended.cause == model.CAUSE_OUT_OF_MEMORY], _OUT_OF_MEMORY)
            case "cancelled":
                rows = jobs.rows_of(columns.jobs_in(event.cancelled))
                self._tally(rows, state_without_start(event.cancelled.cause))
            case "reopened":
                self._tally(jobs.rows_of(columns.jobs_in(event.reopened)), _REOPENED)
        apply_event(self.state, event)
        if event.HasField("submitted"):
            self._tally(slice(known, None), _SUBMITTED)

    def _tally(self, rows: Column | slice, slots: Column | int) -> None:
        self._cells.append(self.state.queue_of(rows) * _SLOTS + slots)

    def _sum_up(self) -> None:
        for histogram, samples in self._microseconds.items():
            histogram.observe(np.concatenate(samples) / 1e6)
        self._microseconds.clear()
        if self._cells:
            counts = np.bincount(np.concatenate(self._cells))
            self._cells.clear()
            for cell in counts.nonzero()[0].tolist():
                queue, slot = divmod(cell, _SLOTS)
                self._totals[self._labels.of(self.state.queues.names.keys[queue])][slot] += int(counts[cell])
