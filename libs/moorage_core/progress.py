"""Counts outcomes, for those who wait."""

from collections.abc import Mapping

import numpy as np

from moorage_core import limits
from moorage_core.columns import Column
from moorage_core.lifecycle import NO_EXIT_CODE, describe_end
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model


def count_outcomes(
    progress: api.Progress,
    job: Column,
    state: Column,
    cause: Column,
    exit_code: Column,
    detail: Mapping[int, str],
) -> None:
    """Adds the jobs in a final state. `detail` is by job number."""
    not_needed = cause == model.CAUSE_NOT_NEEDED
    progress.not_needed += int(np.count_nonzero(not_needed))
    state = state * ~not_needed
    progress.succeeded += int(np.count_nonzero(state == model.SUCCEEDED))
    progress.failed += int(np.count_nonzero(state == model.FAILED))
    progress.cancelled += int(np.count_nonzero(state == model.CANCELLED))
    progress.preempted += int(np.count_nonzero(state == model.PREEMPTED))
    room = max(0, limits.UNSUCCESSFUL_LISTED - len(progress.unsuccessful))
    for index in np.flatnonzero(state > model.SUCCEEDED)[:room].tolist() if room else ():
        code = None if exit_code[index] == NO_EXIT_CODE else int(exit_code[index])
        progress.unsuccessful.add(
            job=job[index],
            state=state[index].item(),
            cause=cause[index].item(),
            exit_code=code,
            reason=describe_end(cause[index], code, detail.get(job[index], "")),
        )
