"""The api's messages about queues, nodes, the policy and scheduling, as records."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import asdict

from moorage import cluster_records as records
from moorage.access_records import Permission
from moorage.decoding import STATES, amounts, moment, scale_of
from moorage_core.lifecycle import HEALTH_NAMES, queue_state_name
from moorage_core.quantities import parse_exact, unit_of
from moorage_core.verbs import VERB_NAMES
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model


def _quotas(quantities: Mapping[str, str]) -> dict[str, records.Quota]:
    quotas = {}
    for name, text in sorted(quantities.items()):
        exact, scale = parse_exact(unit_of(name), text, name), scale_of(name)
        quotas[name] = records.Quota(text, exact / scale if exact % scale else exact // scale)
    return quotas


def queue(message: model.Queue) -> records.Queue:
    return records.Queue(
        name=message.name,
        weight=message.weight if message.HasField("weight") else 1.0,
        parent=message.parent,
        pool=message.pool,
        state=queue_state_name(message),
        guarantee=_quotas(message.guarantee),
        deserved=_quotas(message.deserved),
        cap=_quotas(message.cap),
        largest_job=_quotas(message.largest_job),
        start_rate=message.start_rate or None,
        start_burst=message.start_burst or None,
        priority_class=message.priority_class,
        cordoned=message.cordoned,
        draining=message.draining,
        permissions=tuple(
            Permission(
                users=tuple(subject.user for subject in one.subjects if subject.user),
                groups=tuple(subject.group for subject in one.subjects if subject.group),
                verbs=tuple(VERB_NAMES[verb] for verb in one.verbs),
            )
            for one in message.access.permissions
        ),
    )


def _queue_tree(messages: Sequence[api.QueueStatus]) -> list[records.QueueStatus]:
    """The api counts each queue's own jobs. Here parents come first, and add up their children."""
    children = defaultdict(list)
    for message in messages:
        children[message.queue.parent].append(message)

    def subtree(top: api.QueueStatus) -> list[api.QueueStatus]:
        return [top, *(one for child in children[top.queue.name] for one in subtree(child))]

    def summed(top: api.QueueStatus) -> records.QueueStatus:
        members = subtree(top)
        allocated: Counter[str] = Counter()
        for member in members:
            allocated.update(member.allocated)
        return records.QueueStatus(
            **asdict(queue(top.queue)),
            children=tuple(child.queue.name for child in children[top.queue.name]),
            queued=sum(member.queued for member in members),
            leased=sum(member.leased for member in members),
            running=sum(member.running for member in members),
            allocated=amounts(allocated),
            dominant_share=top.dominant_share,
            success=round(top.success, 4),
        )

    return [summed(one) for top in children[""] for one in subtree(top)]


def _cordon(message: api.ExecutorStatus | api.NodeStatus) -> records.Cordon:
    if message.cordon == model.CORDON_DRAINING:
        return "draining" if message.jobs else "drained"
    return "cordoned" if message.cordon else ""


def executor(message: api.ExecutorStatus) -> records.ExecutorStatus:
    return records.ExecutorStatus(
        name=message.name,
        state=message.state,
        cordon=_cordon(message),
        nodes=message.nodes,
        jobs=message.jobs,
        capacity=amounts(message.capacity),
        allocated=amounts(message.allocated),
    )


def node(message: api.NodeStatus) -> records.NodeStatus:
    limited_jobs = {"jobs": message.jobs} if "jobs" in message.node.capacity else {}
    return records.NodeStatus(
        name=message.node.name,
        executor=message.executor,
        state=message.state,
        cordon=_cordon(message),
        jobs=message.jobs,
        capacity=amounts(message.node.capacity),
        allocated=amounts({**message.allocated, **limited_jobs}),
        labels=dict(sorted(message.node.labels.items())),
        taints=dict(sorted(message.node.taints.items())),
        address=message.node.address,
        load={name: round(fraction, 4) for name, fraction in sorted(message.load.items())},
        hot=message.hot,
        health=HEALTH_NAMES[message.health],
        success=round(message.success, 4),
        probe_at=moment(message.probe_us),
    )


def status(message: api.Status) -> records.Status:
    return records.Status(
        user=message.user,
        incarnation=message.incarnation,
        leader=message.leader,
        epoch=message.epoch,
        position=message.position,
        policy_revision=message.policy_revision,
        policy_error=message.policy_error,
        capacity=amounts(message.capacity),
        allocated=amounts(message.allocated),
        queues=tuple(_queue_tree(message.queues)),
        executors=tuple(map(executor, message.executors)),
        alerts=tuple(message.alerts),
    )


def policy(message: api.Policy) -> records.Policy:
    return records.Policy(
        message.revision, message.source, message.origin, message.actor, moment(message.time_us)
    )


def _move(message: api.Move) -> records.Move:
    return records.Move(
        message.job, message.queue, message.node, message.after_preemption, message.claimant or None
    )


def policy_change(message: api.ApplyPolicyResponse) -> records.PolicyChange:
    return records.PolicyChange(
        revision=message.revision,
        changed=message.changed,
        starts=message.starts,
        preemptions=message.preemptions,
        would_start=tuple(map(_move, message.would_start)),
        would_preempt=tuple(map(_move, message.would_preempt)),
        moves=message.moves,
        would_move=tuple(
            records.Migration(one.job, one.queue, one.source, one.node, one.reason)
            for one in message.would_move
        ),
    )


def why(message: api.Why) -> records.Why:
    return records.Why(
        id=message.job,
        state=STATES[message.state],
        reason=message.reason,
        held_by=message.held_by,
        nodes=message.nodes,
        ruled_out=tuple(records.RuledOut(one.cause, one.nodes) for one in message.ruled_out),
        place_in_queue=message.place_in_queue or None,
        queue_length=message.queue_length or None,
        holders=tuple(
            records.Holder(one.queue, one.user, one.jobs, amounts(one.allocated)) for one in message.holders
        ),
        estimated_start=moment(message.estimated_start_us),
        estimate_basis=message.estimate_basis,
        remedy=message.remedy,
    )


def report(message: api.SchedulingReport) -> records.Report:
    return records.Report(_round(message.round), tuple(map(_queue_report, message.queues)))


def _round(message: api.RoundReport) -> records.RoundReport:
    return records.RoundReport(
        position=message.position,
        time=moment(message.time_us),
        policy_revision=message.policy_revision,
        seconds=message.seconds,
        action_seconds=dict(sorted(message.action_seconds.items())),
        placed=message.placed,
        optimised=message.optimised,
        preempted=message.preempted,
        claims=message.claims,
        moving=message.moving,
        moved_last_hour=message.moved_last_hour,
        reservations=tuple(
            records.Reservation(one.job, one.queue, one.nodes, moment(one.start_us))
            for one in message.reservations
        ),
        cut_short=message.cut_short,
    )


def _queue_report(message: api.QueueReport) -> records.QueueReport:
    return records.QueueReport(
        name=message.name,
        parent=message.parent,
        pool=message.pool,
        state=message.state,
        queued=message.queued,
        running=message.running,
        used=amounts(message.used),
        demand=amounts(message.demand),
        guarantee=amounts(message.guarantee),
        deserved=amounts(message.deserved),
        cap=amounts(message.cap),
        share=message.share,
        past_share=message.past_share,
        held_by=dict(sorted(message.held_by.items())),
    )
