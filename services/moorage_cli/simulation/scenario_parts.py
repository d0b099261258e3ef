"""The nodes, queues and jobs of a scenario file. A field's name, less `_us` and with dashes, is its key."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from moorage import JobSpec
from moorage.encoding import encode_one
from moorage_core import limits
from moorage_core.errors import LimitExceeded
from moorage_core.names import check_identifier, check_text
from moorage_core.policy.arguments import argument, read_arguments
from moorage_core.policy.document import Entry
from moorage_core.policy.rules import SECOND_US
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI, parse_amount
from moorage_core.queues import QUOTAS
from moorage_core.references import DEFAULT_QUEUE
from moorage_core.simulator.workload import NEVER, Arrival, Kind
from moorage_wire import model_pb2 as model

T = TypeVar("T")

_MOST_JOBS = 1_000_000
_RULES = ("selectors", "affinity", "tolerations")
_PART_KEYS = ("resources", "host-ports", *_RULES)


@dataclass
class _Nodes:
    name: str = ""
    count: int = argument(0, least=1, most=limits.NODES_PER_EXECUTOR)
    executor: str = ""
    # Plentiful, unless they are mentioned.
    cpu: str = "1000"
    memory: str = "10Ti"
    gpus: int = argument(0, most=limits.GPUS_PER_NODE)


@dataclass
class _Queue:
    name: str = ""
    weight: float = 1.0
    parent: str = ""
    pool: str = ""
    priority_class: str = argument("", key="class")
    start_rate: float = 0.0
    start_burst: int = 0
    cordoned: bool = False
    draining: bool = False


@dataclass
class _Part:
    """What may differ between the members of a gang."""

    cpu: str = ""
    memory: str = ""
    gpus: str = ""
    members: int = argument(1, least=1, most=limits.GANG_SIZE)


@dataclass
class _Job(_Part):
    name: str = ""
    user: str = "user"
    queue: str = DEFAULT_QUEUE
    priority_class: str = argument("", key="class")
    priority: int = argument(0, least=-limits.PRIORITY, most=limits.PRIORITY)
    limit_us: int = 0
    min_members: int = argument(0, least=1, most=limits.GANG_SIZE)
    same: str = ""
    near: tuple[str, ...] = ()
    start_timeout_us: int = 0
    movable: bool = False
    at_us: int = 0
    count: int = argument(1, least=1, most=_MOST_JOBS)
    every_us: int = 0
    run_us: int = NEVER
    start_takes_us: int = 0
    stop_takes_us: int = 0
    exit_code: int = argument(0, most=255)


@dataclass
class _Port:
    host_ports: int = argument(0, least=1, most=65535)


def read_nodes(section: Entry) -> dict[str, list[model.Node]]:
    """By executor. A node that names none has one of its own, with its own name."""
    nodes: dict[str, list[model.Node]] = {}
    taken: set[str] = set()
    for entry in _some(section):
        group, rest = _read(_Nodes, entry, ("resources", "labels", "taints"))
        names = [f"{group.name or 'n'}{number}" for number in range(1, group.count + 1)]
        quantities = {CPU: group.cpu, MEMORY: group.memory, **_texts(rest.get("resources"))}
        labels, taints = _texts(rest.get("labels")), _texts(rest.get("taints"))
        with entry.blamed():
            capacity = {GPU: group.gpus * MILLI}
            capacity |= {name: parse_amount(name, text, name) for name, text in quantities.items()}
            for name in names or [group.name or f"n{len(taken) + 1}"]:
                check_identifier(name, "name")
                if name in taken:
                    raise entry.refusal(f"there is a node {name!r} already. Give these another name.")
                taken.add(name)
                node = model.Node(name=name, capacity=capacity, labels=labels, taints=taints)
                nodes.setdefault(group.executor or name, []).append(node)
    return nodes


def read_queue(entry: Entry) -> model.Queue:
    """With only the fields that are given, so that it can also be an update."""
    settings, rest = _read(_Queue, entry, (*QUOTAS, "largest-job"))
    entry.required("name")
    given = {key.replace("-", "_").replace("class", "priority_class") for key in entry.mapping()}
    values: dict[str, Any] = {name: value for name, value in vars(settings).items() if name in given}
    values |= {key.replace("-", "_"): _texts(quota) for key, quota in rest.items()}
    return model.Queue(**values)


def read_jobs(section: Entry, queues: Collection[str]) -> list[Arrival]:
    arrivals: list[Arrival] = []
    for number, entry in enumerate(_some(section), 1):
        job, rest = _read(_Job, entry, (*_PART_KEYS, "with"))
        entry.mapping().get("queue", entry).check_among(job.queue, queues, "queue")
        others = [_read(_Part, part, _PART_KEYS) for part in (rest["with"].items() if "with" in rest else ())]
        with entry.blamed():
            check_text(job.name, "name")
            check_identifier(job.user, "user")
            try:
                kind = Kind(job.user, *(_scheduling(job, *part) for part in [(job, rest), *others]))
            except LimitExceeded as error:
                raise entry.refusal(str(error)) from None
        if len(arrivals) + job.count * kind.members > _MOST_JOBS or job.count * job.every_us > NEVER // 2:
            raise entry.refusal(f"count: that is too many or too late. A scenario has {_MOST_JOBS:,} jobs.")
        name, delays = job.name or f"job-{number}", (job.start_takes_us, job.stop_takes_us)
        first = Arrival(job.at_us, kind, job.run_us, name, *delays, job.exit_code)
        if job.every_us:
            arrivals += (Arrival(job.at_us + turn * job.every_us, *first[1:]) for turn in range(job.count))
        else:
            arrivals += [first] * job.count
    return arrivals


def _scheduling(job: _Job, part: _Part, rest: Mapping[str, Entry]) -> model.Scheduling:
    selectors, affinity, tolerations = (
        [rule.text() for rule in rest[key].items()] if key in rest else [] for key in _RULES
    )
    ports = rest["host-ports"].words() if "host-ports" in rest else []
    spec = JobSpec(
        ["simulated"],
        cpu=part.cpu or None,
        memory=part.memory or None,
        gpus=part.gpus or None,
        nodes=part.members,
        resources=_texts(rest.get("resources")),
        selectors=selectors,
        affinity=affinity,
        tolerations=tolerations,
        host_ports=[read_arguments(_Port, {"host-ports": port}).host_ports for port in ports],
        queue=job.queue,
        priority=job.priority,
        priority_class=job.priority_class,
        time_limit=job.limit_us / SECOND_US,
        min_nodes=job.min_members or None,
        same=job.same,
        near=job.near,
        movable=job.movable,
        start_timeout=job.start_timeout_us / SECOND_US,
    )
    return encode_one(spec).specs[0].scheduling


def _read(kind: type[T], entry: Entry, nested: Collection[str]) -> tuple[T, dict[str, Entry]]:
    """The keys that have one value, as a `kind`, and the `nested` ones as they are."""
    names = (field.name.removesuffix("_us").removeprefix("priority_") for field in fields(kind))  # type: ignore[arg-type]
    entries = entry.keys([*(name.replace("_", "-") for name in names), *nested])
    plain = read_arguments(kind, {key: value for key, value in entries.items() if key not in nested})
    return plain, {key: value for key, value in entries.items() if key in nested}


def _texts(entry: Entry | None) -> dict[str, str]:
    return {key: value.text() for key, value in entry.mapping().items()} if entry else {}


def _some(section: Entry) -> list[Entry]:
    if not (items := section.items()):
        raise section.refusal(f"{section.name}: there are none. List at least one.")
    return items
