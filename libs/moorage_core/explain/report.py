"""The latest round, and each queue against its quotas."""

import numpy as np

from moorage_core.columns import Column
from moorage_core.decide.queues import existing_queue
from moorage_core.decide.rounds import Round
from moorage_core.explain.aftermath import Aftermath, aftermath_of
from moorage_core.explain.diagnosis import BRIEF_HOLDS, Diagnosis
from moorage_core.explain.holds import HeldBy
from moorage_core.overview import waited_for
from moorage_core.policy.rules import ACTIONS
from moorage_core.queue_figures import QueueFigures, grid_of
from moorage_core.round import walk
from moorage_core.round.job_books import Lines, Tree
from moorage_core.round.node_books import Shapes
from moorage_core.round.planner import Planner
from moorage_core.round.tree import TreeIndex
from moorage_core.round.trial import WAITING, Trial
from moorage_core.shuffle.shuffler import moves_of_last_hour, moving_jobs
from moorage_core.state import State
from moorage_core.table import add_rows
from moorage_wire import api_pb2 as api
from moorage_wire import web_pb2 as web
from moorage_wire.model_pb2 import LEASED, QUEUED, RUNNING

_HOLDS = list(HeldBy)


def scheduling_report(
    state: State, planner: Planner, latest: Round | None, queue: str
) -> api.SchedulingReport:
    """Of one queue, or without a name of all."""
    names = [existing_queue(state, queue).name] if queue else sorted(state.queues.saved)
    after = aftermath_of(state, planner)
    figures = QueueFigures(_queue_table(state, planner, after, names), state.queues)
    return api.SchedulingReport(
        round=_round_report(state, planner, latest, after) if latest else None,
        queues=map(figures.report, names),
    )


def queue_table(state: State, planner: Planner) -> web.QueueTable:
    return _queue_table(state, planner, aftermath_of(state, planner), sorted(state.queues.saved))


def _round_report(
    state: State, planner: Planner, latest: "Round", after: Aftermath | None
) -> api.RoundReport:
    seconds = zip(ACTIONS, latest.action_seconds, strict=True)
    report = api.RoundReport(
        position=latest.position,
        time_us=latest.time_us,
        policy_revision=state.policy.revision,
        seconds=latest.seconds,
        action_seconds={action: spent for action, spent in seconds if action in planner.rules.actions},
        placed=latest.placed,
        preempted=latest.preempted,
        optimised=latest.optimised,
        claims=state.claims.job.size,
        moving=moving_jobs(state),
        moved_last_hour=moves_of_last_hour(state),
        cut_short=planner.cut_short,
    )
    if after:
        holders = after.trial.holders
        for holder, row in enumerate(holders.row[: holders.count].tolist()):
            report.reservations.add(
                job=after.job(row),
                queue=state.queues.names.keys[state.lines.queue[state.jobs.line[row]]],
                nodes=holders.nodes[holder],
                start_us=holders.start_us[holder],
            )
    return report


def _queue_table(state: State, planner: Planner, after: Aftermath | None, names: list[str]) -> web.QueueTable:
    queues, width = state.queues, len(state.resources)
    index = after.tree_index if after else TreeIndex(state, planner.rules, None)
    tree = index.tree
    used = _with_children(tree, np.hstack((queues.used, queues.gpus[:, tree.models])))
    demand = used[:, :width] + _with_children(tree, waited_for(state))
    jobs, past = _with_children(tree, queues.jobs), _with_children(tree, queues.past)
    share, past_share = ((held[:, :width] * tree.scale[:, :width]).max(axis=1) for held in (used, past))
    walk.run(after.trial if after else _bare_trial(tree, used, width), walk.ENTITLE)
    held_by = _held_by(after) if after else np.zeros((len(jobs), len(_HOLDS)), np.int64)
    held_by[:, _HOLDS.index(HeldBy.NEXT_ROUND)] += jobs[:, QUEUED] * ~held_by.any(axis=1)
    rows, resources = np.array([queues.names.numbers[name] for name in names], np.int64), index.columns.keys

    def counts(by_state: Column) -> web.Grid:
        return grid_of(np.column_stack((by_state[:, QUEUED], by_state[:, LEASED] + by_state[:, RUNNING])))

    return web.QueueTable(
        queues=names,
        resources=resources,
        is_shared=map(state.resources.is_shared, resources),
        used=grid_of(used[rows], len(resources)),
        demand=grid_of(demand[rows], len(resources)),
        deserved=grid_of(tree.deserved[rows].round(), len(resources)),
        holds=[hold.value for hold in _HOLDS],
        held_by=grid_of(held_by[rows]),
        jobs=counts(jobs[rows]),
        own_jobs=counts(queues.jobs[rows]),
        shares=grid_of(np.column_stack((share, past_share))[rows]),
    )


def _with_children(tree: Tree, own: Column) -> Column:
    """From a row for each queue to one for each node of the tree."""
    sums = np.pad(own, ((0, tree.parent.size - len(own)), (0, 0)))
    for depth in range(tree.depth.max(), 0, -1):
        level = np.flatnonzero(tree.depth == depth)
        add_rows(sums, tree.parent[level], sums[level])
    return sums


def _bare_trial(tree: Tree, used: Column, width: int) -> Trial:
    """Enough to hand the pools down a tree of its own, in which nothing waits."""
    tree.used[:] = used
    return Trial(width=width, tree=tree, lines=Lines.zeros(0, 0), shapes=Shapes.zeros(0, 0))


def _held_by(after: Aftermath) -> Column:
    """[node of the tree, hold]. The longest lines get a look at the nodes, and the rest their verdict."""
    state, t, diagnosis = after.state, after.trial, Diagnosis(after)
    active = after.active_lines
    in_line = t.lines.waiting[active].astype(np.int64) * t.lines.unit_size[active]
    aside = after.unit_of(
        np.flatnonzero((state.jobs.state == QUEUED) & (t.rows.mark[: state.jobs.size] != WAITING))
    )
    aside = aside[t.rows.mark[aside] != WAITING]
    units, counts = np.r_[t.lines.head[active], aside], np.r_[in_line, np.ones(aside.size, np.int64)]

    codes = np.array([_HOLDS.index(hold.by) for hold in BRIEF_HOLDS])[diagnosis.briefly(units)]
    for place in (-in_line).argsort(kind="stable")[: diagnosis.lines_in_detail].tolist():
        codes[place] = _HOLDS.index(diagnosis.in_detail(int(units[place])).by)
    own = np.zeros((state.queues.size, len(_HOLDS)), np.int64)
    np.add.at(own, (state.queue_of(units), codes), counts)
    return _with_children(t.tree, own)
