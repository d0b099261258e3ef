"""Specs as submit requests that each keep within the api's limits."""

import operator
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from moorage import fields
from moorage.specs import Gang, JobSpec
from moorage_core import limits
from moorage_core.errors import InvalidInput, LimitExceeded, MoorageError, quoted
from moorage_core.quantities import CPU, GPU, MEMORY
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model

GPU_MODEL_LABEL = "gpu-model"

# Room for the request's id and flags, and for each spec's tag and length.
_REQUEST_OVERHEAD_BYTES = 256
_SPEC_OVERHEAD_BYTES = 4
_SELECTOR = re.compile(r"(!?)([^!=<>]+)|([^!=<>]+)(!?)=([^=]+)")
_COMPARISON = re.compile(r"([^!=<>]+)([<>]) *(-?\d{1,18}) *", re.ASCII)
_BLAMED_SPEC = re.compile(r"specs\[(\d+)\]")

# The fields that a batch's specs tend to have in common.
_common_scalars = operator.attrgetter(
    "queue", "job_set", "cpu", "memory", "gpus", "priority", "time_limit", "grace", "nodes", "array",
    "image", "working_directory", "priority_class", "min_nodes", "same", "start_timeout",
)  # fmt: skip
_NO_RULES = (None, (), (), (), (), ())


def encode_one(spec: JobSpec | Gang) -> api.SubmitRequest:
    request = api.SubmitRequest()
    _Encoder().add(request.specs.add, spec)
    return request


def encode_many(specs: Sequence[JobSpec | Gang]) -> list[api.SubmitRequest]:
    """A gang is never split between two requests."""
    encoder, requests = _Encoder(), [api.SubmitRequest()]
    part, part_bytes, part_jobs, count = requests[0].specs, _REQUEST_OVERHEAD_BYTES, 0, 0
    for index, spec in enumerate(specs):
        try:
            size, jobs = encoder.add(part.add, spec)
        except MoorageError as error:
            raise type(error)(f"specs[{index}].{error}") from None
        part_bytes, part_jobs, before, count = part_bytes + size, part_jobs + jobs, count, len(part)
        if before and (
            count > limits.SPECS_PER_REQUEST
            or part_bytes > limits.REQUEST_BYTES
            or part_jobs > limits.JOBS_PER_REQUEST
        ):
            requests.append(api.SubmitRequest(specs=part[before:]))
            del part[before:]
            part, part_bytes, part_jobs = requests[-1].specs, _REQUEST_OVERHEAD_BYTES + size, jobs
            count -= before
    return requests if specs else []


def renumbered(message: str, parts: Sequence[api.SubmitRequest]) -> str:
    """The api's complaint about the last of `parts`, with the spec's index as in the caller's list."""
    if blamed := _BLAMED_SPEC.match(message):
        entry, words = int(blamed[1]), message[blamed.end() :]
    elif len(parts[-1].specs) == 1 and re.match(r"\S+: ", message):
        entry, words = 0, f".{message}"
    else:
        return message
    entry += sum(len(part.specs) for part in parts[:-1])
    joins = bytes(spec.joins_gang for part in parts for spec in part.specs)
    member = f".specs[{entry - joins.rindex(0, 0, entry + 1)}]" if any(joins[entry : entry + 2]) else ""
    return f"specs[{joins.count(0, 0, entry + 1) - 1}]{member}{words}"


class _Encoder:
    """Encodes once what the specs of one batch have in common."""

    def __init__(self) -> None:
        self._templates: dict[tuple[object, ...], tuple[bytes, int]] = {}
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
        template, jobs = self._template(spec)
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
            _fill_env(message, spec.env)
        if (size := message.ByteSize()) > limits.SPEC_BYTES:
            largest = max(message.ListFields(), key=lambda field: len(str(field[1])))[0].name
            raise LimitExceeded(
                f"{largest}: makes the spec {size:,} bytes, and the most is {limits.SPEC_BYTES:,}. "
                "Put large input in a file."
            )
        return size + _SPEC_OVERHEAD_BYTES, jobs

    def _template(self, spec: JobSpec) -> tuple[bytes, int]:
        rules = spec.resources, spec.selectors, spec.tolerations, spec.affinity, spec.host_ports, spec.near
        key = _common_scalars(spec), None if rules == _NO_RULES else repr(rules)
        try:
            return self._templates[key]
        except KeyError:
            template = self._templates[key] = _encode_template(spec, self._directory)
            return template
        except TypeError:
            return _encode_template(spec, self._directory)  # It names the field that cannot be hashed.


def _checked_command(command: object) -> list[str]:
    if isinstance(command, str):
        raise InvalidInput(
            f"command: {quoted(command)} is one string, and no shell will split it. "
            "Give a list such as ['python', 'train.py'], or ['sh', '-c', TEXT] to use a shell."
        )
    if not isinstance(command, Sequence) or isinstance(command, bytes):
        raise fields.wrong_type("command", command, "a list of strings")
    return [fields.text(f"command[{index}]", word) for index, word in enumerate(command)]


def _fill_env(message: model.JobSpec, env: Mapping[str, str]) -> None:
    variables = message.env
    for name, value in fields.mapping("env", env).items():
        try:
            variables[name] = value
        except (TypeError, ValueError):
            name = fields.text("env", name)
            variables[name] = fields.text(f"env.{name}", value)


def _encode_template(spec: JobSpec, directory: str) -> tuple[bytes, int]:
    message = model.JobSpec(image=fields.text("image", spec.image))
    if spec.working_directory is not None:
        given = fields.text("working_directory", spec.working_directory)
        directory = given and os.path.join(directory, given)  # noqa: PTH118
    message.working_directory = fields.text("working_directory", directory)
    if spec.grace is not None:
        message.grace_seconds = fields.seconds("grace", spec.grace)
    if spec.array is not None:
        message.array.start, message.array.count = _array_bounds(spec.array)
    _fill_scheduling(message.scheduling, spec)
    return message.SerializeToString(), spec.nodes * (message.array.count or 1)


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
    _fill_gang(scheduling, spec)
    if spec.time_limit is not None:
        scheduling.time_limit_seconds = fields.seconds("time_limit", spec.time_limit)

    gpus = spec.gpus
    if isinstance(gpus, str) and ":" in gpus:
        models, _, gpus = fields.text("gpus", gpus).rpartition(":")
        if not all(models.split(",")):
            raise InvalidInput("gpus: a model is missing before ':'. Write it like 2, 0.5 or h100:8.")
        scheduling.selectors.add(key=GPU_MODEL_LABEL, values=models.split(","))
    amounts = scheduling.resources
    for name, amount in ((CPU, spec.cpu), (MEMORY, spec.memory), (GPU, gpus)):
        if amount is not None:
            amounts[name] = fields.quantity(f"resources.{name}", amount)
    if spec.resources is not None:
        for name, amount in fields.mapping("resources", spec.resources).items():
            if (name := fields.text("resources", name)) in amounts:
                raise InvalidInput(f"resources.{name}: is given twice. Leave one out.")
            amounts[name] = fields.quantity(f"resources.{name}", amount)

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
