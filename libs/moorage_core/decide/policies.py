"""Takes up a new policy between rounds, or tries it on a copy of the state."""

import hashlib
from collections.abc import Iterator

from moorage_core import limits, snapshot
from moorage_core.columns import Claimed, Column, Leased
from moorage_core.decide.rounds import run_passes
from moorage_core.draft import Draft
from moorage_core.errors import InvalidInput, MoorageError
from moorage_core.lifecycle import describe_end, for_claimant
from moorage_core.load import Load
from moorage_core.names import check_text
from moorage_core.policy.compile import compile_policy
from moorage_core.policy.rules import Rules
from moorage_core.policy.shipped import shipped
from moorage_core.resources import PORT_PREFIX
from moorage_core.round.planner import Deltas, Planner
from moorage_core.shuffle.purposes import Migration
from moorage_core.state import State
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log

_DEFAULT = "default"
_MOVES_LISTED = 1_000


class Policies:
    """The rules in force, and the latest refusal."""

    def __init__(self, state: State) -> None:
        self._state, self.error = state, ""
        try:
            self.rules = compile_policy(self.current().source, self.current().origin)
        except MoorageError as error:
            # Such as a plugin that only the last leader had installed.
            self.fall_back(str(error))

    def fall_back(self, cause: str) -> None:
        policy = self._state.policy
        self.error = f"Revision {policy.revision} cannot be used, so the default policy is: {cause}"
        self.rules = compile_policy(shipped(_DEFAULT), _DEFAULT)
        self.rules.floating = dict(policy.floating)

    def current(self) -> api.Policy:
        policy = self._state.policy
        if not policy.revision:
            return api.Policy(source=shipped(_DEFAULT), origin=_DEFAULT)
        return api.Policy(
            revision=policy.revision,
            source=policy.source,
            origin=policy.origin,
            actor=policy.actor,
            time_us=policy.time_us,
        )

    def apply(
        self, draft: Draft, request: api.ApplyPolicyRequest, file_digest: bytes = b""
    ) -> api.ApplyPolicyResponse:
        policy = self._state.policy
        try:
            rules, event = _compiled(draft, request)
        except MoorageError as error:
            self.error = str(error)
            raise
        self.rules, self.error = rules, ""
        changed = request.source != policy.source
        if changed or file_digest:
            if not changed:
                event.policy_applied.CopyFrom(policy)
            event.policy_applied.file_digest = file_digest or policy.file_digest
            draft.emit(event)
        return api.ApplyPolicyResponse(revision=policy.revision, changed=changed)

    def follow_file(self, draft: Draft, request: api.ApplyPolicyRequest) -> None:
        """An empty source stands for a file that cannot be read, with the cause as its origin."""
        digest = hashlib.blake2b(request.source.encode(), digest_size=16).digest()
        if not request.source:
            self.error = request.origin
        elif digest == self._state.policy.file_digest:
            # The file is back as it was, and a later `policy apply` stays in force.
            self.error = Policies(self._state).error
        else:
            self.apply(draft, request, digest)

    def dry_run(
        self, draft: Draft, request: api.ApplyPolicyRequest, load: Load, in_place: bool
    ) -> api.ApplyPolicyResponse:
        rules, event = _compiled(draft, request)
        response = api.ApplyPolicyResponse(revision=self._state.policy.revision)
        state = self._state if in_place else snapshot.restore(b"".join(snapshot.capture(self._state)))
        Draft(state, state.time_us).emit(event)
        planner = Planner(state, rules)
        planner.load = load
        for deltas in _whole_round(planner, state):
            for migration in deltas.migrations:
                _add_migration(response, state, migration)
            response.preemptions += deltas.victims.size
            for starts, later in ((deltas.leased, False), (deltas.claimed, True)):
                _add_starts(response, state, starts, later)
            for index in range(min(deltas.victims.size, _MOVES_LISTED - len(response.would_preempt))):
                move, row = (
                    response.would_preempt.add(claimant=deltas.claimants[index]),
                    deltas.victims[index],
                )
                _describe(move, state, row, state.jobs.node[row])
        return response


def _whole_round(planner: Planner, state: State) -> Iterator[Deltas]:
    """It goes on where a round is cut short for time, up to what one round may decide."""
    decided = 0
    while True:
        for deltas in run_passes(planner, Draft(state, state.time_us)):
            decided += deltas.leased.job.size + deltas.claimed.job.size + deltas.victims.size
            yield deltas
        if not planner.cut_short or decided >= limits.PLACEMENTS_PER_ROUND - limits.GANG_SIZE:
            return


def _add_starts(
    response: api.ApplyPolicyResponse, state: State, starts: Leased | Claimed, later: bool
) -> None:
    response.starts += starts.job.size
    for index in range(min(starts.job.size, _MOVES_LISTED - len(response.would_start))):
        move = response.would_start.add(after_preemption=later)
        _describe(move, state, state.jobs.rows_of(starts.job[index]), starts.node[index])


def _add_migration(response: api.ApplyPolicyResponse, state: State, migration: Migration) -> None:
    """A round has no more moves than are listed."""
    response.moves += migration.rows.size
    _add_starts(response, state, migration.claimant, later=True)
    reason = describe_end(migration.cause, None, "".join(map(for_claimant, migration.claimant.job[:1])))
    for row, node in zip(migration.rows, migration.destinations.node, strict=True):
        source = state.nodes.described[state.jobs.node[row]].name
        _describe(response.would_move.add(source=source, reason=reason), state, row, node)


def _describe(move: api.Move, state: State, row: Column, node: int) -> None:
    move.job, move.node = int(state.jobs.number[row]), state.nodes.described[node].name
    move.queue = state.queues.names.keys[int(state.queue_of(row))]


def _compiled(draft: Draft, request: api.ApplyPolicyRequest) -> tuple[Rules, log.Event]:
    state, origin = draft.state, request.origin or "api"
    check_text(origin, "origin", 4096)
    rules = compile_policy(request.source, origin)
    for name in rules.floating:
        if state.nodes.offers(name):
            raise InvalidInput(
                f"{origin}: floating.{name}: nodes offer a resource of this name. Choose another."
            )
    names = {
        name for name in state.resources.keys if not name.startswith(PORT_PREFIX)
    } | rules.floating.keys()
    if len(names) > limits.RESOURCE_NAMES:
        raise InvalidInput(
            f"{origin}: floating: there may be {limits.RESOURCE_NAMES} resource names in all. Use fewer."
        )
    for queue in state.queues.saved.values():
        if queue.priority_class and queue.priority_class not in rules.classes:
            raise InvalidInput(
                f"{origin}: classes: queue {queue.name!r} uses the class {queue.priority_class!r}. "
                "Define it, or change the queue first."
            )
    applied = log.PolicyApplied(
        revision=state.policy.revision + 1,
        source=request.source,
        origin=origin,
        floating=rules.floating,
        half_life_us=rules.half_life_us,
        time_us=state.time_us,
        actor=draft.actor,
    )
    return rules, log.Event(policy_applied=applied)
