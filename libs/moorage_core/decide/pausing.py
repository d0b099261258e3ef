"""Stops and resumes the starting of jobs, and begins the life of a restored installation."""

from moorage_core.draft import Draft
from moorage_core.errors import InvalidInput
from moorage_core.names import check_text
from moorage_core.state import State
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log

_JOB_NUMBER_STEP = 1_000_000
_HIGHEST_FIRST_JOB = 10**13
_REASON_LENGTH = 500


def switch(draft: Draft, request: api.PauseRequest) -> api.PauseResponse:
    check_text(request.reason, "reason", _REASON_LENGTH)
    changed = request.paused != draft.state.pause.paused
    if changed:
        reason = request.reason if request.paused else ""
        draft.emit(log.Event(pause_switched=log.PauseSwitched(paused=request.paused, reason=reason)))
    return api.PauseResponse(changed=changed)


def describe_pause(state: State) -> str:
    return f"scheduling is paused{f' ({state.pause.reason})' if state.pause.reason else ''}"


def first_job_after_restore(state: State, wanted: int | None) -> int:
    """Numbers were handed out after the backup too. By default, as many again and a million are skipped."""
    if wanted is None:
        return (2 * state.next_job // _JOB_NUMBER_STEP + 2) * _JOB_NUMBER_STEP
    if not state.next_job <= wanted <= _HIGHEST_FIRST_JOB:
        raise InvalidInput(f"--first-job: give {state.next_job}, the backup's next, to {_HIGHEST_FIRST_JOB}.")
    return wanted


def restoration(state: State, incarnation: str, first_job: int, actor: str, now_us: int) -> bytes:
    """The first commit of a new incarnation. The leader then ends the attempts of the lost executors."""
    draft = Draft(state, now_us)
    draft.actor = actor
    draft.emit(
        log.Event(restored=log.Restored(incarnation=incarnation, position=state.position, next_job=first_job))
    )
    draft.emit(log.Event(pause_switched=log.PauseSwitched(paused=True, reason="restored from a backup")))
    # What they have run since is unknown, so not even a lease may be sent again.
    for executor in state.nodes.executors.values():
        if executor.state != log.EXECUTOR_LOST:
            change = executor.as_change()
            change.state, change.session = log.EXECUTOR_LOST, change.session + 1
            draft.emit(log.Event(executor_changed=change))
    return draft.seal()
