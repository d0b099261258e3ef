"""What only the leading scheduler knows, and tells in its pulses."""

import time
from collections import defaultdict
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from moorage_metrics.histogram import STEP_SECONDS, Histogram
from moorage_wire import commands_pb2 as commands


class LeaderWatch:
    def __init__(self) -> None:
        self._pulse = commands.Pulse()
        self._heard = time.monotonic()
        # By queue.
        self.deserved: dict[str, float] = {}
        self._action_seconds: defaultdict[str, float] = defaultdict(float)
        self._rounds = Histogram("moorage_round_seconds", "Duration of scheduling rounds.", STEP_SECONDS)
        self._steps = Histogram(
            "moorage_step_seconds", "How long commands and their round held up the loop.", STEP_SECONDS
        )
        self._commits = Histogram(
            "moorage_commit_seconds", "Duration of synced commits to the log.", STEP_SECONDS
        )

    def hear(self, pulse: commands.Pulse) -> None:
        # A deposed leader may speak once more before it learns of its fate.
        if pulse.epoch >= self._pulse.epoch:
            self._pulse, self._heard = pulse, time.monotonic()
            if pulse.HasField("deserved"):
                self.deserved = dict(pulse.deserved.by_queue)
            self._rounds.observe(pulse.round_seconds)
            self._steps.observe(pulse.step_seconds)
            self._commits.observe(pulse.commit_seconds)
            for action, seconds in pulse.action_seconds.items():
                self._action_seconds[action] += seconds

    def collect(self) -> Iterator[Metric]:
        yield self._rounds.family()
        yield self._steps.family()
        yield self._commits.family()
        actions = CounterMetricFamily(
            "moorage_action_seconds_total", "Time that rounds spent in each action.", labels=["action"]
        )
        for action, seconds in sorted(self._action_seconds.items()):
            actions.add_metric([action], seconds)
        yield actions
        yield GaugeMetricFamily(
            "moorage_policy_refused",
            "1 while the latest policy was refused, and an earlier one holds.",
            int(self._pulse.policy_refused),
        )
        yield GaugeMetricFamily(
            "moorage_leader_pulse_age_seconds",
            "Since the leader was last heard, or since this service started.",
            time.monotonic() - self._heard,
        )
        yield GaugeMetricFamily(
            "moorage_leader_log_position",
            "The leader's last commit, as of its last pulse.",
            self._pulse.position,
        )
        yield GaugeMetricFamily(
            "moorage_executors_silent",
            "Executors that have missed heartbeats, but are not yet lost.",
            self._pulse.silent_executors,
        )
        yield GaugeMetricFamily(
            "moorage_expiry_paused",
            "1 while too much of the fleet is silent for any of it to be declared lost.",
            int(self._pulse.expiry_paused),
        )
