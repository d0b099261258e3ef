"""Completes submitted terms from their queue and the policy, and refuses what those do not allow."""

from collections import Counter
from collections.abc import Mapping

from moorage_core import columns, limits
from moorage_core.admission import spec_field
from moorage_core.decide.queues import existing_queue
from moorage_core.errors import Conflict, InvalidInput, LimitExceeded, MoorageError, quoted
from moorage_core.policy.rules import DEFAULT_CLASS, Rules
from moorage_core.quantities import format_amount
from moorage_core.queues import amounts_of
from moorage_core.resources import DEFAULT_POOL, PORT_PREFIX
from moorage_core.state import State
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model


def settle_terms(
    state: State, event: log.Submitted, specs: columns.Submitted, rules: Rules, asked: int
) -> None:
    """`asked` is how many specs the request had."""
    requested: set[str] = set()
    topologies = set()
    # By queue: its lineage, its pool, and whether a job's size is limited. And the class, by what was asked.
    places: dict[str, tuple[list[model.Queue], str, bool]] = {}
    classes: dict[tuple[str, str, str | None], model.PriorityClass] = {}
    for number, terms in enumerate(event.terms[:]):
        queue, shape, kind = terms.queue, terms.shape, terms.priority_class
        try:
            if queue not in places:
                lineage = open_lineage(state, queue)
                is_limited = bool(rules.largest_job) or any(one.largest_job for one in lineage)
                places[queue] = lineage, lineage[-1].pool or DEFAULT_POOL, is_limited
            lineage, shape.pool, is_limited = places[queue]
            wish = queue, kind.name, terms.fallback_class if terms.HasField("fallback_class") else None
            if wish not in classes:
                classes[wish] = _class_of(terms, lineage, rules)
            kind.CopyFrom(classes[wish])
            if terms.never_requeued:
                kind.requeue = terms.never_requeued = False
            terms.ClearField("fallback_class")
            _inherit_retries(state, terms, lineage)
            if terms.gang_size > 1:
                terms.start_timeout_us = terms.start_timeout_us or rules.start_timeout_us
                terms.near[:] = terms.near[:] or rules.near
            if is_limited:
                check_size(_total_request(event, specs, number), lineage, rules)
        except MoorageError as error:
            entry = int(specs.entry[(specs.terms_index == number).argmax()])
            raise type(error)(f"{spec_field(entry, asked)}{error}") from None
        requested.update(shape.requests)
        if terms.same or terms.near:
            topologies.add((terms.same, tuple(terms.near)))
    ports = {name for name in requested if name.startswith(PORT_PREFIX)}
    if (
        ports
        and len(ports | {name for name in state.resources.keys if name.startswith(PORT_PREFIX)})
        > limits.HOST_PORTS
    ):
        raise LimitExceeded(
            f"host_ports: jobs may name {limits.HOST_PORTS} different ports in all. Reuse one."
        )
    if topologies and len(topologies | state.lines.topologies.numbers.keys()) > limits.TOPOLOGIES:
        raise LimitExceeded(
            f"same: jobs may use {limits.TOPOLOGIES} combinations of labels in all. Reuse one."
        )


def open_lineage(state: State, name: str) -> list[model.Queue]:
    existing_queue(state, name)
    if children := state.queues.children.get(name):
        raise InvalidInput(
            f"queue: {name!r} has children, so it takes no jobs. Use one, such as {min(children)!r}."
        )
    lineage = list(state.queues.lineage(name))
    for queue in lineage:
        if queue.draining or queue.removed:
            raise Conflict(f"queue: {queue.name!r} is draining and takes no more jobs. Use another queue.")
    return lineage


def _class_of(terms: log.Terms, lineage: list[model.Queue], rules: Rules) -> model.PriorityClass:
    inherited = next((queue.priority_class for queue in lineage if queue.priority_class), DEFAULT_CLASS)
    name = terms.priority_class.name
    if terms.HasField("fallback_class") and name not in rules.classes:
        name = terms.fallback_class
    name = name or inherited
    if name not in rules.classes:
        raise InvalidInput(
            f"priority_class: the policy has no class {quoted(name)}. Use one of: "
            f"{', '.join(sorted(rules.classes))}."
        )
    allowed = rules.class_queues.get(name)
    if allowed and not any(queue.name in allowed for queue in lineage):
        raise InvalidInput(
            f"priority_class: the policy keeps {name!r} for other queues than {terms.queue!r}. Use another."
        )
    return rules.classes[name]


def _inherit_retries(state: State, terms: log.Terms, lineage: list[model.Queue]) -> None:
    if state.retry_policies and terms.gang_size == 1 and not (terms.retry.retries or terms.retry.own):
        names = [name for queue in lineage for name in queue.profile.retry_policies]
        if names:
            terms.retry.MergeFrom(state.retry_policies[names[0]].retry)


def _total_request(event: log.Submitted, specs: columns.Submitted, number: int) -> Counter[str]:
    """Of one job or whole gang with these terms."""
    terms = event.terms[number]
    parts = [(terms, terms.gang_size)]
    if terms.composition:
        head = specs.heads()
        rows = (head == head[(specs.terms_index == number).argmax()]).nonzero()[0]
        parts = [(event.terms[specs.terms_index[row]], int(specs.size[row])) for row in rows]
    total: Counter[str] = Counter()
    for part, members in parts:
        total.update({name: amount * members for name, amount in part.shape.requests.items()})
    return total


def check_size(total: Mapping[str, int], lineage: list[model.Queue], rules: Rules) -> None:
    bounds = [("the policy", rules.largest_job)]
    bounds += ((f"queue {queue.name!r}", amounts_of(queue.largest_job)) for queue in lineage)
    for owner, largest in bounds:
        for name, most in largest.items():
            if total.get(name, 0) > most:
                raise LimitExceeded(
                    f"resources.{name}: the job needs {format_amount(name, total[name])} in all, but {owner} "
                    f"allows a job at most {format_amount(name, most)}. Ask for less."
                )
