"""Lets go of old finished jobs, and of spec blocks that nobody came to claim."""

import numpy as np

from moorage_core import limits
from moorage_core.apply.forgetting import are_remembered
from moorage_core.draft import Draft
from moorage_core.jobs import is_final
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log


def tidy(draft: Draft, order: commands.Tidy) -> None:
    state = draft.state
    if order.spec_floor > state.spec_floor:
        draft.emit(log.Event(spec_floor_raised=log.SpecFloorRaised(floor=order.spec_floor)))
    # Forgetting renumbers every row, so it goes by sevenths of the time, or by a quarter of the limit.
    kept_us = order.finished_us or limits.FINISHED_JOB_SECONDS * 1_000_000
    step_us = kept_us // 7 or 1
    cutoff_us = (state.time_us - kept_us) // step_us * step_us
    ended_us = state.jobs.since_us[is_final(state.jobs.state)]
    if (excess := ended_us.size - limits.FINISHED_JOBS) > limits.FINISHED_JOBS // 4:
        cutoff_us = max(cutoff_us, int(np.partition(ended_us, excess)[excess]))
    if (ended_us < cutoff_us).any() and not are_remembered(state, cutoff_us).all():
        draft.emit(log.Event(forgotten=log.Forgotten(ended_before_us=cutoff_us)))
