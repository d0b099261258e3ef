"""Preempts jobs by request, and not for the sake of another job."""

import numpy as np

from moorage_core.columns import NO_COLUMN
from moorage_core.decide.cordons import to_evict
from moorage_core.decide.endings import note, order_stop
from moorage_core.decide.portions import selected_for_change, with_gangs
from moorage_core.draft import Draft
from moorage_core.jobs import holds_node
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model


def preempt(draft: Draft, selection: model.Selection, reason: str) -> None:
    """Only a job whose class allows it is stopped. The request is noted for all that hold a node."""
    state = draft.state
    blocks = (
        with_gangs(state, rows) for rows in selected_for_change(draft, selection, model.VERB_PREEMPT).blocks()
    )
    rows = np.unique(
        np.concatenate([NO_COLUMN, *(rows[holds_node(state.jobs.state[rows])] for rows in blocks)])
    )
    victims = to_evict(state, rows, force=False)
    note(draft, rows, log.Note(preempt=reason))
    order_stop(draft, victims, model.CAUSE_PREEMPTED)
