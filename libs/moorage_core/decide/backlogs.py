"""Holds each user to the policy's number of unfinished jobs."""

import numpy as np

from moorage_core.errors import LimitExceeded
from moorage_core.jobs import is_final
from moorage_core.state import State


class Backlogs:
    """Counting walks the job DB, so it is done only once the last count no longer rules a refusal out."""

    def __init__(self, state: State) -> None:
        self._state, self._reruns = state, state.reruns
        # No less than each has.
        self._at_most: dict[str, int] = {}

    def admit(self, user: str, new_jobs: int, limit: int) -> None:
        state = self._state
        if not limit or self._reruns != state.reruns:
            self._reruns = state.reruns
            self._at_most.clear()
        if not (limit and new_jobs):
            return
        if self._at_most.get(user, limit) + new_jobs > limit:
            own = (state.lines.user == state.users.numbers.get(user, -1)).take(state.jobs.line)
            self._at_most[user] = count = int(np.count_nonzero(own & ~is_final(state.jobs.state)))
            if count + new_jobs > limit:
                raise LimitExceeded(
                    f"You have {count:,} unfinished jobs, and {new_jobs:,} more would pass the policy's "
                    f"limit of {limit:,} for one user. Wait for some, or cancel some."
                )
        self._at_most[user] += new_jobs
