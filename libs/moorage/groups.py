"""A gang or an array, summed up as one job."""

from collections import Counter
from collections.abc import Sequence

from moorage.records import Job, JobGroup, Outcome, Progress, State

MEMBERS_LISTED = 100

_UNFINISHED: tuple[State, ...] = ("running", "leased", "queued")
# The first of these that any member is in stands for the whole.
_PRECEDENCE: tuple[State, ...] = (*_UNFINISHED, "failed", "preempted", "cancelled", "succeeded")
# That of a range of surplus members, none of which had to run.
_UNNEEDED: State = "cancelled"


def progress_of(members: Sequence[Job]) -> Progress:
    needed = [member for member in members if member.cause != "not-needed"]
    counts = Counter(member.state for member in needed)
    unsuccessful = tuple(
        Outcome(member.id, member.state, member.exit_code, member.reason, member.cause)
        for member in needed
        if member.state not in (*_UNFINISHED, "succeeded")
    )
    return Progress(
        len(members),
        counts["succeeded"],
        counts["failed"],
        counts["cancelled"],
        counts["preempted"],
        unsuccessful,
        len(members) - len(needed),
    )


def summarise(group: str, members: Sequence[Job], progress: Progress, unfinished: Sequence[Job]) -> JobGroup:
    """`unfinished` holds the group's leased and running jobs, and at least one queued job if there is any."""
    active = Counter(job.state for job in unfinished)
    counts: dict[State, int] = {
        # A huge group's numbers come from two moments, between which jobs may have moved on.
        "queued": max(0, progress.total - progress.ended - active["leased"] - active["running"]),
        "leased": active["leased"],
        "running": active["running"],
        "succeeded": progress.succeeded,
        "failed": progress.failed,
        "cancelled": progress.cancelled,
        "preempted": progress.preempted,
    }
    state = next((state for state in _PRECEDENCE if counts[state]), _UNNEEDED)
    exit_code: int | None = None
    if state in _UNFINISHED:
        reason = next((job.reason for job in unfinished if job.reason), "")
    elif culprit := progress.culprit:
        reason, exit_code = f"job {culprit.job}: {culprit.reason or culprit.state}", culprit.exit_code
    else:
        reason, exit_code = "", 0
    first = members[0]
    return JobGroup(
        id=group,
        name=first.name,
        state=state,
        queue=first.queue,
        job_set=first.job_set,
        user=first.user,
        reason=reason,
        exit_code=exit_code,
        size=progress.total,
        counts=counts,
        not_needed=progress.not_needed,
        spec=first.spec,
        members=tuple(members),
        attempts=tuple(attempt for member in members for attempt in member.attempts),
    )
