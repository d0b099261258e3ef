"""Checks job specs, and reduces them to the columns that the scheduler sees."""

import hashlib
from collections.abc import Sequence

from moorage_core import columns, limits
from moorage_core.columns import U4, U8
from moorage_core.errors import InvalidInput, LimitExceeded, quoted
from moorage_core.jobs import key_digest, name_digest
from moorage_core.names import check_labels, check_text
from moorage_core.process_checks import check_process
from moorage_core.references import is_name
from moorage_core.sweeps import check_array
from moorage_core.terms import terms_for
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_CONDITIONS = frozenset(model.Condition.values())
# The fields of Scheduling in which the specs of one gang may differ.
_PER_MEMBER = frozenset({"resources", "selectors", "tolerations", "any_of", "host_ports", "gang_size"})


def spec_field(index: int, specs: int) -> str:
    """What goes before a field's name in a message about one of several specs."""
    return f"specs[{index}]." if specs > 1 else ""


def prepare(specs: Sequence[model.JobSpec], dry_run: bool = False) -> log.Submitted:
    """The submit order for `specs`, less its spec block, and for a dry run its names and keys.

    Raises on the first fault.
    """
    if not specs:
        raise InvalidInput("specs: none was given. Give at least one job.")
    if len(specs) > limits.SPECS_PER_REQUEST:
        raise LimitExceeded(
            f"specs: {len(specs)} is too many. Send at most {limits.SPECS_PER_REQUEST} at once."
        )
    order = log.Submitted()
    known: dict[tuple[bytes, bool, int, int], tuple[int, str, int, bool]] = {}
    terms_index, sizes, names, keys, joins = [], [], [], [], []
    for index, spec in enumerate(specs):
        try:
            is_array = spec.HasField("array")
            bounds = (spec.array.max_running, spec.array.max_failures) if is_array else (0, 0)
            scheduling = spec.scheduling.SerializeToString(), bool(spec.image), *bounds
            if scheduling not in known:
                terms = terms_for(spec.scheduling, needs_images=scheduling[1])
                terms.max_running, terms.max_failures = bounds
                known[scheduling] = len(order.terms), terms.queue, terms.gang_size, bool(terms.gang_id)
                order.terms.append(terms)
            number, queue, gang_size, is_member = known[scheduling]
            if is_member:
                _check_member(spec)
                gang_size = 1
            name, key = spec.name, spec.key
            _check_identity(name, key, spec.external_id)
            if labels := spec.labels:
                check_labels(labels)
            check_process(spec, spec.array.ByteSize() if is_array else 0)
            sizes.append(_array_size(spec.array, gang_size) if is_array else gang_size)
        except (InvalidInput, LimitExceeded) as error:
            raise type(error)(f"{spec_field(index, len(specs))}{error}") from None
        terms_index.append(number)
        if not dry_run:
            names.append(name_digest(name))
            keys.append(key_digest(queue, key))
        joins.append(spec.joins_gang)
    _form_gangs(order, specs, terms_index, joins)
    if sum(sizes) > limits.JOBS_PER_REQUEST:
        raise LimitExceeded(
            f"specs: {sum(sizes)} jobs is too many. Send at most {limits.JOBS_PER_REQUEST} at once."
        )
    key_halves = columns.unpack(b"".join(keys), U8)
    order.entry, order.terms_index = columns.pack(range(len(sizes)), U4), columns.pack(terms_index, U4)
    order.count, order.name_hash = columns.pack(sizes, U4), b"".join(names)
    order.key_low, order.key_high = key_halves[::2].tobytes(), key_halves[1::2].tobytes()
    order.joins = bytes(joins)
    return order


def _form_gangs(
    order: log.Submitted, specs: Sequence[model.JobSpec], terms_index: list[int], joins: list[bool]
) -> None:
    """Gives the specs of each mixed gang terms of the whole, and checks every gang's minimum."""
    roles: dict[int, list[int]] = {}
    for index in (index for index, joined in enumerate(joins) if joined):
        if not index:
            raise InvalidInput(f"{spec_field(0, len(specs))}joins_gang: no spec comes before it. Unset it.")
        if not joins[index - 1]:
            members = roles[index - 1] = [index - 1]
        members.append(index)
    for members in roles.values():
        parts = [order.terms[terms_index[index]] for index in members]
        for index, terms in zip(members, _joined(specs, members, parts), strict=True):
            terms_index[index] = len(order.terms)
            order.terms.append(terms)
    for number in set(terms_index):
        terms = order.terms[number]
        terms.gang_min = terms.gang_min or terms.gang_size
        if terms.HasField("gang_rules") and terms.gang_size == 1:
            field = spec_field(terms_index.index(number), len(specs))
            raise InvalidInput(
                f"{field}gang_rules: they are for gangs. Give it more members, or use retries."
            )
        if terms.movable and terms.gang_min < terms.gang_size:
            raise InvalidInput(
                f"{spec_field(terms_index.index(number), len(specs))}movable: only a gang of a fixed size "
                "can be moved. Leave out movable or gang_min (--min-nodes)."
            )
        if terms.gang_min > terms.gang_size:
            raise InvalidInput(
                f"{spec_field(terms_index.index(number), len(specs))}gang_min: {terms.gang_min} is more than "
                f"the gang's size, {terms.gang_size}. Lower it (--min-nodes)."
            )


def _joined(specs: Sequence[model.JobSpec], members: list[int], parts: list[log.Terms]) -> list[log.Terms]:
    def refusal(index: int, words: str) -> InvalidInput:
        return InvalidInput(f"{spec_field(index, len(specs))}{words}")

    first, size = specs[members[0]], sum(part.gang_size for part in parts)
    if len(members) > limits.SPECS_PER_GANG or size > limits.GANG_SIZE:
        most = f"{limits.SPECS_PER_GANG} specs and {limits.GANG_SIZE} members"
        raise refusal(members[0], f"gang_size: a gang has at most {most}. Split it.")
    for index in members:
        spec = specs[index]
        if spec.scheduling.gang_id:
            raise refusal(index, "gang_id: its members each bring their own spec. Leave out joins_gang.")
        if spec.HasField("array"):
            raise refusal(index, "array: an array cannot be part of a gang. Use gang_size.")
        stated = [(field.name, value, first.scheduling) for field, value in spec.scheduling.ListFields()]
        for name, value, owner in [*stated, ("name", spec.name, first), ("key", spec.key, first)]:
            if value and name not in _PER_MEMBER and value != getattr(owner, name):
                raise refusal(index, f"{name}: it differs from that of the gang's first spec. Leave it out.")
    layout = b"".join(
        part.shape.SerializeToString(deterministic=True) + b"%d;" % part.gang_size for part in parts
    )
    joined = []
    for part in parts:
        joined.append(log.Terms.FromString(parts[0].SerializeToString()))
        joined[-1].shape.CopyFrom(part.shape)
        joined[-1].gang_size = size
        joined[-1].composition = int.from_bytes(hashlib.blake2b(layout, digest_size=8).digest()) | 1
    return joined


def _check_member(spec: model.JobSpec) -> None:
    scheduling = spec.scheduling
    if scheduling.gang_size < 2 or scheduling.gang_min:
        raise InvalidInput("gang_id: give a gang_size of 2 or more with it, and no gang_min.")
    if spec.name or spec.held or spec.after or spec.joins_gang or spec.HasField("array"):
        raise InvalidInput(
            "gang_id: such a member has no name, array, after, held or joins_gang. Leave it out."
        )


def _check_identity(name: str, key: str, external_id: str) -> None:
    if external_id:
        check_text(external_id, "external_id", limits.EXTERNAL_ID_LENGTH)
    if name:
        check_text(name, "name")
        if not is_name(name):
            raise InvalidInput(f"name: {quoted(name)} would be taken for a job number. Put a letter in it.")
    if key:
        check_text(key, "key", limits.KEY_LENGTH)


def _array_size(array: model.Array, gang_size: int) -> int:
    if gang_size > 1:
        raise InvalidInput("array: an array's tasks cannot be gangs. Submit each gang as its own job.")
    if array.ByteSize() > limits.PARAMETER_BYTES:
        raise LimitExceeded(
            f"array: its parameters take over {limits.PARAMETER_BYTES // limits.MIB} MiB. Split the sweep."
        )
    array.count = check_array(array)
    return array.count


def waits_of(specs: Sequence[model.JobSpec]) -> list[commands.Waits]:
    """For Command.waits."""
    waits, total = [], 0
    for index, spec in enumerate(specs):
        if not (spec.held or spec.after or spec.scheduling.HasField("locality")):
            continue
        for dependency in spec.after:
            is_later = dependency.HasField("spec") and dependency.spec >= index
            if (
                is_later
                or not (dependency.job or dependency.HasField("spec"))
                or dependency.condition not in _CONDITIONS
            ):
                raise InvalidInput(
                    f"{spec_field(index, len(specs))}after: "
                    "give a condition, and a job or a spec before this one."
                )
        total += len(spec.after)
        data = spec.scheduling.locality.data
        waits.append(commands.Waits(entry=index, held=spec.held, after=spec.after, data=data))
    if total > limits.DEPENDENCIES_PER_REQUEST:
        raise LimitExceeded(f"after: send at most {limits.DEPENDENCIES_PER_REQUEST} dependencies at once.")
    return waits
