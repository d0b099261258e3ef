"""Takes up a new policy between rounds, or tries it on a copy of the state."""

import hashlib
from collections.abc import Callable

from moorage_core import limits, snapshot
from moorage_core.draft import Draft
from moorage_core.errors import InvalidInput, MoorageError
from moorage_core.names import check_text
from moorage_core.policy.compile import compile_policy
from moorage_core.policy.rules import Rules
from moorage_core.policy.shipped import shipped
from moorage_core.resources import PORT_PREFIX
from moorage_core.round.planner import Deltas, Planner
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
        self, draft: Draft, request: api.ApplyPolicyRequest, record: Callable[[Draft, Deltas], None]
    ) -> api.ApplyPolicyResponse:
        rules, event = _compiled(draft, request)
        state = snapshot.restore(b"".join(snapshot.capture(self._state)))
        trial = Draft(state, state.time_us)
        trial.emit(event)
        deltas = Planner(state, rules).plan()
        record(trial, deltas)
        response = api.ApplyPolicyResponse(
            revision=self._state.policy.revision,
            starts=deltas.leased.job.size + deltas.claimed.job.size,
            preemptions=deltas.victims.size,
        )

        def move(job: int, node: int) -> api.Move:
            row = state.jobs.number.searchsorted(job)
            queue = state.queues.names.keys[state.lines.queue[state.jobs.line[row]]]
            return api.Move(job=job, queue=queue, node=state.nodes.described[node].name)

        for starts, later in ((deltas.leased, False), (deltas.claimed, True)):
            for job, node in zip(
                starts.job[: _MOVES_LISTED - len(response.would_start)], starts.node, strict=False
            ):
                response.would_start.append(move(job, node))
                response.would_start[-1].after_preemption = later
        for row, claimant in zip(deltas.victims[:_MOVES_LISTED], deltas.claimants, strict=False):
            response.would_preempt.append(move(state.jobs.number[row], state.jobs.node[row]))
            response.would_preempt[-1].claimant = claimant
        return response


def _compiled(draft: Draft, request: api.ApplyPolicyRequest) -> tuple[Rules, log.Event]:
    state, origin = draft.state, request.origin or "api"
    check_text(origin, "origin", 4096)
    rules = compile_policy(request.source, origin)
    for name in rules.floating:
        if any(
            name in node.capacity
            for node, offered in zip(state.nodes.described, state.nodes.offered, strict=True)
            if offered
        ):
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
