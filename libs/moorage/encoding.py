"""A spec as the api's message, less its dependencies, which `batches` adds."""

import operator
import os
import re
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from functools import partial
from typing import Any

from moorage import fields, input_files
from moorage.failure_rules import fill_gang_rules, fill_retry
from moorage.specs import Gang, JobSpec, Prepared
from moorage_core import limits
from moorage_core.errors import InvalidInput, LimitExceeded, MoorageError, quoted
from moorage_core.quantities import CPU, GPU, MEMORY
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model

GPU_MODEL_LABEL = "gpu-model"

# Room for each spec's tag and length.
_SPEC_OVERHEAD_BYTES = 4
_SELECTOR = re.compile(r"(!?)([^!=<>]+)|([^!=<>]+)(!?)=([^=]+)")
_COMPARISON = re.compile(r"([^!=<>]+)([<>]) *(-?\d{1,18}) *", re.ASCII)

# The fields that a batch's specs tend to have in common.
_common_scalars = operator.attrgetter("queue", "job_set", "cpu", "memory", "gpus", "time_limit")
# Those that most specs leave alone. Some cannot be hashed.
_rare_fields = operator.attrgetter(
    "priority", "grace", "nodes", "array", "image", "working_directory", "priority_class", "min_nodes",
    "same", "start_timeout", "resources", "selectors", "tolerations", "affinity", "host_ports", "near",
    "application", "setup", "files", "ports", "max_running", "max_failures", "hold", "retries", "retry_on",
    "backoff", "grow_memory", "retry_same_node", "lost_retries", "on_member_failure", "on_member_success",
    "on_rank0_success", "movable", "data", "local_wait", "allow_lost", "spread", "prepare",
)  # fmt: skip
_DEFAULTS = _rare_fields(JobSpec(()))

# The encoded fields, the number of jobs that they make, and a field that only an array can honour.
_Template = tuple[bytes, int, str]


def encode_one(spec: JobSpec | Gang) -> api.SubmitRequest:
    request = api.SubmitRequest()
    Encoder().add(request.specs.add, spec)
    return request


class Encoder:
    """Encodes once what the specs of one batch have in common."""

    def __init__(self) -> None:
        self._templates: dict[tuple[object, ...], _Template] = {}
        try:
            self._directory = os.getcwd()  # noqa: PTH109 (a Path costs more than the rest of a spec)
        except FileNotFoundError:
            self._directory = ""

    def _add_gang(self, new_message: Callable[..., model.JobSpec], gang: Gang) -> tuple[int, int]:
        specs = gang.specs
        if not (isinstance(specs, Sequence) and specs and all(isinstance(one, JobSpec) for one in specs)):
            raise InvalidInput("specs: a gang needs a list of JobSpecs, as in Gang([chief, workers]).")
        size = jobs = 0
        for index, spec in enumerate(specs):
            try:
                added = self.add(partial(new_message, joins_gang=index > 0), spec)
            except MoorageError as error:
                raise type(error)(f"specs[{index}].{error}") from None
            size, jobs = size + added[0], jobs + added[1]
        return size, jobs

    def add(self, new_message: Callable[..., model.JobSpec], spec: JobSpec | Gang) -> tuple[int, int]:
        """Returns the bytes that the spec adds to a request, and the number of jobs that it makes."""
        if not isinstance(spec, JobSpec):
            if isinstance(spec, Gang):
                return self._add_gang(new_message, spec)
            raise fields.wrong_type("spec", spec, "a JobSpec, as in JobSpec(['echo', 'hello'])")
        if type(spec) is Prepared:
            new_message().CopyFrom(spec.message)
            return spec.message.ByteSize() + _SPEC_OVERHEAD_BYTES, 1
        template, jobs, needs_tasks = self._template(spec)
        message = new_message()
        message.MergeFromString(template)
        command: Any = spec.command
        if type(command) is not list:
            command = _checked_command(command)
        try:
            message.command.extend(command)
            message.name, message.key = spec.name, spec.key
        except (TypeError, ValueError):
            message.command[:] = _checked_command(command)
            message.name, message.key = fields.text("name", spec.name), fields.text("key", spec.key)
        if spec.env is not None:
            _fill_texts("env", message.env, spec.env)
        if spec.labels is not None:
            _fill_texts("labels", message.labels, spec.labels)
        if (size := message.ByteSize()) > limits.SPEC_BYTES:
            largest = max(message.ListFields(), key=lambda field: len(str(field[1])))[0].name
            raise LimitExceeded(
                f"{largest}: makes the spec {size:,} bytes, and the most is {limits.SPEC_BYTES:,}. "
                "Put large input in a file."
            )
        if spec.grid is not None or spec.params is not None:
            from moorage.parameters import fill_parameters  # Here, so that other commands start sooner.

            jobs, size = fill_parameters(message, spec), message.ByteSize()
        elif needs_tasks:
            raise InvalidInput(f"{needs_tasks}: only an array or a sweep has tasks to count. Leave it out.")
        return size + _SPEC_OVERHEAD_BYTES, jobs

    def _template(self, spec: JobSpec) -> _Template:
        rare = _rare_fields(spec)
        key = _common_scalars(spec), None if rare == _DEFAULTS else _hashable(rare)
        try:
            return self._templates[key]
        except KeyError:
            template = self._templates[key] = _encode_template(spec, self._directory)
            return template
        except TypeError:
            return _encode_template(spec, self._directory)  # It names the field that cannot be hashed.


def _hashable(values: tuple[object, ...]) -> object:
    try:
        hash(values)
    except TypeError:
        return repr(values)
    return values


def _checked_command(command: object) -> list[str]:
    if isinstance(command, str):
        raise InvalidInput(
            f"command: {quoted(command)} is one string, and no shell will split it. "
            "Give a list such as ['python', 'train.py'], or ['sh', '-c', TEXT] to use a shell."
        )
    if not isinstance(command, Sequence) or isinstance(command, bytes):
        raise fields.wrong_type("command", command, "a list of strings")
    return [fields.text(f"command[{index}]", word) for index, word in enumerate(command)]


def _fill_texts(field: str, filled: MutableMapping[str, str], given: Mapping[str, str]) -> None:
    for name, value in fields.mapping(field, given).items():
        try:
            filled[name] = value
        except (TypeError, ValueError):
            name = fields.text(field, name)
            filled[name] = fields.text(f"{field}.{name}", value)


def _encode_template(spec: JobSpec, directory: str) -> _Template:
    message = model.JobSpec(
        image=fields.text("image", spec.image),
        application=fields.text("application", spec.application),
        setup=fields.text("setup", spec.setup),
        files=input_files.encode(spec.files or ()),
        ports=fields.whole("ports", spec.ports, 0, limits.PORTS),
        held=bool(spec.hold),
    )
    if spec.working_directory is not None:
        given = fields.text("working_directory", spec.working_directory)
        directory = given and os.path.join(directory, given)  # noqa: PTH118
        message.needs_directory = bool(given)
    message.working_directory = fields.text("working_directory", directory)
    if spec.grace is not None:
        message.grace_seconds = fields.seconds("grace", spec.grace)
    if spec.array is not None:
        message.array.start, message.array.count = _array_bounds(spec.array)
    needs_tasks = ""
    for limit in ("max_running", "max_failures"):
        if (most := getattr(spec, limit)) is not None:
            setattr(message.array, limit, fields.whole(limit, most, 1, limits.JOBS_PER_REQUEST))
            needs_tasks = limit if spec.array is None else ""
    _fill_scheduling(message.scheduling, spec)
    return message.SerializeToString(), spec.nodes * (message.array.count or 1), needs_tasks


def _array_bounds(array: range) -> tuple[int, int]:
    if not isinstance(array, range):
        raise fields.wrong_type("array", array, "a range, as in range(100)")
    if array.step != 1 or not 0 <= array.start < array.stop <= fields.UINT32_MAX:
        raise InvalidInput(
            f"array: needs one or more consecutive indices, from 0 up and below {fields.UINT32_MAX:,}."
        )
    return array.start, array.stop - array.start


def _fill_scheduling(scheduling: model.Scheduling, spec: JobSpec) -> None:
    scheduling.queue = fields.text("queue", spec.queue)
    scheduling.job_set = fields.text("job_set", spec.job_set)
    scheduling.priority = fields.whole("priority", spec.priority, -limits.PRIORITY, limits.PRIORITY)
    scheduling.priority_class = fields.text("priority_class", spec.priority_class)
    scheduling.movable = bool(spec.movable)
    _fill_gang(scheduling, spec)
    fill_gang_rules(scheduling, spec)
    fill_retry(scheduling, spec)
    _fill_locality(scheduling, spec)
    if spec.time_limit is not None:
        scheduling.time_limit_seconds = fields.seconds("time_limit", spec.time_limit)

    gpus = spec.gpus
    if isinstance(gpus, str) and ":" in gpus:
        models, _, gpus = fields.text("gpus", gpus).rpartition(":")
        if not all(models.split(",")):
            raise InvalidInput("gpus: a model is missing before ':'. Write it like 2, 0.5 or h100:8.")
        scheduling.selectors.add(key=GPU_MODEL_LABEL, values=models.split(","))
    scheduling.resources.update(amounts_of(spec.cpu, spec.memory, gpus, spec.resources))

    if spec.selectors != ():
        scheduling.selectors.extend(_selectors("selectors", spec.selectors))
    if spec.affinity != ():
        for choice in fields.several(spec.affinity):
            rules = choice.split() if isinstance(choice, str) else choice
            scheduling.any_of.add(all_of=_selectors("affinity", rules))
    if spec.host_ports != ():
        ports = fields.several(spec.host_ports)
        scheduling.host_ports.extend(fields.whole("host_ports", port, 1, 65_535) for port in ports)
    if spec.tolerations != ():
        scheduling.tolerations.extend(_tolerations(spec.tolerations))


def _fill_locality(scheduling: model.Scheduling, spec: JobSpec) -> None:
    # With a step, that is what reads the data sets.
    if spec.data and spec.prepare is None:
        scheduling.locality.data.extend(dict.fromkeys(fields.texts("data", spec.data)))
    if spec.local_wait is not None:
        scheduling.locality.wait_seconds = fields.seconds("local_wait", spec.local_wait)
    if spec.spread or spec.allow_lost:
        scheduling.locality.spread, scheduling.locality.allow_lost = bool(spec.spread), bool(spec.allow_lost)


def amounts_of(cpu: object, memory: object, gpus: object, others: object) -> dict[str, str]:
    amounts = {}
    for name, amount in ((CPU, cpu), (MEMORY, memory), (GPU, gpus)):
        if amount is not None:
            amounts[name] = fields.quantity(f"resources.{name}", amount)
    if others is not None:
        for name, amount in fields.mapping("resources", others).items():
            if (name := fields.text("resources", name)) in amounts:
                raise InvalidInput(f"resources.{name}: is given twice. Leave one out.")
            amounts[name] = fields.quantity(f"resources.{name}", amount)
    return amounts


def _fill_gang(scheduling: model.Scheduling, spec: JobSpec) -> None:
    if (nodes := fields.whole("nodes", spec.nodes, 1, limits.GANG_SIZE)) > 1:
        scheduling.gang_size = nodes
    if spec.min_nodes is not None:
        scheduling.gang_min = fields.whole("min_nodes", spec.min_nodes, 1, limits.GANG_SIZE)
    if spec.start_timeout is not None:
        scheduling.start_timeout_seconds = fields.seconds("start_timeout", spec.start_timeout)
    scheduling.same = fields.text("same", spec.same)
    if spec.near:
        labels = ",".join(fields.texts("near", spec.near)).split(",")
        scheduling.near.extend(label.strip() for label in labels)


def _selectors(field: str, given: object) -> list[model.Selector]:
    if isinstance(given, Mapping):
        return [
            model.Selector(key=fields.text(field, key), values=fields.texts(field, values))
            for key, values in given.items()
        ]
    return [_selector(field, rule) for rule in fields.texts(field, given)]


def _selector(field: str, rule: str) -> model.Selector:
    if match := _COMPARISON.fullmatch(rule):
        key, bound = match[1].strip(), int(match[3])
        return (
            model.Selector(key=key, above=bound) if match[2] == ">" else model.Selector(key=key, below=bound)
        )
    if not (match := _SELECTOR.fullmatch(rule)):
        raise InvalidInput(
            f"{field}: {quoted(rule)} is not a selector. "
            "Write KEY=VALUE[,VALUE], KEY!=VALUE, KEY, !KEY, or with a whole number KEY>N or KEY<N."
        )
    values = [value.strip() for value in match[5].split(",")] if match[5] else []
    return model.Selector(
        key=(match[2] or match[3]).strip(), values=values, negated=bool(match[1] or match[4])
    )


def _tolerations(given: object) -> Iterator[model.Toleration]:
    if isinstance(given, Mapping):
        for key, value in given.items():
            checked = None if value is None else fields.text("tolerations", value)
            yield model.Toleration(key=fields.text("tolerations", key), value=checked)
        return
    for rule in fields.texts("tolerations", given):
        key, equals, value = rule.partition("=")
        yield model.Toleration(key=key, value=value if equals else None)
