"""Takes finished jobs out of the job DB."""

import numpy as np

from moorage_core.columns import Column
from moorage_core.jobs import is_final
from moorage_core.state import State
from moorage_core.table import blocks_of


def are_remembered(state: State, ended_before_us: int) -> Column:
    """For each row. A group stays for as long as any of its jobs does."""
    jobs = state.jobs
    stays, starts = np.empty(jobs.size, bool), np.flatnonzero(jobs.member == 0)
    for block in blocks_of(jobs.size):
        stays[block] = ~is_final(jobs.state[block]) | (jobs.since_us[block] >= ended_before_us)
    if starts.size == jobs.size:
        return stays
    return np.logical_or.reduceat(stays, starts).repeat(jobs.group_size[starts])


def forget(state: State, ended_before_us: int) -> None:
    jobs = state.jobs
    state.keep_jobs(are_remembered(state, ended_before_us))
    for key, gathering in list(state.gatherings.items()):
        if not jobs.find(np.array([gathering.first_job]))[0].size:
            del state.gatherings[key]
    state.dependencies.keep(jobs.find(state.dependencies.dependant)[0])
    state.data.forget(jobs.number, state.dependencies.first, state.dependencies.count)
