"""A job's and an attempt's state, in Armada's words."""

from armada_client.armada import job_pb2 as queries
from armada_client.armada import submit_pb2 as armada

from moorage_core.errors import InvalidInput
from moorage_core.lifecycle import HANDED_BACK, MOVED
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model

# Executors report no step between the lease and the start, so a leased job counts as pending at once.
_STATES = {
    model.QUEUED: armada.QUEUED,
    model.LEASED: armada.PENDING,
    model.RUNNING: armada.RUNNING,
    model.SUCCEEDED: armada.SUCCEEDED,
    model.FAILED: armada.FAILED,
    model.CANCELLED: armada.CANCELLED,
    model.PREEMPTED: armada.PREEMPTED,
}
_LIVE_STATES = {
    armada.QUEUED: model.QUEUED,
    armada.LEASED: model.LEASED,
    armada.PENDING: model.LEASED,
    armada.RUNNING: model.RUNNING,
}
_RUN_ENDS = {
    model.CAUSE_CANCELLED: queries.RUN_STATE_CANCELLED,
    model.CAUSE_NOT_NEEDED: queries.RUN_STATE_CANCELLED,
    model.CAUSE_PREEMPTED: queries.RUN_STATE_PREEMPTED,
    model.CAUSE_NODE_LOST: queries.RUN_STATE_LEASE_EXPIRED,
    **dict.fromkeys(
        (*HANDED_BACK, *MOVED, model.CAUSE_DRAINED, model.CAUSE_GANG_RESTART, model.CAUSE_START_TIMEOUT),
        queries.RUNS_STATE_LEASE_RETURNED,
    ),
}


def job_state(job: api.Job) -> armada.JobState.ValueType:
    is_rejected = job.state == model.CANCELLED and job.cause == model.CAUSE_REJECTED
    return armada.REJECTED if is_rejected else _STATES[job.state]


def run_state(attempt: api.Attempt) -> queries.JobRunState.ValueType:
    if not attempt.ended_us:
        return queries.RUN_STATE_RUNNING if attempt.started_us else queries.RUN_STATE_PENDING
    if attempt.cause == model.CAUSE_EXITED and not attempt.exit_code:
        return queries.RUN_STATE_SUCCEEDED
    return _RUN_ENDS.get(attempt.cause, queries.RUN_STATE_FAILED)


def live_state(state: armada.JobState.ValueType) -> model.JobState:
    if state not in _LIVE_STATES:
        raise InvalidInput("states: only live jobs can be cancelled. Use QUEUED, LEASED, PENDING or RUNNING.")
    return _LIVE_STATES[state]
