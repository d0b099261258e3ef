"""The section `classes`."""

from dataclasses import dataclass

from moorage_core import limits
from moorage_core.names import check_identifier, check_text
from moorage_core.policy.arguments import argument, read_arguments
from moorage_core.policy.document import Entry
from moorage_core.policy.rules import Rules
from moorage_wire import model_pb2 as model


@dataclass
class _Class:
    name: str = ""
    priority: int = argument(0, least=-1_000_000_000, most=1_000_000_000)
    preemptible: bool = False
    requeue: bool = True
    min_run_time_us: int = 0
    queues: tuple[str, ...] = ()


def read_classes(section: Entry, rules: Rules) -> None:
    lines: dict[str, int] = {}
    for item in section.items():
        entries = item.mapping()
        one = read_arguments(_Class, entries)
        with item.required("name").blamed():
            check_text(one.name, "name")
            check_identifier(one.name, "name")
        if one.name in lines:
            raise item.refusal(f"the class {one.name!r} is on line {lines[one.name]} too. Keep one.")
        lines[one.name] = item.line
        rules.classes[one.name] = model.PriorityClass(
            name=one.name,
            priority=one.priority,
            preemptible=one.preemptible,
            requeue=one.requeue,
            min_run_us=one.min_run_time_us,
        )
        if len(rules.classes) > limits.PRIORITY_CLASSES:
            raise item.refusal(
                f"classes: the most is {limits.PRIORITY_CLASSES}, with the built-in ones. Remove some."
            )
        if one.queues:
            rules.class_queues[one.name] = frozenset(one.queues)
        elif "queues" in entries:
            raise entries["queues"].refusal("queues: none is named. Name some, or remove it to allow all.")
