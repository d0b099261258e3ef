"""Preempts jobs by request, and not for the sake of another job."""

from moorage_core.decide.cordons import to_evict
from moorage_core.decide.endings import note, order_stop
from moorage_core.decide.selection import rows_with_gangs
from moorage_core.draft import Draft
from moorage_core.jobs import holds_node
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model


def preempt(draft: Draft, selection: model.Selection, reason: str) -> None:
    """Only a job whose class allows it is stopped. The request is noted for all that hold a node."""
    state = draft.state
    rows = rows_with_gangs(state, selection, draft.rights, model.VERB_PREEMPT)
    victims = to_evict(state, rows, force=False)
    note(draft, rows[holds_node(state.jobs.state[rows])], log.Note(preempt=reason))
    order_stop(draft, victims, model.CAUSE_PREEMPTED)
