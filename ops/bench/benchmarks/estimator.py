"""The leader's CPU per job on 10,000 nodes, with the failure estimator and without, as more jobs fail."""

import time
from collections.abc import Iterator
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np

from moorage_core.admission import prepare
from moorage_core.decide.endings import end_attempts
from moorage_core.decide.submit import submit
from moorage_core.draft import Draft
from moorage_core.jobs import holds_node
from moorage_core.leader import Leader
from moorage_core.simulator.control_plane import EPOCH_US, register
from moorage_core.state import State
from moorage_core.warmup import warm_up
from moorage_wire import model_pb2 as model
from ops.bench.figures import Sample, Target
from ops.bench.options import Options

# 20,000 jobs end in a second of the log's time.
_ENDS_PER_STEP, _STEP_US = 1_000, 50_000


def measure(options: Options) -> Iterator[Sample]:
    warm_up()
    nodes, steps = options.size((10_000, 400), quick=(1_000, 40))
    for case, chance in (
        ("none fail", 0),
        ("one has failed", 1e-9),
        ("5% fail", 0.05),
        ("30% fail", 0.3),
        ("all fail", 1),
    ):
        seconds = []
        for is_on in (False, True):
            with nullcontext() if is_on else patch("moorage_core.apply._learn_from", lambda *_: None):
                seconds.append(_cpu_seconds(nodes, steps, chance))
        added_us = 1e6 * (seconds[1] - seconds[0]) / (steps * _ENDS_PER_STEP)
        # At 20,000 a second a job has 100 µs for all its hops. Less than 1% of that is lost in the noise.
        yield Sample(f"{case}: added to each job", added_us, "µs", Target("<", 1) if chance < 0.01 else None)


def _cpu_seconds(nodes: int, steps: int, chance: float) -> float:
    random, leader = np.random.default_rng(0), Leader(state := State())
    fleet = [model.Node(name=f"n{number}", capacity={"cpu": 4000}) for number in range(nodes)]
    leader.step([register("all", fleet)], EPOCH_US)
    sweep = model.JobSpec(command=["work"], array=model.Array(count=steps * _ENDS_PER_STEP + 4 * nodes))
    submit(draft := Draft(state, EPOCH_US), prepare([sweep]), leader.policies.rules)
    leader.run_round(draft)
    seconds = 0.0
    for step in range(steps):
        running = np.flatnonzero(holds_node(state.jobs.state))
        rows = np.sort(random.choice(running, min(running.size, _ENDS_PER_STEP), replace=False))
        exit_code = (random.random(rows.size) < chance).astype(np.int64)
        exit_code[0] |= chance > 0 and not step
        draft, started = Draft(state, state.time_us + _STEP_US), time.process_time()
        cause, time_us = (np.full(rows.size, one) for one in (model.CAUSE_EXITED, state.time_us))
        end_attempts(draft, rows, cause, exit_code, time_us, {})
        leader.run_round(draft)
        seconds += time.process_time() - started
    return seconds
