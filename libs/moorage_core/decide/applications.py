"""Saves, switches and looks up applications."""

from moorage_core import limits
from moorage_core.draft import Draft
from moorage_core.errors import Conflict, LimitExceeded, NotFound, quoted
from moorage_core.names import check_identifier, check_text
from moorage_core.process_checks import check_environment
from moorage_core.state import State
from moorage_core.terms import parse_request
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model


def save(draft: Draft, application: model.Application) -> commands.Applications:
    """A new version. A disabled application stays so, or its old versions would come back too."""
    known = draft.state.applications
    check_identifier(application.name, "name")
    check_text(application.description, "description", limits.KEY_LENGTH)
    if application.ByteSize() > limits.APPLICATION_BYTES:
        raise LimitExceeded(
            f"application: it is over {limits.APPLICATION_BYTES} bytes. Put the rest in a file."
        )
    check_environment(application)
    for name, text in application.resources.items():
        parse_request(name, text)
    if sum(map(len, known.values())) >= limits.APPLICATIONS:
        raise LimitExceeded(f"There are {limits.APPLICATIONS} versions of applications, which is the most.")
    event = log.Event(application_saved=application)
    saved = event.application_saved
    latest = _own(draft, application.name) if application.name in known else model.Application()
    saved.version, saved.disabled = latest.version + 1, latest.disabled
    saved.owner, saved.saved_us = draft.actor, draft.state.time_us
    draft.emit(event)
    return commands.Applications(applications=[saved])


def switch(draft: Draft, request: model.Application) -> commands.Applications:
    is_admin = model.RIGHT_JOBS in draft.rights.held
    latest = _versions(draft.state, request.name)[-1] if is_admin else _own(draft, request.name)
    event = log.Event(application_saved=latest)
    if event.application_saved.disabled != request.disabled:
        event.application_saved.disabled = request.disabled
        draft.emit(event)
    return commands.Applications(applications=[event.application_saved])


def look_up(state: State, request: model.Application) -> commands.Applications:
    found = [versions[-1] for _, versions in sorted(state.applications.items())]
    if request.name:
        found = _versions(state, request.name)
        if request.version > len(found):
            raise NotFound(
                f"Application {request.name!r} has no version {request.version}. The latest is {len(found)}."
            )
        found = found[request.version - 1 : request.version] if request.version else found
    answer = commands.Applications(applications=found)
    if answer.ByteSize() > limits.RESPONSE_BYTES:
        raise LimitExceeded("The applications are too large to list at once. Ask for one, as NAME@VERSION.")
    for application in answer.applications:
        application.disabled = state.applications[application.name][-1].disabled
    return answer


def _versions(state: State, name: str) -> list[model.Application]:
    if name not in state.applications:
        raise NotFound(f"There is no application {quoted(name)}. `moorage app list` lists them.")
    return state.applications[name]


def _own(draft: Draft, name: str) -> model.Application:
    latest = _versions(draft.state, name)[-1]
    if latest.owner != draft.actor:
        raise Conflict(f"Application {name!r} belongs to {latest.owner!r}. Save yours under another name.")
    return latest
