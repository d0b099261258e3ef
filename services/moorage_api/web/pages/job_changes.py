"""Cancels, retries and reprioritizes jobs: first what would change, then the change."""

import secrets
from collections.abc import Iterable
from typing import NamedTuple

from moorage_api.scheduler import range_columns
from moorage_api.web.door import own_path
from moorage_api.web.pages.jobs import STATES, query_of
from moorage_api.web.visit import Page, Visit
from moorage_core import limits
from moorage_core.errors import InvalidInput
from moorage_core.lifecycle import STATE_NAMES
from moorage_core.text import counted
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from moorage_wire.api_grpc import MoorageBase
from moorage_wire.commands_pb2 import Command, Inspect

_EXAMPLES = 5
_UNFINISHED = (model.QUEUED, model.LEASED, model.RUNNING)


class _Action(NamedTuple):
    states: tuple[model.JobState, ...]
    verb: model.Verb
    applies_to: str
    effect: str


_ACTIONS = {
    "cancel": _Action(
        _UNFINISHED,
        model.VERB_CANCEL,
        "Only jobs that wait or run can be cancelled.",
        "Queued jobs end at once. Running ones are stopped, after their grace.",
    ),
    "retry": _Action(
        (model.FAILED, model.CANCELLED, model.PREEMPTED),
        model.VERB_REPRIORITIZE,
        "Only jobs that failed, were cancelled or were preempted can be retried, while the scheduler "
        "remembers them.",
        "They are queued again, and keep their numbers and earlier attempts.",
    ),
    "reprioritize": _Action(
        _UNFINISHED,
        model.VERB_REPRIORITIZE,
        "Only jobs that wait or run can be reprioritized.",
        "Within a queue, a higher priority goes first.",
    ),
}


async def confirm(visit: Visit) -> Page:
    """The form names the very jobs that were counted, so that later ones are left alone."""
    name, query = visit.fields.choice("action", _ACTIONS, "cancel"), query_of(visit.fields)
    action = _ACTIONS[name]
    if not visit.fields.text("all"):
        if not (ticked := visit.fields.texts("job")):
            raise InvalidInput("No job is chosen. Tick some first.")
        query.jobs[:] = ticked
    states = [state for state in action.states if state in query.states or not query.states]
    found, examples = api.FoundJobs(), api.ListJobsResponse()
    if states:
        query.states[:] = states
        found = await visit.calls.ask(MoorageBase.FindJobs, query)
        request = api.ListJobsRequest(query=query, limit=_EXAMPLES, without_reasons=True)
        examples = await visit.calls.ask(MoorageBase.ListJobs, request)
    shown = {
        "name": name,
        "action": action,
        "found": found,
        "count": await _count(visit, action, _selection(found.jobs, states)) if found.count else 0,
        "examples": examples,
        "states": [STATE_NAMES[state] for state in states],
        "most_priority": limits.PRIORITY,
        "request_id": secrets.token_hex(16),
        "back": own_path(visit.fields.text("back", "/jobs")),
    }
    return Page("job_change.html", f"{name.capitalize()} jobs", shown)


async def apply(visit: Visit) -> Page:
    form = visit.fields
    name, request_id, jobs = (
        form.choice("action", _ACTIONS),
        form.text("request_id"),
        form.text("jobs").split(),
    )
    # With a filter and no jobs, a selection would mean every job.
    if not (name and jobs):
        raise InvalidInput("The form names no action or no job. Choose them again.")
    selection = _selection(jobs, [state for word, state in STATES.items() if word in form.texts("state")])
    if name == "cancel":
        cancel = api.CancelRequest(request_id=request_id, selection=selection)
        cancelled = await visit.calls.ask(MoorageBase.Cancel, cancel)
        changed = cancelled.cancelled + cancelled.stopping
        words = f"Cancelled {counted(changed, 'job')}."
    else:
        request = api.ChangeJobsRequest(request_id=request_id, selection=selection)
        if name == "retry":
            request.rerun.SetInParent()
        else:
            request.priority = form.number("priority", 0, -limits.PRIORITY, limits.PRIORITY)
        changed = (await visit.calls.ask(MoorageBase.ChangeJobs, request)).changed
        jobs_changed = counted(changed, "job")
        words = f"Queued {jobs_changed} again."
        words = words if name == "retry" else f"Gave {jobs_changed} priority {request.priority}."
    if (left := form.number("count", most=1 << 62) - changed) > 0:
        words += f" Left {left:,} alone that had changed since, needed no change, or ended too long ago."
    return Page("done.html", "Done", {"words": words, "back": own_path(form.text("back", "/jobs"))})


def _selection(jobs: Iterable[str], states: Iterable[model.JobState]) -> model.Selection:
    # One that has started since is not among "the queued jobs" any more.
    return model.Selection(jobs=jobs, filter=model.JobFilter(states=states))


async def _count(visit: Visit, action: _Action, selection: model.Selection) -> int:
    """With the rest of their gangs, which only the scheduler knows. It refuses now what it would later."""
    question = Inspect(selection=selection, verb=action.verb, with_gangs=True)
    inspection = (await visit.scheduler.ask(Command(inspect=question))).inspection
    unfinished = int(range_columns(inspection.unfinished)[1].sum())
    return unfinished if action.states == _UNFINISHED else inspection.progress.total - unfinished
