"""All that can be said about one job."""

import shlex

import numpy as np

from moorage_core.columns import Column
from moorage_core.decide.job_names import unknown_job
from moorage_core.decide.pausing import describe_pause
from moorage_core.decide.selection import Selected
from moorage_core.explain.aftermath import Aftermath, aftermath_of
from moorage_core.explain.diagnosis import Diagnosis
from moorage_core.explain.estimates import estimate
from moorage_core.explain.fitting import Ask, asks_of, copies_by, copies_of, together
from moorage_core.explain.holds import NEXT_ROUND, HeldBy, Hold
from moorage_core.explain.inputs import explain_local_wait
from moorage_core.explain.moves import about_moving, first_mover
from moorage_core.explain.remedies import remedy
from moorage_core.explain.ruling_out import Sieve
from moorage_core.jobs import is_final
from moorage_core.lifecycle import NO_EXIT_CODE, describe_end
from moorage_core.overview import named
from moorage_core.resources import GPU_COLUMN
from moorage_core.rights import Rights
from moorage_core.round.planner import Planner
from moorage_core.state import State
from moorage_core.table import add_rows, blocks_of
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from moorage_wire.model_pb2 import QUEUED

_HOLDERS_LISTED = 10


def explain_job(state: State, planner: Planner, reference: str, rights: Rights | None = None) -> api.Why:
    """For a gang or an array, about its first job that is queued, or else to be moved, or else unfinished."""
    rights = rights or Rights.unlimited("", state.queues)
    jobs, rows = state.jobs, Selected(state, model.Selection(jobs=[reference]), rights).rows()
    if not rows.size:
        raise unknown_job(reference)
    states = jobs.state[rows]
    row = int(rows[(states == QUEUED if QUEUED in states else ~is_final(states)).argmax()])
    if QUEUED not in states:
        row = first_mover(state, rows, row)
    why = api.Why(job=jobs.number[row], state=jobs.state[row].item())
    if why.state != QUEUED:
        move = about_moving(state, planner.rules, row)
        why.reason, why.moving = move or _fate(state, row), bool(move)
        return why
    why.queue_length = state.queues.jobs[state.lines.queue[jobs.line[row]], QUEUED]
    if state.pause.paused:
        why.held_by, why.reason = HeldBy.PAUSE.value, describe_pause(state)
        why.remedy = "an admin resumes it: moorage resume"
        return why
    after = aftermath_of(state, planner)
    hold = _fill_in(why, after, row) if after else NEXT_ROUND
    why.held_by, why.reason = hold.by.value, hold.reason
    if hold.by is HeldBy.HOLD:
        why.remedy = f"release it: moorage release {shlex.quote(reference)}"
    _hide_holders(why, rights)
    return why


def _hide_holders(why: api.Why, rights: Rights) -> None:
    """Those that the caller may not watch become one, without a name."""
    shown, others = [], api.Holder()
    for holder in why.holders:
        if rights.may(model.VERB_WATCH, holder.queue, holder.user):
            shown.append(holder)
        else:
            others.jobs += holder.jobs
            for name, amount in holder.allocated.items():
                others.allocated[name] += amount
    if others.jobs:
        del why.holders[:]
        why.holders.extend([*shown, others])


def _fate(state: State, row: int) -> str:
    jobs = state.jobs
    exit_code = int(jobs.exit_code[row])
    end = describe_end(int(jobs.cause[row]), None if exit_code == NO_EXIT_CODE else exit_code)
    if is_final(jobs.state[row]):
        return end
    return f"being stopped: {end}" if end else f"on node {state.nodes.described[jobs.node[row]].name}"


def _fill_in(why: api.Why, after: Aftermath, row: int) -> Hold:
    unit = int(after.unit_of(np.array([row]))[0])
    hold = Diagnosis(after).in_detail(unit)
    if hold.by in (HeldBy.HOLD, HeldBy.DEPENDENCY):
        return hold
    why.place_in_queue = _place_in_queue(after, row)
    if hold.by in (HeldBy.GANG_NOT_STARTED, HeldBy.MAX_RUNNING):
        return hold
    if hold.by is HeldBy.LOCAL_SLOT:
        return explain_local_wait(why, after, unit, hold)
    asks = list(asks_of(after, unit))
    ask = _scarcest(after, asks)
    sieve = Sieve(after, ask).drop_unsuitable()
    suitable = sieve.left
    if hold.by is not HeldBy.NO_SUITABLE_NODE:
        sieve.drop_busy().drop_withheld()
    why.nodes = sieve.nodes
    why.ruled_out.extend(api.RuledOut(cause=cause, nodes=count) for cause, count in sieve.causes.items())
    why.holders.extend(_holders(after, ask, hold, suitable))
    why.estimated_start_us, why.estimate_basis = estimate(after, unit, hold)
    why.remedy = remedy(after, unit, ask, hold) if len(asks) == 1 else ""
    return hold


def _scarcest(after: Aftermath, asks: list[Ask]) -> Ask:
    """The members that are furthest from having room."""
    return min(asks, key=lambda ask: together(ask, copies_of(after, ask, after.unbooked)) / ask.members)


def _place_in_queue(after: Aftermath, row: int) -> int:
    """By the policy's fixed criteria, and then by age."""
    jobs, lines = after.state.jobs, after.state.lines
    precedence, line = after.trial.lines.precedence[: lines.size], jobs.line[row]
    # Per line: 2 if all its jobs are ahead, 1 if its older ones are.
    lead = (np.sign(precedence[line] - precedence) + 1).astype(np.uint8) * (lines.queue == lines.queue[line])
    place = 1
    for start, stop, least in ((0, row, 1), (row, jobs.size, 2)):
        is_ahead = lead >= least
        for block in blocks_of(stop, start) if is_ahead.any() else ():
            place += int(np.count_nonzero(is_ahead.take(jobs.line[block]) & (jobs.state[block] == QUEUED)))
    return place


def _holders(after: Aftermath, ask: Ask, hold: Hold, suitable: Column) -> list[api.Holder]:
    state = after.state
    lines, width = state.lines, len(state.resources)
    if hold.by in (HeldBy.CAP, HeldBy.CAP_KEPT):
        is_model = hold.column >= width
        columns = [GPU_COLUMN if is_model else hold.column]
        nodes = np.where(is_model, after.trial.nodes.model == hold.column, True)
        counts = after.under(hold.owner)[lines.queue]
    else:
        columns, nodes, counts = _short_columns(after, ask, suitable), suitable, np.ones(lines.size, bool)
    if not columns:
        return []
    rows = after.placed_rows
    jobs = np.bincount(state.jobs.line[rows], nodes[state.jobs.node[rows]], lines.size).astype(np.int64)
    holding = np.flatnonzero(counts & (jobs > 0))
    holding = holding[state.shapes.request[lines.shape[holding]][:, columns].any(axis=1)]
    pairs, pair_of = np.unique(
        lines.queue[holding].astype(np.int64) * len(state.users) + lines.user[holding], return_inverse=True
    )
    held = np.zeros((pairs.size, width), np.int64)
    add_rows(held, pair_of, state.shapes.request[lines.shape[holding]] * jobs[holding, None])
    job_counts = np.bincount(pair_of, jobs[holding])
    shares = (held[:, columns] / held[:, columns].sum(axis=0).clip(1)).max(axis=1)
    return [
        api.Holder(
            queue=state.queues.names.keys[pairs[pair] // len(state.users)],
            user=state.users.keys[pairs[pair] % len(state.users)],
            jobs=int(job_counts[pair]),
            allocated=named(state, held[pair]),
        )
        for pair in (-shares).argsort(kind="stable")[:_HOLDERS_LISTED].tolist()
    ]


def _short_columns(after: Aftermath, ask: Ask, suitable: Column) -> list[int]:
    """The resources for want of which a suitable node takes fewer members than it could."""
    if together(ask, copies_of(after, ask, after.unbooked)) >= ask.members:
        return []
    most = copies_of(after, ask, after.empty) * suitable
    return [
        after.state.resources.numbers[name]
        for name, amount in ask.requests.items()
        if (copies_by(after, after.unbooked, name, amount) < most).any()
    ]
