"""The latest round, and each queue against its quotas."""

from collections import Counter, defaultdict

import numpy as np

from moorage_core.columns import Column
from moorage_core.decide.queues import existing_queue
from moorage_core.decide.rounds import Round
from moorage_core.explain.aftermath import Aftermath, aftermath_of
from moorage_core.explain.diagnosis import BRIEF_HOLDS, Diagnosis
from moorage_core.explain.holds import HeldBy
from moorage_core.lifecycle import queue_state_name
from moorage_core.overview import waited_for
from moorage_core.policy.rules import ACTIONS
from moorage_core.queues import amounts_of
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
from moorage_wire.model_pb2 import LEASED, QUEUED, RUNNING


def scheduling_report(
    state: State, planner: Planner, latest: Round | None, queue: str
) -> api.SchedulingReport:
    """Of one queue, or without a name of all."""
    names = [existing_queue(state, queue).name] if queue else sorted(state.queues.saved)
    after = aftermath_of(state, planner)
    return api.SchedulingReport(
        round=_round_report(state, planner, latest, after) if latest else None,
        queues=_queue_reports(state, planner, after, names),
    )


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


def _queue_reports(
    state: State, planner: Planner, after: Aftermath | None, names: list[str]
) -> list[api.QueueReport]:
    queues, width = state.queues, len(state.resources)
    index = after.tree_index if after else TreeIndex(state, planner.rules, None)
    tree = index.tree
    used = _with_children(tree, np.hstack((queues.used, queues.gpus[:, tree.models])))
    demand = used[:, :width] + _with_children(tree, waited_for(state))
    jobs, past = _with_children(tree, queues.jobs), _with_children(tree, queues.past)
    share, past_share = ((held[:, :width] * tree.scale[:, :width]).max(axis=1) for held in (used, past))
    walk.run(after.trial if after else _bare_trial(tree, used, width), walk.ENTITLE)
    held_by = _held_by(after) if after else {}
    is_shown = [state.resources.is_shared(name) for name in index.columns.keys]

    def amounts(row: Column) -> dict[str, float]:
        entries = zip(index.columns.keys, row.tolist(), is_shown, strict=False)
        return {name: amount for name, amount, shown in entries if amount and shown}

    reports = []
    for name in names:
        saved, number = queues.saved[name], queues.names.numbers[name]
        queued, cap = int(jobs[number, QUEUED]), amounts_of(saved.cap)
        report = api.QueueReport(
            name=name,
            parent=saved.parent,
            pool=queues.pool_of(name),
            state=queue_state_name(saved),
            queued=queued,
            running=jobs[number, LEASED] + jobs[number, RUNNING],
            used=amounts(used[number]),
            demand=amounts(demand[number]),
            guarantee=amounts_of(saved.guarantee),
            deserved={**amounts(tree.deserved[number].round()), **amounts_of(saved.deserved)},
            cap=cap,
            share=share[number],
            past_share=past_share[number],
            held_by=held_by.get(number, {HeldBy.NEXT_ROUND.value: queued} if queued else {}),
        )
        # What is capped shows its use, though it be no share of anything.
        for capped in cap.keys() & index.columns.numbers.keys():
            report.used[capped] = used[number, index.columns.numbers[capped]]
        reports.append(report)
    return reports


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


def _held_by(after: Aftermath) -> dict[int, Counter[str]]:
    """For each node of the tree. The longest lines get a look at the nodes, and the rest their verdict."""
    state, t, diagnosis = after.state, after.trial, Diagnosis(after)
    active = after.active_lines
    in_line = t.lines.waiting[active].astype(np.int64) * t.lines.unit_size[active]
    aside = after.unit_of(
        np.flatnonzero((state.jobs.state == QUEUED) & (t.rows.mark[: state.jobs.size] != WAITING))
    )
    aside = aside[t.rows.mark[aside] != WAITING]
    units, counts = np.r_[t.lines.head[active], aside], np.r_[in_line, np.ones(aside.size, np.int64)]

    words = list(HeldBy)
    codes = np.array([words.index(hold.by) for hold in BRIEF_HOLDS])[diagnosis.briefly(units)]
    for place in (-in_line).argsort(kind="stable")[: diagnosis.lines_in_detail].tolist():
        codes[place] = words.index(diagnosis.in_detail(int(units[place])).by)
    own = np.zeros((state.queues.size, len(words)), np.int64)
    np.add.at(own, (state.queue_of(units), codes), counts)
    sums, found = _with_children(t.tree, own), defaultdict[int, Counter[str]](Counter)
    for node, code in np.argwhere(sums).tolist():
        found[node][words[code].value] = int(sums[node, code])
    return found
