"""Checks job specs, and reduces them to the columns that the scheduler sees."""

import math
from collections.abc import Sequence
from functools import lru_cache

from moorage_core import columns, limits
from moorage_core.columns import U4, U8
from moorage_core.errors import InvalidInput, LimitExceeded, quoted
from moorage_core.jobs import key_digest, name_digest
from moorage_core.names import check_identifier, check_text
from moorage_core.quantities import CPU, GPU, MILLI, check_duration, parse_amount
from moorage_core.references import DEFAULT_QUEUE, is_name
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

# Executors set these, so a spec's own values could not be honoured.
_RESERVED_VARIABLES = frozenset(
    {"CUDA_VISIBLE_DEVICES"}
    | {f"MOORAGE_{name}" for name in ("JOB_ID", "ATTEMPT", "ARRAY_INDEX", "RANK", "WORLD_SIZE", "SANDBOX")}
)


def spec_field(index: int, specs: int) -> str:
    """What goes before a field's name in a message about one of several specs."""
    return f"specs[{index}]." if specs > 1 else ""


def prepare(specs: Sequence[model.JobSpec]) -> log.Submitted:
    """The submit order for `specs`, less its spec block. Raises on the first fault."""
    if not specs:
        raise InvalidInput("specs: none was given. Give at least one job.")
    if len(specs) > limits.SPECS_PER_REQUEST:
        raise LimitExceeded(
            f"specs: {len(specs)} is too many. Send at most {limits.SPECS_PER_REQUEST} at once."
        )
    order = log.Submitted()
    known: dict[tuple[bytes, bool], tuple[int, str, int]] = {}
    terms_index, sizes, names, keys = [], [], [], []
    for index, spec in enumerate(specs):
        try:
            scheduling = spec.scheduling.SerializeToString(), bool(spec.image)
            if scheduling not in known:
                terms = _terms(spec.scheduling, needs_images=scheduling[1])
                known[scheduling] = len(order.terms), terms.queue, terms.gang_size
                order.terms.append(terms)
            number, queue, gang_size = known[scheduling]
            name, key = spec.name, spec.key
            _check_identity(name, key)
            _check_process(spec)
            sizes.append(_array_size(spec.array, gang_size) if spec.HasField("array") else gang_size)
        except (InvalidInput, LimitExceeded) as error:
            raise type(error)(f"{spec_field(index, len(specs))}{error}") from None
        terms_index.append(number)
        names.append(name_digest(name))
        keys.append(key_digest(queue, key))
    if sum(sizes) > limits.JOBS_PER_REQUEST:
        raise LimitExceeded(
            f"specs: {sum(sizes)} jobs is too many. Send at most {limits.JOBS_PER_REQUEST} at once."
        )
    key_halves = columns.unpack(b"".join(keys), U8)
    order.entry, order.terms_index = columns.pack(range(len(sizes)), U4), columns.pack(terms_index, U4)
    order.count, order.name_hash = columns.pack(sizes, U4), b"".join(names)
    order.key_low, order.key_high = key_halves[::2].tobytes(), key_halves[1::2].tobytes()
    return order


def _check_identity(name: str, key: str) -> None:
    if name:
        check_text(name, "name")
        if not is_name(name):
            raise InvalidInput(f"name: {quoted(name)} would be taken for a job number. Put a letter in it.")
    if key:
        check_text(key, "key", limits.KEY_LENGTH)


def _check_process(spec: model.JobSpec) -> None:
    command, size = spec.command[:], spec.ByteSize()
    if not command or not command[0].strip():
        raise InvalidInput("command: it is empty. Give a program to run, and its arguments.")
    if "\0" in "".join(command):
        raise InvalidInput(
            "command: an argument holds a NUL character, which no program can take. Remove it."
        )
    if size > limits.SPEC_BYTES:
        largest = "env" if sum(map(len, spec.env.values())) > sum(map(len, command)) else "command"
        raise LimitExceeded(
            f"{largest}: the job is {size} bytes, and the limit is {limits.SPEC_BYTES}. "
            "Put the data in a file."
        )
    if size > limits.ARGUMENT_BYTES:
        for field, texts in (("command", command), ("env", map("=".join, spec.env.items()))):
            if any(len(text.encode()) > limits.ARGUMENT_BYTES for text in texts):
                raise LimitExceeded(
                    f"{field}: one entry is over Linux's limit of {limits.ARGUMENT_BYTES} bytes. "
                    "Put it in a file."
                )
    if env := spec.env:
        for name in env:
            if not name or "=" in name or "\0" in name or "\0" in env[name]:
                raise InvalidInput(f"env: {quoted(name)} cannot be set. Use a name without '=', and no NUL.")
            if name in _RESERVED_VARIABLES:
                raise InvalidInput(f"env: {name} is set by Moorage for each job. Leave it out.")
    if (directory := spec.working_directory) and (directory[0] != "/" or "\0" in directory):
        raise InvalidInput(
            f"working_directory: {quoted(directory)} is not an absolute path. Start it with '/'."
        )
    if image := spec.image:
        check_text(image, "image", limits.KEY_LENGTH)
    if grace := spec.grace_seconds:
        check_duration(grace, "grace_seconds")


def _array_size(array: model.Array, gang_size: int) -> int:
    if gang_size > 1:
        raise InvalidInput("array: an array's tasks cannot be gangs. Submit each gang as its own job.")
    if not 0 < array.count <= limits.JOBS_PER_REQUEST:
        raise InvalidInput(
            f"array: {array.count} tasks is out of range. Give 1 to {limits.JOBS_PER_REQUEST}."
        )
    return array.count


def _terms(scheduling: model.Scheduling, needs_images: bool) -> log.Terms:
    queue = scheduling.queue or DEFAULT_QUEUE
    check_identifier(queue, "queue")
    check_text(scheduling.job_set, "job_set")
    if abs(scheduling.priority) > limits.PRIORITY:
        raise InvalidInput(
            f"priority: {scheduling.priority} is out of range. Keep it within ±{limits.PRIORITY}."
        )
    if scheduling.gang_size > limits.GANG_SIZE:
        raise LimitExceeded(f"gang_size: {scheduling.gang_size} is too many. The most is {limits.GANG_SIZE}.")
    terms = log.Terms(
        queue=queue,
        job_set=scheduling.job_set,
        priority=scheduling.priority,
        gang_size=scheduling.gang_size or 1,
        time_limit_us=math.ceil(check_duration(scheduling.time_limit_seconds, "time_limit_seconds") * 1e6),
    )
    terms.shape.needs_images = needs_images
    _fill_requests(terms.shape, scheduling)
    if scheduling.selectors or scheduling.tolerations:
        _fill_constraints(terms.shape, scheduling)
    return terms


def _fill_requests(shape: log.Shape, scheduling: model.Scheduling) -> None:
    resources = {CPU: "1", **scheduling.resources}
    if len(resources) > limits.RESOURCE_NAMES:
        raise LimitExceeded(
            f"resources: {len(resources)} names is too many. The most is {limits.RESOURCE_NAMES}."
        )
    for name, text in resources.items():
        if amount := _request(name, text):
            shape.requests[name] = amount


@lru_cache(maxsize=4096)
def _request(name: str, text: str) -> int:
    check_identifier(name, "resources")
    amount = parse_amount(name, text, f"resources.{name}")
    if name == GPU and amount > MILLI and amount % MILLI:
        raise InvalidInput(
            f"resources.gpu: {quoted(text)} is neither part of one GPU nor whole GPUs. "
            f"Ask for less than 1, or for {amount // MILLI} or {amount // MILLI + 1}."
        )
    return amount


def _fill_constraints(shape: log.Shape, scheduling: model.Scheduling) -> None:
    for field, count in (
        ("selectors", len(scheduling.selectors)),
        ("tolerations", len(scheduling.tolerations)),
    ):
        if count > limits.RULES_PER_SPEC:
            raise LimitExceeded(f"{field}: {count} is too many. The most is {limits.RULES_PER_SPEC}.")
    for selector in scheduling.selectors:
        check_identifier(selector.key, "selectors")
        if len(selector.values) > limits.VALUES_PER_SELECTOR:
            raise LimitExceeded(
                f"selectors.{selector.key}: list at most {limits.VALUES_PER_SELECTOR} values."
            )
        for value in selector.values:
            check_text(value, f"selectors.{selector.key}", 2 * limits.NAME_LENGTH)
        shape.selectors.add(key=selector.key, values=sorted(set(selector.values)), negated=selector.negated)
    for toleration in scheduling.tolerations:
        check_identifier(toleration.key, "tolerations")
        check_text(toleration.value, f"tolerations.{toleration.key}")
        shape.tolerations.append(toleration)
    shape.selectors.sort(key=model.Selector.SerializeToString)
    shape.tolerations.sort(key=model.Toleration.SerializeToString)
