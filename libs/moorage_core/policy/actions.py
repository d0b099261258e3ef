"""The sections `actions` and `configurations`."""

from dataclasses import dataclass

from moorage_core import limits
from moorage_core.policy.arguments import Foreign, argument, read_arguments
from moorage_core.policy.document import Entry
from moorage_core.policy.rules import ACTIONS, Optimisation, Rules, Shuffling

_UNSUPPORTED = ("gangpreempt", "gangreclaim")
_FOREIGN: Foreign = {
    "predicateErrorCacheEnable": (True, False),
    "enableTopologyAwarePreemption": (),
    "topologyAwarePreemptWorkerNum": (),
    "minCandidateNodesPercentage": (),
    "minCandidateNodesAbsolute": (),
    "maxCandidateNodesAbsolute": (),
}


@dataclass
class _Allocate:
    strict: bool = Rules.strict


@dataclass
class _Backfill:
    reservations: int = argument(Rules.reservations, least=1, most=limits.RESERVATIONS)
    horizon_us: int = Rules.horizon_us


@dataclass
class _Shuffle(Shuffling):
    at_once: int = argument(Shuffling.at_once, least=1, most=limits.MOVES_AT_ONCE)
    per_hour: int = argument(Shuffling.per_hour, least=1, most=limits.MOVES_PER_HOUR)
    per_job: int = argument(Shuffling.per_job, most=limits.MOVES_PER_JOB)
    per_start: int = argument(Shuffling.per_start, most=limits.MOVES_AT_ONCE)


def read_actions(section: Entry, rules: Rules) -> None:
    listed: set[str] = set()
    for word in section.words():
        _add_action(word, listed)
    if "allocate" not in listed:
        raise section.refusal("actions: without 'allocate' no job would start. Add it.")
    rules.actions = frozenset({"enqueue", *listed})
    rules.optimisation = Optimisation() if "optimise" in listed else None


def read_configurations(section: Entry, rules: Rules) -> None:
    configured: set[str] = set()
    for item in section.items():
        entries = item.keys(("name", "arguments"))
        action = _add_action(item.required("name"), configured)
        if action not in rules.actions:
            raise item.refusal(f"{action!r} is configured but not among the actions. Add it, or remove this.")
        arguments = entries["arguments"].mapping() if "arguments" in entries else {}
        if action == "allocate":
            rules.strict = read_arguments(_Allocate, arguments, _FOREIGN).strict
            if rules.strict and "backfill" in rules.actions:
                raise arguments["strict"].refusal(
                    "strict lets no job pass another, which leaves backfill nothing to do. Remove one."
                )
        elif action == "optimise":
            rules.optimisation = read_arguments(Optimisation, arguments, _FOREIGN)
            if not 0 < rules.optimisation.budget_us <= limits.OPTIMISE_SECONDS * 1e6:
                raise arguments["budget"].refusal(
                    f"budget: commands wait meanwhile. Give above 0 and at most {limits.OPTIMISE_SECONDS:g}s."
                )
        elif action == "shuffle":
            rules.shuffling = read_arguments(_Shuffle, arguments, _FOREIGN)
            if not rules.shuffling.every_us:
                raise arguments["every"].refusal("every: with 0 the search would never rest. Give 1s or so.")
        elif action == "backfill":
            backfill = read_arguments(_Backfill, arguments, _FOREIGN)
            rules.reservations, rules.horizon_us = backfill.reservations, backfill.horizon_us
        else:
            read_arguments(object, arguments, _FOREIGN)


def _add_action(entry: Entry, seen: set[str]) -> str:
    action = entry.text()
    entry.check_among(action, ACTIONS, "action", _UNSUPPORTED)
    if action in seen:
        raise entry.refusal(f"the action {action!r} is listed twice. Keep one.")
    seen.add(action)
    return action
