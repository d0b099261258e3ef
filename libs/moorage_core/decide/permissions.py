"""Holds each command to the rights of the user who sent it, whichever API it came through."""

from collections.abc import Callable, MutableSequence
from typing import TypeVar

import numpy as np

from moorage_core.admission import spec_field
from moorage_core.columns import I8, U4, Column, distinct, unpack
from moorage_core.decide.queues import unknown_queue
from moorage_core.errors import PermissionDenied
from moorage_core.rights import Rights
from moorage_core.state import State
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from moorage_wire.model_pb2 import (
    RIGHT_NODES,
    RIGHT_POLICY,
    RIGHT_QUEUES,
    RIGHT_USERS,
    RIGHT_WATCH,
    VERB_WATCH,
)

T = TypeVar("T")

# Whoever may do something to a job can name it for that, also without watching it.
_HIDDEN, _SEEN, _ALLOWED = 1, 2, 3

# The rights of which a user needs one. With none, any user may send it, and its jobs or queues are
# checked as it is decided. Only services send those that are not listed.
COMMANDS: dict[str, tuple[int, ...]] = {
    "submit": (),
    "cancel": (),
    "preempt": (),
    "change_jobs": (),
    "get_retry_policies": (),
    "create_retry_policy": (RIGHT_QUEUES,),
    "update_retry_policy": (RIGHT_QUEUES,),
    "delete_retry_policy": (RIGHT_QUEUES,),
    "inspect": (),
    "explain": (),
    "explain_job": (),
    "get_report": (),
    "get_status": (),
    "list_nodes": (),
    "name_nodes": (),
    "get_job_loads": (),
    "find_idle_gpus": (),
    "get_applications": (),
    "save_application": (),
    "switch_application": (),
    "register_data": (),
    "remove_data": (),
    "list_data": (),
    "list_chunks": (),
    "token": (),
    "create_user": (RIGHT_USERS,),
    "update_user": (RIGHT_USERS,),
    "delete_user": (RIGHT_USERS,),
    "create_group": (RIGHT_USERS,),
    "update_group": (RIGHT_USERS,),
    "delete_group": (RIGHT_USERS,),
    "grant": (RIGHT_QUEUES,),
    "create_queue": (RIGHT_QUEUES,),
    "update_queue": (RIGHT_QUEUES,),
    "delete_queue": (RIGHT_QUEUES,),
    "get_policy": (RIGHT_POLICY, RIGHT_QUEUES, RIGHT_WATCH),
    "apply_policy": (RIGHT_POLICY,),
    "cordon": (RIGHT_NODES,),
    "release_nodes": (RIGHT_NODES,),
    "forget_executor": (RIGHT_NODES,),
    "pause": (RIGHT_NODES,),
}


def admit(state: State, command: commands.Command) -> Rights:
    """The sender's rights, if they let it send such a command at all."""
    if not command.HasField("standing"):
        return Rights.unlimited(command.actor, state.queues)
    rights = Rights(command.actor, command.standing.groups[:], command.standing.rights[:], state.queues)
    if order := command.WhichOneof("order"):
        if (needed := COMMANDS.get(order)) is None:
            raise PermissionDenied(
                f"No user may send the command {order!r}. If users should, list it with the rights that "
                "it needs in COMMANDS, in moorage_core/decide/permissions.py."
            )
        if needed:
            rights.require_right(*needed)
    if (queue := command.get_report.queue) and not rights.sees_all_queues:
        seen_queues = [name for name in state.queues.saved if rights.sees_queue(name)]
        if queue not in seen_queues:
            raise unknown_queue(queue, seen_queues)
    if asked := command.explain.jobs[:] or command.get_job_loads.jobs[:]:
        _, rows = state.jobs.find(np.array(asked, I8))
        require_for_jobs(state, rows, rights, VERB_WATCH)
    return rights


def narrow(state: State, reply: commands.Reply, rights: Rights) -> None:
    """Takes out of an overview the queues and jobs that the caller may not see."""
    if rights.everywhere(VERB_WATCH):
        return

    def is_seen(move: api.Move | api.Reservation) -> bool:
        return bool(permitted(state, state.jobs.find(np.array([move.job]))[1], rights, VERB_WATCH).all())

    match reply.WhichOneof("answer"):
        case "status":
            _keep(reply.status.queues, lambda status: rights.sees_queue(status.queue.name))
            if reply.status.policy_error and RIGHT_POLICY not in rights.held:
                reply.status.policy_error = "An admin can see why."
        case "report":
            _keep(reply.report.queues, lambda report: rights.sees_queue(report.name))
            _keep(reply.report.round.reservations, is_seen)
        case "policy_applied":
            _keep(reply.policy_applied.would_start, is_seen)
            _keep(reply.policy_applied.would_preempt, is_seen)
            _keep(reply.policy_applied.would_move, is_seen)


def require_for_submit(order: log.Submitted, rights: Rights) -> None:
    if rights.everywhere(model.VERB_SUBMIT):
        return
    queues = [terms.queue for terms in order.terms]
    for queue in dict.fromkeys(queues):
        try:
            rights.require(model.VERB_SUBMIT, queue)
        except PermissionDenied as refusal:
            terms_index = unpack(order.terms_index, U4)
            entry = int(np.argmax(terms_index == queues.index(queue)))
            raise PermissionDenied(f"{spec_field(entry, terms_index.size)}queue: {refusal}") from None


def require_for_jobs(state: State, rows: Column, rights: Rights, verb: int) -> None:
    if not rights.everywhere(verb) and (refused := rows[~permitted(state, rows, rights, verb)]).size:
        line = state.lines.described(state.jobs.line[refused[0]])
        require_for_job(rights, verb, int(state.jobs.number[refused[0]]), line.terms.queue, line.user)


def require_for_job(rights: Rights, verb: int, job: int, queue: str, owner: str) -> None:
    try:
        rights.require(verb, queue, owner)
    except PermissionDenied as refusal:
        raise PermissionDenied(f"Job {job} is {owner}'s. {refusal}") from None


def owned(state: State, rows: Column, rights: Rights) -> Column:
    own: Column = state.lines.user.take(state.jobs.line[rows]) == state.users.numbers.get(rights.name, -1)
    return own


def permitted(state: State, rows: Column, rights: Rights, verb: int) -> Column:
    return Permits(state, rights, verb).allowed(rows)


class Permits:
    """For one command, which may ask about millions of rows. It judges each line once."""

    def __init__(self, state: State, rights: Rights, verb: int) -> None:
        self._state, self._rights, self._verb = state, rights, verb
        self._sees_all = rights.everywhere(VERB_WATCH) or rights.everywhere(verb)
        self._by_line: Column | None = None
        self._by_case: dict[int, int] = {}
        self._all_allowed: Column | None = None

    def seen_among(self, rows: Column) -> Column:
        if self._sees_all or not rows.size or (verdicts := self._verdicts(rows)).min() >= _SEEN:
            return rows
        kept: Column = rows[verdicts >= _SEEN]
        return kept

    def allowed(self, rows: Column) -> Column:
        if self._rights.everywhere(self._verb) or not rows.size:
            return np.ones(rows.size, bool)
        allowed: Column = self._verdicts(rows) == _ALLOWED
        return allowed

    def allow_all(self, rows: Column) -> bool:
        return rows is self._all_allowed or bool(self.allowed(rows).all())

    def _verdicts(self, rows: Column) -> Column:
        if self._by_line is None:
            self._by_line = np.zeros(self._state.lines.size, np.uint8)
        lines = self._state.jobs.line.take(rows)
        verdicts = self._by_line.take(lines)
        if not (least := verdicts.min()):
            self._judge(distinct(lines[verdicts == 0]), self._by_line)
            least = (verdicts := self._by_line.take(lines)).min()
        self._all_allowed = rows if least == _ALLOWED else None
        return verdicts

    def _judge(self, lines: Column, by_line: Column) -> None:
        state, rights, known = self._state, self._rights, self._by_case
        is_own = state.lines.user[lines] == state.users.numbers.get(rights.name, -1)
        cases, case_of = np.unique(2 * state.lines.queue[lines] + is_own, return_inverse=True)
        for case in set(cases.tolist()) - known.keys():
            queue, owner = state.queues.names.keys[case // 2], rights.name if case % 2 else ""
            if rights.may(self._verb, queue, owner):
                known[case] = _ALLOWED
            else:
                known[case] = _SEEN if rights.may(VERB_WATCH, queue, owner) else _HIDDEN
        by_line[lines] = np.array([known[case] for case in cases.tolist()])[case_of]


def nearness(state: State, rows: Column, rights: Rights) -> Column:
    """2 for the caller's own jobs, 1 for others that it sees, and 0 for the rest."""
    near: Column = permitted(state, rows, rights, VERB_WATCH).astype(np.int64) + owned(state, rows, rights)
    return near


def _keep(items: MutableSequence[T], is_kept: Callable[[T], bool]) -> None:
    if len(kept := list(filter(is_kept, items))) < len(items):
        del items[:]
        items.extend(kept)
