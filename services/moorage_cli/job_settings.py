"""What can be said about a job in text. One table serves as flags and as the keys of job files."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

import click

from moorage import InvalidInput, read_parameters
from moorage.failure_rules import GANG_ACTIONS, RETRY_CAUSES
from moorage_cli.amounts import parse_amounts
from moorage_cli.job_files.command_lines import split_command
from moorage_core.errors import quoted
from moorage_core.quantities import parse_duration

Function = TypeVar("Function", bound=Callable[..., Any])

_ACTIONS = "|".join(GANG_ACTIONS)


def _as_typed(given: object, _: str) -> object:
    return given


def _whole(text: str, label: str) -> int:
    # Programs that write JSON may spell 2 as 2.0.
    if not (match := re.fullmatch(r"([-+]?\d{1,18})(\.0)?", text.strip(), re.ASCII)):
        raise InvalidInput(f"{label}: {quoted(text)} is not a whole number. Write only digits.")
    return int(match[1])


def _wholes(texts: Sequence[str], label: str) -> list[int]:
    return [_whole(text, label) for text in texts]


def _factor(text: str, label: str) -> float:
    if not re.fullmatch(r"\d{1,3}(\.\d{1,9})?", text.strip(), re.ASCII):
        raise InvalidInput(f"{label}: {quoted(text)} is not a factor. Write it like 1.5 or 2.")
    return float(text)


def _indices(text: str, label: str) -> range:
    match = re.fullmatch(r"(\d{1,18})(?:(?:-|\.\.)(\d{1,18}))?", text.strip(), re.ASCII)
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise InvalidInput(f"{label}: {quoted(text)} is not a range. Write FIRST-LAST, such as 0-999.")
    return range(int(match[1]), int(match[2] or match[1]) + 1)


def _variables(given: Sequence[str], label: str) -> dict[str, str]:
    variables = {}
    for item in given:
        name, equals, value = item.partition("=")
        if not equals and name not in os.environ:
            raise InvalidInput(f"{label}: {quoted(name)} is not set here. Export it, or write NAME=VALUE.")
        variables[name] = value if equals else os.environ[name]
    return variables


def _labels(given: Sequence[str], label: str) -> dict[str, str]:
    labels: dict[str, str] = {}
    for item in given:
        key, equals, value = item.partition("=")
        if not equals:
            raise InvalidInput(f"{label}: {quoted(item)} has no value. Write it like project=atlas.")
        if labels.setdefault(key.strip(), value) != value:
            raise InvalidInput(f"{label}: {quoted(key)} is given twice. A job has one value for it.")
    return labels


def _resources(given: Sequence[str], label: str) -> dict[str, str]:
    return parse_amounts(label, given, "scratch=100G")


def _grid(given: Sequence[str], label: str) -> dict[str, str]:
    grid: dict[str, str] = {}
    for item in given:
        name, equals, values = item.partition("=")
        if not equals:
            raise InvalidInput(f"{label}: {quoted(item)} has no values. Write it like lr=0.1,0.2 or n=0..9.")
        if (name := name.strip()) in grid:
            raise InvalidInput(f"{label}: {quoted(name)} is given twice. List all its values in one.")
        grid[name] = values
    return grid


def _command(text: str, label: str) -> list[str]:
    try:
        return split_command(text)
    except InvalidInput as error:
        raise InvalidInput(f"{label}: {str(error).removeprefix('command: ')}") from None


def _path(text: str, _: str) -> str:
    return os.path.expanduser(text)  # noqa: PTH111 (a Path would turn "" into ".")


def _table(text: str, label: str) -> list[dict[str, str]]:
    return read_parameters("/dev/stdin" if text == "-" else _path(text, label))


class Setting(NamedTuple):
    flag: str
    # Of JobSpec.
    field: str
    metavar: str
    help: str
    # From the text, or the list of texts, and what to call the setting in a refusal.
    parse: Callable[[Any, str], object] = _as_typed
    # "pairs" are repeatable too, and a job file may give them as a mapping.
    form: Literal["one", "many", "pairs", "switch"] = "one"


_TABLE = (
    Setting("name", "name", "NAME", "A name to use in place of its number."),
    Setting("queue", "queue", "QUEUE", 'By default "default".'),
    Setting("set", "job_set", "SET", "A job set, to wait for or cancel as one."),
    Setting("label", "labels", "KEY=VALUE", "A label to find and count it by.", _labels, "pairs"),
    Setting("cpu", "cpu", "N", "Cores, such as 4 or 0.5. By default 1."),
    Setting("memory", "memory", "SIZE", "Such as 512Mi or 16Gi."),
    Setting("gpus", "gpus", "[MODEL:]N", "Such as 2, 0.5 or h100:8."),
    Setting("resource", "resources", "NAME=AMOUNT", "Any other resource.", _resources, "pairs"),
    Setting("selector", "selectors", "RULE", "Node labels: K=V[,V], K!=V, K, !K, K>N or K<N.", form="pairs"),
    Setting("affinity", "affinity", "'RULE RULE'", "A node must match all the rules of one.", form="many"),
    Setting("host-port", "host_ports", "PORT", "A port that it holds alone on its node.", _wholes, "many"),
    Setting("tolerate", "tolerations", "K[=V]", "A node taint to accept.", form="pairs"),
    Setting("priority", "priority", "N", "Within a queue, higher goes first.", _whole),
    Setting("class", "priority_class", "CLASS", "One of the policy's classes."),
    Setting("time", "time_limit", "DURATION", "A time limit, such as 2h.", parse_duration),
    Setting("grace", "grace", "DURATION", "From TERM to KILL. By default 10s.", parse_duration),
    Setting("movable", "movable", "", "It may be stopped, to start again on another node.", form="switch"),
    Setting("env", "env", "NAME[=VALUE]", "A variable; by default with its value here.", _variables, "pairs"),
    Setting("workdir", "working_directory", "DIR", "By default the current directory.", _path),
    Setting("image", "image", "IMAGE", "A container image to run in."),
    Setting("app", "application", "NAME[@VERSION]", "A saved environment. See `moorage app`."),
    Setting("setup", "setup", "SCRIPT", "Shell lines that run before the command, in its shell."),
    Setting(
        "file", "files", "SOURCE[,OPTION]",
        "A URL or a path for the sandbox. Options: path=P, sha256=HEX, unpack, executable.", form="many",
    ),
    Setting("upload", "upload", "", "Send the working directory along, and run in the copy.", form="switch"),
    Setting("ports", "ports", "N", "Free TCP ports, as PORT0, PORT1 and so on.", _whole),
    Setting("nodes", "nodes", "N", "A gang of N that start together.", _whole),
    Setting("min-nodes", "min_nodes", "N", "Start with N members; others join as room allows.", _whole),
    Setting("same", "same", "LABEL", "A node label whose value all members must share."),
    Setting("near", "near", "LABEL[,LABEL]", "Labels to share if they can, tightest first.", form="many"),
    Setting(
        "start-timeout", "start_timeout", "DURATION",
        "Requeue a gang that is placed but has not all started by then.", parse_duration,
    ),
    Setting(
        "on-member-failure", "on_member_failure", "ACTION",
        f"{_ACTIONS} the gang. By default restart if a retry is left, else fail.",
    ),
    Setting("on-member-success", "on_member_success", "ACTION", "The same, after any member's success."),
    Setting("on-rank0-success", "on_rank0_success", "ACTION", "The same, after rank 0's success."),
    Setting("array", "array", "FIRST-LAST", "One task for each index.", _indices),
    Setting("grid", "grid", "NAME=VALUES", "A parameter: a,b,c or FIRST..LAST[..STEP].", _grid, "pairs"),
    Setting("params", "params", "FILE", "One task for each row of a CSV or JSON Lines file.", _table),
    Setting("max-running", "max_running", "N", "Run at most N tasks at once.", _whole),
    Setting("max-failures", "max_failures", "N", "Cancel the queued tasks once N have failed.", _whole),
    Setting("after-ok", "after_ok", "JOB", "Start once this has succeeded.", form="many"),
    Setting("after-any", "after_any", "JOB", "Start once this has ended.", form="many"),
    Setting("after-failure", "after_failure", "JOB", "Start once this has ended badly.", form="many"),
    Setting("needs", "needs", "JOB", "As --after-ok, and run on the chunks that it declared.", form="many"),
    Setting("data", "data", "NAME", "Run on the chunks of a data set. See `moorage data`.", form="many"),
    Setting("prepare", "prepare", "'COMMAND'", "A job that assembles or repartitions them first.", _command),
    Setting(
        "local-wait", "local_wait", "DURATION",
        "How long a rank waits for the node with its chunks. By default 30s.", parse_duration,
    ),
    Setting("allow-lost", "allow_lost", "", "Run even if chunks are lost.", form="switch"),
    Setting("spread", "spread", "", "Ranks without chunks go round the nodes.", form="switch"),
    Setting("hold", "hold", "", "Wait for `moorage release`.", form="switch"),
    Setting("retries", "retries", "N", "Further attempts after failures.", _whole),
    Setting(
        "retry-on", "retry_on", "CAUSE|CODE,...",
        f"Only after these exit codes or causes: {', '.join(RETRY_CAUSES)}.", form="many",
    ),
    Setting("backoff", "backoff", "DURATION", "Before a retry, doubling. By default 1s.", parse_duration),
    Setting("grow-memory", "grow_memory", "FACTOR", "Multiply memory after running out of it.", _factor),
    Setting("retry-same-node", "retry_same_node", "", "Do not avoid a node that failed it.", form="switch"),
    Setting("lost-retries", "lost_retries", "N", "Further attempts after lost nodes. By default 5.", _whole),
    Setting("key", "key", "KEY", "If the queue has a job with this key, use that job."),
)  # fmt: skip
SETTINGS = {setting.field: setting for setting in _TABLE}


def setting_options(fields: Iterable[str]) -> Callable[[Function], Function]:
    """Adds flags that arrive as JobSpec's fields, or as None."""
    options = [_option(SETTINGS[field]) for field in fields]

    def decorate(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def stated(options: dict[str, Any]) -> dict[str, Any]:
    return {field: value for field, value in options.items() if value is not None}


def _option(setting: Setting) -> Callable[[Any], Any]:
    def parse(ctx: click.Context, _: click.Parameter, given: object) -> object:
        absent = given in (None, (), False) or ctx.resilient_parsing
        return None if absent else setting.parse(given, f"--{setting.flag}")

    repeatable = setting.form in ("many", "pairs")
    return click.option(
        f"--{setting.flag}",
        setting.field,
        metavar=setting.metavar,
        is_flag=setting.form == "switch" or None,  # False would make the value optional.
        multiple=repeatable,
        callback=parse,
        help=setting.help + " Repeatable." * repeatable,
    )
