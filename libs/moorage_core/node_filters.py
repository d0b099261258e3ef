"""The rules by which a shape's pool, selectors and tolerations rule nodes out."""

import re
from collections.abc import Iterator

import numpy as np

from moorage_core.columns import Column
from moorage_core.fleet import Nodes
from moorage_core.quantities import GPU, MILLI
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

QUARANTINED = "in quarantine"
_WHOLE_NUMBER = re.compile(r"[-+]?\d{1,18}", re.ASCII)


def in_pool(nodes: Nodes, shape: log.Shape) -> Column:
    """The nodes of its pool whose executors are ready."""
    present: Column = nodes.usable & (nodes.pool == nodes.pools.numbers.get(shape.pool, -1))
    return present


def filters(nodes: Nodes, shape: log.Shape) -> Iterator[tuple[str, Column]]:
    """For each filter, what is wrong with the nodes that it rules out, and the nodes that it lets through."""
    yield from lasting_filters(nodes, shape)
    yield QUARANTINED, ~nodes.quarantined
    yield "cordoned", nodes.open


def lasting_filters(nodes: Nodes, shape: log.Shape) -> Iterator[tuple[str, Column]]:
    if shape.needs_pods:
        yield "cannot run pods (it needs a Kubernetes cluster)", nodes.runs_pods
    if shape.needs_images:
        yield "cannot run images (start a host executor with --ignore-images)", nodes.runs_images
    if not (shape.needs_images or shape.needs_pods) and nodes.needs_image.any():
        yield "running only containers (give the job an --image)", ~nodes.needs_image
    if 0 < shape.requests.get(GPU, 0) < MILLI and nodes.whole_gpus.any():
        yield "unable to share a GPU (ask for a whole one)", ~nodes.whole_gpus
    if shape.executor:
        own = nodes.executors.get(shape.executor)
        yield f"outside executor {shape.executor}", nodes.executor == (own.number if own else -1)
    for selector in shape.selectors:
        yield (
            f"{'with' if selector.negated else 'without'} label {_label(selector)}",
            _matching(nodes, selector),
        )
    if shape.any_of:
        choices = [
            np.logical_and.reduce([_matching(nodes, rule) for rule in one.all_of]) for one in shape.any_of
        ]
        yield "matching none of its affinities", np.logical_or.reduce(choices)
    for key, value in nodes.tainted:
        if not any(
            toleration.key in (key, "") and (toleration.value == value or not toleration.HasField("value"))
            for toleration in shape.tolerations
        ):
            yield f"with taint {key}{'=' if value else ''}{value}", nodes.without_taint((key, value))


def _matching(nodes: Nodes, selector: model.Selector) -> Column:
    matching = np.zeros(nodes.size, bool)
    for value in selector.values[:] or list(nodes.labelled.get(selector.key, ())):
        if _is_within(value, selector):
            matching[nodes.bearers(selector.key, value)] = True
    return ~matching if selector.negated else matching


def _is_within(value: str, selector: model.Selector) -> bool:
    above, below = selector.HasField("above"), selector.HasField("below")
    if (above or below) and not _WHOLE_NUMBER.fullmatch(value):
        return False
    return not (above and int(value) <= selector.above) and not (below and int(value) >= selector.below)


def _label(selector: model.Selector) -> str:
    values = ",".join(selector.values[:5]) + (",..." if len(selector.values) > 5 else "")
    above = f">{selector.above}" if selector.HasField("above") else ""
    below = f"<{selector.below}" if selector.HasField("below") else ""
    return f"{selector.key}{'=' if selector.values else ''}{values}{above}{below}"
