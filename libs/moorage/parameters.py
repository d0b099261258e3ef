"""A sweep's parameters: from what people type to the wire, with every value kept as text."""

import csv
import difflib
import math
import numbers
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from moorage import fields
from moorage.specs import JobSpec
from moorage_core import limits
from moorage_core.errors import InvalidInput, LimitExceeded, quoted
from moorage_core.sweeps import PLACEHOLDER, check_array
from moorage_wire import model_pb2 as model

_RANGE = re.compile(r"(-?\d{1,18})\.\.(-?\d{1,18})(?:\.\.-?(\d{1,18}))?", re.ASCII)
_LIKE_A_RANGE = re.compile(r"[-+]?\.?\d[-+.\de]*\.\.[-+.\de]*", re.ASCII | re.IGNORECASE)
_PADDED = re.compile(r"-?0\d")
# After a dollar, braces are a shell's.
_BRACES = re.compile(r"(?<!\$)\{( *)([A-Za-z_][A-Za-z0-9_-]{0,63})( *)\}")
_AWK_STATEMENTS = ("print", "next", "exit", "getline")
_NEAR = 0.8
# A parameter that appears nowhere is more likely to be what was meant.
_NEAR_IF_UNUSED = 0.6


def fill_parameters(message: model.JobSpec, spec: JobSpec) -> int:
    """Adds the spec's grid and table to a message that has its command. Returns the number of tasks."""
    array = message.array
    if spec.array is not None:
        raise InvalidInput("array: a sweep's tasks come from its parameters. Leave the array out.")
    for name, values in fields.mapping("grid", {} if spec.grid is None else spec.grid).items():
        array.grid.append(_parameter(fields.text("grid", name), values))
    if spec.params is not None:
        array.table.extend(_columns(spec.params))
    field = "grid" if spec.params is None else "params"
    if not array.grid and not array.table:
        raise InvalidInput(f"{field}: it has no parameters. Give at least one.")
    if (size := array.ByteSize()) > limits.PARAMETER_BYTES:
        raise LimitExceeded(
            f"{field}: the values take {size:,} bytes, and the most is {limits.PARAMETER_BYTES:,}. "
            "Split the sweep, or use a grid with ranges."
        )
    try:
        array.count = check_array(array)
    except (InvalidInput, LimitExceeded) as error:
        raise type(error)(field + str(error).removeprefix("array")) from None
    names = [parameter.name for parameter in (*array.table, *array.grid)]
    _refuse_unfilled_places(message, names)
    texts = {"command": message.command[:], "env": list(message.env.values())}
    everything = "\0".join(text for field in texts for text in texts[field])
    used = set(PLACEHOLDER.findall(everything))
    unused = [name for name in names if name not in used]
    _refuse_other_notations(texts, unused, f"{everything}\0{message.setup}")
    _refuse_near_misses(texts, names, unused)
    if not used.intersection(names) and "MOORAGE_PARAM_" not in everything + message.setup:
        _refuse_strangers(texts, names)
    return array.count


def _parameter(name: str, given: object) -> model.Parameter:
    field = f"grid.{name}"
    values = _parse_values(field, given) if isinstance(given, str) else given
    if isinstance(values, Mapping | set | frozenset | bytes) or not isinstance(values, Collection):
        raise fields.wrong_type(field, values, "a list, a range, or text such as 'a,b' or '0..9'")
    if isinstance(values, range) and values and max(map(abs, (values[0], values[-1], values.step))) < 1 << 62:
        _check_count(field, values)
        return model.Parameter(name=name, first=values.start, step=values.step, count=len(values))
    _check_count(field, values)
    return model.Parameter(name=name, values=[_text(field, value) for value in values])


def _check_count(field: str, values: Collection[object]) -> None:
    most = limits.JOBS_PER_REQUEST
    # A range may be too long for len().
    if not 0 < len(values[: most + 1] if isinstance(values, range) else values) <= most:
        raise InvalidInput(f"{field}: it has no values, or too many. Give 1 to {most:,}.")


def _parse_values(field: str, text: str) -> Sequence[str] | range:
    """From "a,b", "0..9" and "0..90..10", or a mix. As in CSV, double quotes protect a comma."""
    if re.search(r"(?:^|,)\s*(?:,|$)", re.sub(r'"[^"]*"', "quoted", text)):
        raise InvalidInput(f'{field}: {quoted(text)} lacks a value. For an empty one, write "".')
    try:
        [items] = csv.reader([text], skipinitialspace=True, strict=True)
    except csv.Error:
        raise InvalidInput(
            f"{field}: {quoted(text)} has a line break or a stray quote. "
            'Write a,b or, for values with commas, "1,2","3,4".'
        ) from None
    parts = [_expanded(field, item) if ".." in item and f'"{item}"' not in text else [item] for item in items]
    if len(parts) == 1:
        return parts[0]
    _check_count(field, range(sum(map(len, parts))))
    return [str(value) for part in parts for value in part]


def _expanded(field: str, item: str) -> Sequence[str] | range:
    """Both ends of a range belong to it, and zeros in front set the width, as in a shell's {007..010}."""
    match = _RANGE.fullmatch(item.strip())
    if not match or not int(match[3] or 1):
        if _LIKE_A_RANGE.fullmatch(item.strip()):
            raise InvalidInput(
                f"{field}: {quoted(item)} is not a range of whole numbers. "
                "Write FIRST..LAST or FIRST..LAST..STEP, or list the values with commas."
            )
        return [item]
    first, last = int(match[1]), int(match[2])
    direction = int(math.copysign(1, last - first))
    values = range(first, last + direction, int(match[3] or 1) * direction)
    _check_count(field, values)
    if width := max((len(end) for end in match.group(1, 2) if _PADDED.match(end)), default=0):
        return [f"{value:0{width}}" for value in values]
    return values


def _columns(rows: Sequence[Mapping[str, object]]) -> list[model.Parameter]:
    if isinstance(rows, str) or not isinstance(rows, Sequence):
        raise fields.wrong_type("params", rows, "a list of dicts, as from moorage.read_parameters(path)")
    if not rows:
        raise InvalidInput("params: it has no rows. Give at least one.")
    names = fields.mapping("params[0]", rows[0]).keys()
    for index, row in enumerate(rows):
        if odd := fields.mapping(f"params[{index}]", row).keys() ^ names:
            raise InvalidInput(
                f"params[{index}]: only one of it and the first row has {quoted(str(odd.pop()))}. "
                "Give each row every parameter."
            )
    return [
        model.Parameter(name=fields.text("params", name), values=[_text(field, row[name]) for row in rows])
        for name in names
        for field in [f"params.{name}"]
    ]


def _text(field: str, value: object) -> str:
    return str(value) if isinstance(value, numbers.Number) else fields.text(field, value)


def _refuse_unfilled_places(message: model.JobSpec, names: Sequence[str]) -> None:
    """All tasks share these settings, so a parameter in one would stay as it is written."""
    in_command = "Use it in the command or a variable instead."
    places = {
        "working_directory": (message.working_directory, "Let the command change into it."),
        "setup": (message.setup, 'Write "$MOORAGE_PARAM_{}" there.'),
        "image": (message.image, "Make one sweep for each image."),
        "labels": (" ".join(message.labels.values()), "A task shows its parameters without a label."),
        "files": (" ".join(f"{file.url} {file.path}" for file in message.files), in_command),
    }
    for field, (text, remedy) in places.items():
        for name in PLACEHOLDER.findall(text):
            if name in names:
                raise InvalidInput(
                    f"{field}: {{{name}}} is filled in only in the command and in variables. "
                    + remedy.format(name.upper())
                )


def _refuse_other_notations(texts: Mapping[str, Iterable[str]], unused: Sequence[str], scripts: str) -> None:
    """A shell's ${lr} or Python's {lr:.2f}, where nothing else gives the task that parameter."""
    for name in unused:
        variable = f"MOORAGE_PARAM_{name.upper()}"
        if variable in scripts:
            continue
        notation = re.compile(rf"\$\{{{name}\}}|(?<!\$)\{{{name}:[<>+.,\d]*[defgs%]?\}}")
        for field in texts:
            if match := notation.search("\0".join(texts[field])):
                raise InvalidInput(
                    f"{field}: {match[0]} is not filled in. Write {{{name}}} for the value as it was typed, "
                    f'or "${variable}" in a shell\'s script.'
                )


def _refuse_strangers(texts: Mapping[str, Iterable[str]], names: Sequence[str]) -> None:
    """For a sweep that uses none of its parameters, as when a file's first row was taken for its header."""
    for field in texts:
        for name in PLACEHOLDER.findall("\0".join(texts[field])):
            if name not in _AWK_STATEMENTS:
                raise InvalidInput(
                    f"{field}: "
                    f"{{{name}}} is not a parameter, and none of {quoted(', '.join(names))} is used. "
                    "Check the names. If the braces are the program's own, put a space inside them."
                )


def _refuse_near_misses(
    texts: Mapping[str, Iterable[str]], names: Sequence[str], unused: Sequence[str]
) -> None:
    found = [(field, match) for field in texts for text in texts[field] for match in _BRACES.finditer(text)]
    for field, match in found:
        word, spaced = match[2], bool(match[1] or match[3])
        if spaced:
            meant = word if word in unused else None
        elif word in names or word in _AWK_STATEMENTS:
            continue
        else:
            # A whole argument in braces is hardly a program's own.
            whole = match.string.rpartition("=")[2] == match[0]
            meant = _nearest(word, names, _NEAR) or _nearest(word, unused, 0 if whole else _NEAR_IF_UNUSED)
        if meant:
            other = "" if spaced else " If the braces are the program's own, put a space inside them."
            raise InvalidInput(f"{field}: {match[0]} is not a parameter. Did you mean {{{meant}}}?{other}")


def _nearest(word: str, names: Sequence[str], cutoff: float) -> str | None:
    word = word.lower().replace("-", "_")
    spelled = {name.lower(): name for name in names}
    swapped = [name for name in spelled if sorted(name) == sorted(word)]
    near = swapped or difflib.get_close_matches(word, spelled, 1, cutoff)
    return spelled[near[0]] if near else None
