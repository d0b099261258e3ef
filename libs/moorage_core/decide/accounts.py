"""Creates, changes and deletes users and groups, and gives them verbs in queues."""

import copy
from collections.abc import Mapping
from typing import TypeVar

from moorage_core import limits
from moorage_core.decide import tokens
from moorage_core.decide.queues import existing_queue
from moorage_core.draft import Draft
from moorage_core.errors import AlreadyExists, Conflict, InvalidInput, LimitExceeded, NotFound, quoted
from moorage_core.names import check_account_name
from moorage_core.references import EVERYONE
from moorage_core.state import State
from moorage_core.verbs import ALL_RIGHTS, RIGHT_NAMES
from moorage_wire import access_pb2 as access
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from moorage_wire.commands_pb2 import Command, Reply

Account = TypeVar("Account", access.User, access.Group)

ORDERS = frozenset(
    {f"{change}_{kind}" for change in ("create", "update", "delete") for kind in ("user", "group")}
    | {"token", "claim_token"}
)


def obey(draft: Draft, command: Command) -> Reply:
    users, groups = draft.state.directory.users, draft.state.directory.groups
    match command.WhichOneof("order"):
        case "create_user":
            _check_new(users, "user", command.create_user.name, limits.USERS)
            return _save_user(draft, access.User(name=command.create_user.name), command.create_user)
        case "update_user":
            return _save_user(draft, _existing(users, "user", command.update_user.name), command.update_user)
        case "delete_user":
            user = _existing(users, "user", command.delete_user)
            _refuse_for_self(draft, user.name, "delete")
            draft.emit(log.Event(user_deleted=user))
            return Reply(user=user)
        case "create_group":
            _check_new(groups, "group", command.create_group.name, limits.GROUPS)
            return _save_group(draft, access.Group(name=command.create_group.name), command.create_group)
        case "update_group":
            group = _existing(groups, "group", command.update_group.name)
            return _save_group(draft, group, command.update_group)
        case "delete_group":
            group = _existing(groups, "group", command.delete_group)
            draft.emit(log.Event(group_deleted=group))
            return Reply(group=group)
        case "claim_token":
            token = tokens.claim(draft, command.claim_token)
        case _ if command.token.HasField("create"):
            token = tokens.create(draft, command.token.create, command.standing.expires_us)
        case _:
            token = tokens.revoke(draft, command.token.revoke)
    return Reply(token=tokens.shown(token))


def granted(state: State, request: access.GrantRequest) -> model.Queue:
    """The update that makes this change."""
    subjects, verbs = request.permission.subjects[:], set(request.permission.verbs)
    if not subjects or not verbs:
        raise InvalidInput("permission: it lacks a subject or a verb. Name at least one of each.")
    if len(subjects) > limits.SUBJECTS_PER_QUEUE:
        raise LimitExceeded(f"permission: name at most {limits.SUBJECTS_PER_QUEUE} subjects. Use groups.")
    held: dict[tuple[str, str], set[model.Verb]] = {(one.user, one.group): set() for one in subjects}
    permissions = []
    # Each of the subjects gets an entry of its own.
    for permission in existing_queue(state, request.queue).access.permissions:
        others = []
        for subject in permission.subjects:
            if (subject.user, subject.group) in held:
                held[subject.user, subject.group].update(permission.verbs)
            else:
                others.append(subject)
        if others:
            permissions.append(model.Permission(subjects=others, verbs=permission.verbs))
    for (user, group), before in held.items():
        if request.withdraw and before.isdisjoint(verbs):
            raise NotFound(
                f"Queue {request.queue!r} gives {quoted(user or group)} no such verb. It may come from a "
                "group or from a queue above: see `moorage queue show`."
            )
        if after := before - verbs if request.withdraw else before | verbs:
            subject = model.Subject(user=user) if user else model.Subject(group=group)
            permissions.append(model.Permission(subjects=[subject], verbs=sorted(after)))
    return model.Queue(name=request.queue, access=model.Access(permissions=permissions))


def _check_new(known: Mapping[str, Account], kind: str, name: str, most: int) -> None:
    check_account_name(name, "name")
    if name in known:
        raise AlreadyExists(f"There is a {kind} {name!r} already. Change it with `moorage {kind} update`.")
    if len(known) >= most:
        raise LimitExceeded(f"There are {most:,} {kind}s already. Delete some first.")


def _existing(known: Mapping[str, Account], kind: str, name: str) -> Account:
    if name not in known:
        raise NotFound(f"There is no {kind} {quoted(name)}. Create it with `moorage {kind} create`.")
    return copy.deepcopy(known[name])


def _save_user(draft: Draft, user: access.User, change: access.AccountChange) -> Reply:
    _change_rights(user, change)
    for name in set(change.add_groups) - {EVERYONE}:
        _existing(draft.state.directory.groups, "group", name)
    if strangers := set(change.remove_groups) - set(user.groups):
        raise NotFound(
            f"{user.name!r} was not put in a group {quoted(min(strangers))}. See `moorage user list`."
        )
    user.groups[:] = sorted({*user.groups, *change.add_groups} - {*change.remove_groups, EVERYONE})
    if len(user.groups) > limits.GROUPS_PER_USER:
        raise LimitExceeded(f"groups: a user is in at most {limits.GROUPS_PER_USER}. Take it out of some.")
    if change.HasField("disabled"):
        user.disabled = change.disabled
    if user.disabled:
        _refuse_for_self(draft, user.name, "disable")
    draft.emit(log.Event(user_saved=user))
    return Reply(user=user)


def _save_group(draft: Draft, group: access.Group, change: access.AccountChange) -> Reply:
    if change.add_groups or change.remove_groups or change.HasField("disabled"):
        raise InvalidInput("A group is in no groups, and cannot be disabled. Change its users instead.")
    _change_rights(group, change)
    draft.emit(log.Event(group_saved=group))
    return Reply(group=group)


def _change_rights(account: Account, change: access.AccountChange) -> None:
    if not ALL_RIGHTS.issuperset([*change.add_rights, *change.remove_rights]):
        raise InvalidInput(f"rights: one is unknown. Use {', '.join(RIGHT_NAMES.values())}.")
    account.rights[:] = sorted({*account.rights, *change.add_rights} - set(change.remove_rights))


def _refuse_for_self(draft: Draft, name: str, action: str) -> None:
    if name == draft.actor:
        raise Conflict(f"You cannot {action} yourself, which might leave no admin. Ask another admin.")
