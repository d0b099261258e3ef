"""Completes gangs' specs for executors and readers, which see each without the others."""

from collections.abc import Sequence

from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model


def inherit_from_first(specs: Sequence[model.JobSpec], joins: bytes) -> None:
    index = 0
    while (index := joins.find(1, index + 1)) > 0:
        spec, before = specs[index], specs[index - 1]
        spec.name = before.name
        spec.labels.update({**before.labels, **spec.labels})
        for field in (
            "priority",
            "time_limit_seconds",
            "gang_min",
            "same",
            "start_timeout_seconds",
            "movable",
        ):
            setattr(spec.scheduling, field, getattr(before.scheduling, field))
        for field in ("retry", "gang_rules", "locality"):
            if before.scheduling.HasField(field):
                getattr(spec.scheduling, field).CopyFrom(getattr(before.scheduling, field))
        spec.scheduling.near[:] = before.scheduling.near


def with_vacancy(specs: Sequence[model.JobSpec], order: log.Submitted) -> Sequence[model.JobSpec]:
    """If some are members of a gang with an id, one more spec keeps the places of those still to come."""
    if not any(terms.gang_id for terms in order.terms):
        return specs
    return [*specs, model.JobSpec(vacant=True, command=["not-yet-submitted"])]
