"""The sections `floating` and `limits`."""

from dataclasses import dataclass

from moorage_core import limits
from moorage_core.decide.queues import check_quota_name
from moorage_core.policy.arguments import new_resource, read_arguments
from moorage_core.policy.document import Entry
from moorage_core.policy.rules import Rules
from moorage_core.quantities import parse_amount, unit_of
from moorage_core.resources import BUILT_IN, JOBS

_AMOUNTS = ("cap", "largest-job")


@dataclass
class _Counts:
    running_jobs: int = 0
    start_rate: float = 0.0
    start_burst: int = 0
    unfinished_jobs_per_user: int = 0


def read_floating(section: Entry, rules: Rules) -> None:
    rules.floating = _amounts(section)


def read_limits(section: Entry, rules: Rules) -> None:
    entries = section.keys(
        (*_AMOUNTS, "running-jobs", "start-rate", "start-burst", "unfinished-jobs-per-user")
    )
    rules.cap, rules.largest_job = (_amounts(entries[key]) if key in entries else {} for key in _AMOUNTS)
    counts = read_arguments(_Counts, {key: entry for key, entry in entries.items() if key not in _AMOUNTS})
    if "running-jobs" in entries:
        if JOBS in rules.cap:
            raise entries["running-jobs"].refusal("running-jobs is the same limit as cap.jobs. Keep one.")
        rules.cap[JOBS] = counts.running_jobs
    if counts.start_burst and not counts.start_rate:
        raise entries["start-burst"].refusal("start-burst limits nothing alone. Add start-rate.")
    rules.start_rate, rules.start_burst = counts.start_rate, counts.start_burst
    rules.unfinished_jobs_per_user = counts.unfinished_jobs_per_user


def _amounts(section: Entry) -> dict[str, int]:
    amounts: dict[str, int] = {}
    for key, entry in section.mapping().items():
        name = new_resource(key, entry, amounts)
        if section.name == "floating" and unit_of(name) in BUILT_IN:
            raise entry.refusal(f"floating: {name!r} belongs to nodes. To bound it, use limits.cap.")
        with entry.blamed():
            check_quota_name(name, section.name.replace("-", "_"))
            amounts[name] = parse_amount(unit_of(name), entry.text(), f"{section.name}.{name}")
        if len(amounts) > limits.RESOURCE_NAMES:
            raise entry.refusal(f"{section.name}: name at most {limits.RESOURCE_NAMES} resources.")
    return amounts
