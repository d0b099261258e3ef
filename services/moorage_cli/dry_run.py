"""What --dry-run prints: the commands that would run."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import fields as fields_of
from itertools import islice

from moorage import Client, Gang, JobSpec, Unavailable
from moorage.dependencies import CONDITIONS
from moorage.encoding import encode_one
from moorage_cli.terminal import counted, plain, print_json_array, say, write
from moorage_core.sweeps import parameters_of, substitute

_LINES_PER_WRITE = 1_000
_UNSET = JobSpec(())
# A task's own entries say these better.
_PER_TASK = ("command", "grid", "params", "array", "name")


def rehearse(client: Client, specs: JobSpec | Gang | Sequence[JobSpec | Gang]) -> None:
    try:
        client.check(specs)
    except Unavailable as error:
        say(f"Amounts, queues and earlier jobs were not checked. {error}")


def print_tasks(spec: JobSpec | Gang, as_json: bool) -> None:
    if as_json:
        print_json_array(_pages(_tasks(spec)))
    else:
        _write_lines(_command_line(task) for task in _tasks(spec))


def print_pipeline(specs: Sequence[JobSpec | Gang], as_json: bool) -> None:
    if as_json:
        print_json_array(_pages(map(_document, specs)))
    else:
        _write_lines(line for spec in specs for line in _lines(spec))
        say(f"{counted(len(specs), 'job')} checked. Nothing was submitted.")


def members_of(spec: JobSpec | Gang) -> Sequence[JobSpec]:
    return spec.specs if isinstance(spec, Gang) else [spec]


def _tasks(spec: JobSpec | Gang) -> Iterator[dict[str, object]]:
    """One for each task of a sweep, and otherwise for each spec."""
    for member in members_of(spec):
        if member.grid is None and member.params is None:
            yield {"command": member.command, "parameters": {}}
            continue
        message = encode_one(member).specs[0]
        words, array = message.command[:], message.array
        for position in range(array.count):
            values = parameters_of(array, position)
            yield {"command": [substitute(word, values) for word in words], "parameters": values}


def _command_line(task: dict[str, object]) -> str:
    assert isinstance(task["command"], Sequence)
    return shlex.join(task["command"])


def _settings(spec: JobSpec) -> dict[str, object]:
    settings = {
        field.name: value
        for field in fields_of(spec)
        if field.name not in _PER_TASK and (value := getattr(spec, field.name)) != getattr(_UNSET, field.name)
    }
    if isinstance(spec.prepare, JobSpec):
        settings["prepare"] = _document(spec.prepare)
    if spec.array is not None:
        settings["array"] = f"{spec.array[0]}-{spec.array[-1]}"
    return settings


def _document(spec: JobSpec | Gang) -> dict[str, object]:
    members = members_of(spec)
    if len(members) > 1:
        return {"name": members[0].name, "members": list(map(_document, members))}
    return {"name": members[0].name, **_settings(members[0]), "tasks": list(_tasks(spec))}


def _lines(spec: JobSpec | Gang) -> Iterator[str]:
    first = members_of(spec)[0]
    waits = [
        f"{field.replace('_', '-')} {', '.join(parents)}"
        for field in CONDITIONS
        if (parents := getattr(first, field))
    ]
    yield (first.name or "(no name)") + (f" ({'; '.join(waits)})" if waits else "")
    if step := first.prepare:
        yield f"  first: {_command_line({'command': step.command if isinstance(step, JobSpec) else step})}"
    yield from (f"  {_command_line(task)}" for task in _tasks(spec))


def _write_lines(lines: Iterator[str]) -> None:
    while page := list(islice(lines, _LINES_PER_WRITE)):
        write("".join(f"{plain(line)}\n" for line in page).encode())


def _pages(documents: Iterator[dict[str, object]]) -> Iterator[list[dict[str, object]]]:
    return iter(lambda: list(islice(documents, _LINES_PER_WRITE)), [])
