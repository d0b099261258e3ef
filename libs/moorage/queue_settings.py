"""What can be set on a queue."""

from collections.abc import Mapping
from typing import TypedDict

from moorage import fields
from moorage.specs import Quantity
from moorage_core.errors import InvalidInput, quoted
from moorage_wire import model_pb2 as model

# By resource, "gpu/MODEL" or "jobs". None or "" removes an entry.
Quotas = Mapping[str, Quantity | None]


class QueueSettings(TypedDict, total=False):
    """One that is None, or left out, stays as it is."""

    weight: float | None
    """Its share relative to its siblings'. Unset: 1."""
    parent: str | None
    pool: str | None
    guarantee: Quotas | None
    deserved: Quotas | None
    cap: Quotas | None
    largest_job: Quotas | None
    max_running: int | None
    """The cap on "jobs"."""
    start_rate: float | None
    """Starts per second. 0: no limit."""
    start_burst: int | None
    priority_class: str | None
    """For its jobs that name none."""


def encode_queue(name: str, settings: QueueSettings) -> model.Queue:
    queue = model.Queue(name=fields.text("name", name))
    for field, value in settings.items():
        if field not in QueueSettings.__annotations__:
            known = ", ".join(QueueSettings.__annotations__)
            raise InvalidInput(f"{quoted(field)} is no setting of a queue. Use {known}.")
        if value is None:
            continue
        match field:
            case "weight" | "start_rate":
                setattr(queue, field, fields.number(field, value))
            case "parent" | "pool" | "priority_class":
                setattr(queue, field, fields.text(field, value))
            case "start_burst":
                queue.start_burst = fields.whole(field, value, 0, fields.UINT32_MAX)
            case "max_running":
                _set_quota(queue, "cap", {"jobs": fields.whole(field, value, 0, fields.UINT32_MAX)})
            case _:
                _set_quota(queue, field, fields.mapping(field, value))
    return queue


def _set_quota(queue: model.Queue, field: str, quotas: Quotas) -> None:
    entries = getattr(queue, field)
    for name, amount in quotas.items():
        if (name := fields.text(field, name)) in entries:
            raise InvalidInput(f"{field}.{name}: is given twice. Leave one out.")
        entries[name] = "" if amount is None else fields.quantity(f"{field}.{name}", amount)
