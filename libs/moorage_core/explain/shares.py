"""What the queues with waiting jobs deserve, for the metrics."""

import numpy as np

from moorage_core import limits
from moorage_core.explain.aftermath import aftermath_of
from moorage_core.round import walk
from moorage_core.round.planner import Planner
from moorage_core.state import State
from moorage_wire.commands_pb2 import Shares
from moorage_wire.model_pb2 import QUEUED


def deserved_shares(state: State, planner: Planner) -> Shares | None:
    """The largest of them. None if the state has moved on since the latest round."""
    waiting = np.flatnonzero(state.queues.jobs[:, QUEUED])
    if not waiting.size:
        return Shares()
    if not (after := aftermath_of(state, planner)):
        return None
    walk.run(after.trial, walk.ENTITLE)
    tree, width = after.trial.tree, after.trial.width
    shares = (tree.deserved[waiting, :width] * tree.scale[waiting, :width]).max(axis=1)
    largest = (-shares).argsort(kind="stable")[: limits.LABELLED_QUEUES]
    names = [state.queues.names.keys[number] for number in waiting[largest].tolist()]
    return Shares(by_queue=dict(zip(names, shares[largest].tolist(), strict=True)))
