"""Fills a dataclass from a mapping of a policy. Each field's type says how its text is read."""

import dataclasses
import math
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, TypeVar, get_type_hints

from moorage_core.errors import InvalidInput, quoted
from moorage_core.names import check_identifier
from moorage_core.policy.document import Entry
from moorage_core.policy.rules import SECOND_US
from moorage_core.quantities import CPU, GPU, MEMORY, parse_duration

T = TypeVar("T")
# Volcano's arguments that have no field here, each with the values that say what Moorage does anyway.
Foreign = Mapping[str, tuple[bool | int, ...]]

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_RESOURCE_ALIASES = {"nvidia.com/gpu": GPU}


class _Form(NamedTuple):
    key: str = ""
    least: float = 0
    most: float = 1e9


def argument(default: T, *, key: str = "", least: float = 0, most: float = 1e9) -> T:
    """A field with a key of its own, or with bounds on its number."""
    metadata = {_Form: _Form(key, least, most)}
    return dataclasses.field(default_factory=lambda: default, metadata=metadata)


def read_arguments(kind: type[T], entries: Mapping[str, Entry], foreign: Foreign | None = None) -> T:
    """The field `wait_time` has the key `wait-time`, and so has `wait_time_us`, which is a duration.

    A field of type `Mapping[str, float]` gathers the keys `KEY.RESOURCE`.
    """
    foreign = foreign or {}
    hints = get_type_hints(kind)
    fields: dict[str, tuple[str, _Form]] = {}
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        form = field.metadata.get(_Form, _Form())
        key = form.key or field.name.removesuffix("_us").replace("_", "-")
        fields[f"{key}.NAME" if hints[field.name] == Mapping[str, float] else key] = field.name, form
    prefixes = [key.removesuffix("NAME") for key in fields if key.endswith(".NAME")]

    values: dict[str, Any] = {}
    for key, entry in entries.items():
        if foreign.get(key):
            _check_foreign(entry, foreign[key])
        elif prefix := next((prefix for prefix in prefixes if key.startswith(prefix)), None):
            name, form = fields[f"{prefix}NAME"]
            amounts = values.setdefault(name, {})
            amounts[new_resource(key.removeprefix(prefix), entry, amounts)] = _number(entry, form)
        else:
            entry.check_among(key, fields, "key", foreign)
            name, form = fields[key]
            values[name] = _value(entry, name, hints[name], form)
    return kind(**values)


def read_truth(entry: Entry) -> bool:
    if entry.text().lower() not in _TRUTH:
        raise entry.refusal(f"{entry.name}: {quoted(entry.text())} is neither true nor false. Give one.")
    return _TRUTH[entry.text().lower()]


def resource_name(text: str) -> str:
    """Moorage's name for it. Near misses of the built-in names are refused, as they would match nothing."""
    check_identifier(text, "resource")
    name = _RESOURCE_ALIASES.get(text, text)
    meant = _RESOURCE_ALIASES.get(text.lower(), text.lower().removesuffix("s"))
    if meant != name and meant in (CPU, MEMORY, GPU):
        raise InvalidInput(f"{name!r} would match no resource. Write it as {meant!r}.")
    return name


def new_resource(text: str, entry: Entry, taken: Collection[str]) -> str:
    with entry.blamed():
        name = resource_name(text)
    if name in taken:
        raise entry.refusal(f"{name!r} is given twice, under two of its names. Keep one.")
    return name


def _value(entry: Entry, name: str, hint: object, form: _Form) -> object:
    if hint is bool:
        return read_truth(entry)
    if hint is str:
        return entry.text()
    if hint is float:
        return _number(entry, form)
    if hint is int and name.endswith("_us"):
        with entry.blamed():
            return math.ceil(parse_duration(entry.text(), entry.name) * SECOND_US)
    if hint is int:
        number = _number(entry, form)
        if not number.is_integer():
            raise entry.refusal(f"{entry.name}: {quoted(entry.text())} is not whole. Round it.")
        return int(number)
    if hint == tuple[str, ...]:
        for word in entry.words():
            with word.blamed():
                check_identifier(word.text(), entry.name)
        return tuple(dict.fromkeys(word.text() for word in entry.words()))
    raise TypeError(f"the field {name!r} has the type {hint}, which no argument can have")


def _number(entry: Entry, form: _Form) -> float:
    text = entry.text()
    is_number = len(text) <= 40 and _NUMBER.fullmatch(text)
    if not (is_number and form.least <= float(text) <= form.most):
        raise entry.refusal(
            f"{entry.name}: {quoted(text)} is {'out of range' if is_number else 'not a number'}. "
            f"Give a number from {form.least:.12g} to {form.most:.12g}."
        )
    return float(text)


def _check_foreign(entry: Entry, honoured: tuple[bool | int, ...]) -> None:
    given = read_truth(entry) if isinstance(honoured[0], bool) else _number(entry, _Form())
    if given not in honoured:
        raise entry.refusal(
            f"{entry.name}: Moorage does not support Volcano's setting {quoted(entry.text())}. "
            f"Remove it, or give {str(honoured[0]).lower()}."
        )
