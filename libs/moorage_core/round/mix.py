"""Learns the mix of requests for the fragmentation cost, from the latest jobs that asked for GPUs.

It reads only the job DB, and learns at counts of jobs that are fixed beforehand. A scheduler that restarts
or takes over thus has the same mix, with nothing stored for it.
"""

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column
from moorage_core.policy.rules import Fragmentation
from moorage_core.quantities import MILLI
from moorage_core.resources import BUILT_IN, CPU_COLUMN, GPU_COLUMN, MEMORY_COLUMN
from moorage_core.round.device_worth import device_worth
from moorage_core.round.trial import NONE, Trial
from moorage_core.state import State

# As many as Mix.welcome has bits.
_KINDS = 64
# It learns eight times while the count of jobs doubles, and at least after every so many.
_LESSON_BITS, _LONGEST_STEP = 4, 512


class MixLearner:
    """Valid for as long as its trial is."""

    def __init__(self, state: State, settings: Fragmentation, trial: Trial) -> None:
        self._state, self._settings, self._trial = state, settings, trial
        self._followed = self._seen = self._learned_at = 0
        # The latest of the rows seen.
        self._rows: Column = np.zeros(0, np.int64)
        trial.mix.update(weight=settings.weight * trial.nodes.cost_unit / MILLI, breadth=settings.breadth)

    def follow(self) -> None:
        state, start = self._state, self._followed
        self._followed = state.jobs.size
        shapes = state.lines.shape.take(state.jobs.line[start:])
        counts = state.shapes.request[shapes, GPU_COLUMN] > 0
        new = start + np.flatnonzero(counts & (state.jobs.member[start:] < limits.MIX_JOBS_PER_SPEC))
        self._seen += new.size
        self._rows = np.concatenate((self._rows, new))[-limits.MIX_JOBS - _LONGEST_STEP :]
        unlearned = self._seen % min(1 << max(0, self._seen.bit_length() - _LESSON_BITS), _LONGEST_STEP)
        if self._seen - unlearned != self._learned_at:
            self._learned_at = self._seen - unlearned
            self._learn(self._rows[: self._rows.size - unlearned][-limits.MIX_JOBS :])

    def _learn(self, rows: Column) -> None:
        state, mix = self._state, self._trial.mix
        shapes, counts = np.unique(state.lines.shape[state.jobs.line[rows]], return_counts=True)
        # What could never start, such as a mistyped request, says nothing about what will.
        possible = (state.shapes.request[shapes] <= state.nodes.capacity.max(axis=0, initial=0)).all(axis=1)
        possible &= ~state.shapes.unknown[shapes]
        shapes, counts = shapes[possible], counts[possible]
        mix.kinds = min(shapes.size, _KINDS)
        if not shapes.size:
            return
        requests, constraints = state.shapes.request[shapes, : len(BUILT_IN)], state.shapes.constraint[shapes]
        milli, total = requests[:, GPU_COLUMN], counts @ requests.astype(float)
        by_share = np.bincount(milli[milli < MILLI], counts[milli < MILLI]).astype(int)
        commonest = (-counts).argsort(kind="stable")[:_KINDS]
        kinds = commonest[milli[commonest].argsort(kind="stable")]
        bits = np.zeros((state.nodes.size, _KINDS), bool)
        bits[:, : kinds.size] = self._trial.shapes.allowed[constraints[kinds], : state.nodes.size].T
        mix.update(
            request=np.ascontiguousarray(requests[kinds]),
            share=counts[kinds] / counts[kinds].sum(),
            welcome=np.packbits(bits, axis=1, bitorder="little").view("<u8").reshape(-1),
            cpu_per_gpu=total[CPU_COLUMN] / total[GPU_COLUMN],
            memory_per_gpu=total[MEMORY_COLUMN] / total[GPU_COLUMN],
            device_worth=device_worth(by_share.nonzero()[0], by_share[by_share > 0]),
            scarcity=self._settings.scarcity * self._pressure(np.bincount(constraints, counts * milli)),
            worth=np.zeros(state.nodes.size),
            worth_as_of=np.full(state.nodes.size, NONE),
        )

    def _pressure(self, demand: Column) -> Column:
        """Per node, how much more its GPUs are wanted than the least wanted, where the mean is 1.

        `demand` is by constraint, and each one's is spread evenly over the GPUs that it allows.
        """
        gpus = self._state.nodes.gpus() * self._state.nodes.open
        pressure = np.zeros(gpus.size)
        for constraint in (-demand).argsort(kind="stable")[: min(_KINDS, np.count_nonzero(demand))].tolist():
            allowed = self._trial.shapes.allowed[constraint, : gpus.size]
            pressure += allowed * (demand[constraint] / max(1, gpus @ allowed))
        pressure *= gpus.sum() / demand.sum()
        above: Column = np.maximum(pressure - pressure[gpus > 0].min(initial=pressure.max()), 0)
        return above
