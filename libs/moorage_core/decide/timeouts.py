"""Finds gangs that hold their room but have not all started."""

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column
from moorage_core.decide.endings import undisturbed
from moorage_core.state import State
from moorage_wire.model_pb2 import LEASED


def late_gangs(state: State, now_us: int, listened_us: int) -> Column:
    """Their members, to be stopped. A start goes unreported in an outage, so only `listened_us` counts."""
    jobs = state.jobs
    if not (state.queues.jobs[:, LEASED].any() and state.lines.start_timeout_us.any()):
        return np.zeros(0, np.int64)
    rows = undisturbed(state, np.flatnonzero(jobs.state == LEASED))
    timeout_us = state.lines.start_timeout_us[jobs.line[rows]]
    waited_us = np.minimum(now_us - jobs.leased_us[rows], listened_us)
    late = rows[state.is_essential(rows) & (timeout_us > 0) & (waited_us >= timeout_us)]
    members = undisturbed(state, jobs.whole_groups(late))
    groups = members - jobs.member[members]
    first_step: Column = members[groups <= groups[: limits.ROWS_PER_STEP].max(initial=0)]
    return first_step
