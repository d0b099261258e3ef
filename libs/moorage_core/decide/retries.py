"""Judges ended attempts: which jobs try again, how soon and on what terms, and what their gangs do."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from moorage_core import limits
from moorage_core.columns import FAILURE_RETRY, I8, LOST_RETRY, NO_COLUMN, Column
from moorage_core.decide.amendments import amend
from moorage_core.draft import Draft
from moorage_core.jobs import holds_node
from moorage_core.lifecycle import FAILURES, HANDED_BACK, MOVED
from moorage_core.node_filters import filters, in_pool
from moorage_core.quantities import MEMORY
from moorage_core.queues import amounts_of
from moorage_core.state import State
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_DOUBLINGS = 6
# Long enough for the executor's word on what is wrong with the node to arrive.
_UNPLACED_BACKOFF_US = 2_000_000

# By cause: the job's next state if it does not try again.
_ENDS_AS = np.full(max(model.Cause.values()) + 1, model.FAILED, np.uint8)
_ENDS_AS[[model.CAUSE_CANCELLED, model.CAUSE_NOT_NEEDED]] = model.CANCELLED
_ENDS_AS[[model.CAUSE_PREEMPTED, model.CAUSE_DRAINED]] = model.PREEMPTED
_SUCCESS = np.array([model.SUCCEEDED], np.uint8)
_IS_FAILURE = np.isin(np.arange(_ENDS_AS.size), FAILURES)
_IS_LOSS = np.isin(np.arange(_ENDS_AS.size), (model.CAUSE_NODE_LOST, model.CAUSE_EVICTED))
_IS_HANDED_BACK = np.isin(np.arange(_ENDS_AS.size), HANDED_BACK)
_IS_DISPLACED = np.isin(np.arange(_ENDS_AS.size), (model.CAUSE_DRAINED, model.CAUSE_GANG_RESTART, *MOVED))
# When members of one gang end together, the last of these that any calls for is done.
_BY_WEIGHT = np.array([model.GANG_CONTINUE, model.GANG_RESTART, model.GANG_COMPLETE, model.GANG_FAIL])
_WEIGHT = np.zeros(_BY_WEIGHT.max() + 1, I8)
_WEIGHT[_BY_WEIGHT] = range(_BY_WEIGHT.size)


class Verdicts(NamedTuple):
    after: Column
    cause: Column
    # Empty if all have simply succeeded.
    charged: Column = NO_COLUMN
    backoff_us: Column = NO_COLUMN
    # What each one's end does to its gang. Empty if none is in a gang.
    gang_action: Column = NO_COLUMN


def judge(
    draft: Draft, rows: Column, cause: Column, exit_code: Column, pods: Mapping[int, model.PodReport]
) -> Verdicts:
    state, jobs, lines = draft.state, draft.state.jobs, draft.state.lines
    # Once a stop is ordered, the order decides the job's next state, however the process then exits.
    order, ganged = jobs.cause[rows], state.in_gang(rows)
    if not any(map(np.count_nonzero, (order, exit_code, ganged, cause != model.CAUSE_EXITED))):
        return Verdicts(_SUCCESS.repeat(rows.size), cause)

    cause = np.where(order, order, cause).astype(I8)
    after, succeeded = _ENDS_AS[cause], (cause == model.CAUSE_EXITED) & (exit_code == 0)
    after[succeeded] = model.SUCCEEDED
    line, unit = jobs.line[rows], state.unit_of(rows)
    failed = _IS_FAILURE[cause] & ~succeeded
    has_retry = jobs.failures[unit] < lines.retries[line]
    retried = failed & has_retry
    retried[retried] = _is_retried(state, line[retried], cause[retried], exit_code[retried])
    lost = _IS_LOSS[cause] & (jobs.setbacks[unit] < lines.lost_retries[line])
    lost |= (cause == model.CAUSE_RETURNED) & (jobs.setbacks[unit] < lines.returned_retries[line])
    for index, pod in pods.items():
        if failed[index] and (rule := _rule_for(lines.described(line[index]).terms.retry, pod)):
            retried[index] = rule.retry and has_retry[index]
    unplaced = cause == model.CAUSE_UNPLACED
    timed_out = (cause == model.CAUSE_START_TIMEOUT) & (jobs.setbacks[unit] <= lines.lost_retries[line])
    preempted = (cause == model.CAUSE_PREEMPTED) & lines.requeue[line]
    displaced = _IS_DISPLACED[cause]
    after[retried | lost | timed_out | preempted | displaced | unplaced] = model.QUEUED
    charged = LOST_RETRY * lost + FAILURE_RETRY * retried
    verdicts = Verdicts(after, cause, charged)
    if ganged.any():
        verdicts = _judge_gangs(state, rows, verdicts, state.is_essential(rows) & (order == 0), has_retry)
    backoff_us = timed_out * draft.backoff_us + unplaced * _UNPLACED_BACKOFF_US
    for index in np.flatnonzero(verdicts.charged == FAILURE_RETRY).tolist():
        backoff_us[index] = lines.backoff_us[line[index]] << min(int(jobs.failures[unit[index]]), _DOUBLINGS)
    return verdicts._replace(backoff_us=backoff_us)


def _is_retried(state: State, lines: Column, cause: Column, exit_code: Column) -> Column:
    retried = np.ones(lines.size, bool)
    for line in np.unique(lines).tolist():
        retry, own = state.lines.described(line).terms.retry, lines == line
        if retry.causes or retry.exit_codes or retry.categories:
            retried[own] = np.isin(cause[own], retry.causes[:]) | np.isin(exit_code[own], retry.exit_codes[:])
    return retried


def _rule_for(retry: model.Retry, pod: model.PodReport) -> model.CategoryRule | None:
    rules = (rule for rule in retry.categories if rule.category == pod.category)
    return next((rule for rule in rules if rule.subcategory in ("", pod.subcategory)), None)


def _judge_gangs(
    state: State, rows: Column, alone: Verdicts, deciding: Column, has_retry: Column
) -> Verdicts:
    """`alone` is what would become of each as a lone job. Only `deciding` ones have a say."""
    jobs, lines, (after, cause, charged, *_) = state.jobs, state.lines, alone
    line, succeeded, again = jobs.line[rows], after == model.SUCCEEDED, after == model.QUEUED
    rule = np.where(succeeded, lines.on_success[line], lines.on_failure[line] * _IS_FAILURE[cause])
    rule[succeeded & lines.first_only[line] & (jobs.member[rows] > 0)] = model.GANG_DEFAULT
    restarts = np.where(succeeded, (rule == model.GANG_RESTART) & has_retry, again)
    otherwise = np.where(succeeded, model.GANG_CONTINUE, model.GANG_FAIL)
    by_retries = (rule == model.GANG_DEFAULT) | (rule == model.GANG_RESTART)
    wish = np.where(by_retries, np.where(restarts, model.GANG_RESTART, otherwise), rule)

    gangs, gang = np.unique(rows - jobs.member[rows], return_inverse=True)
    weight = np.zeros(gangs.size, I8)
    np.maximum.at(weight, gang[deciding], _WEIGHT[wish[deciding]])
    action = np.where(deciding, _BY_WEIGHT[weight[gang]], model.GANG_CONTINUE)
    restart = action == model.GANG_RESTART
    after[deciding & ~succeeded] = model.FAILED
    after[restart] = model.QUEUED
    spoiled, excused = (
        succeeded & deciding & (wish == model.GANG_FAIL),
        ~succeeded & (action == model.GANG_COMPLETE),
    )
    after[spoiled], cause[spoiled] = model.FAILED, model.CAUSE_GANG_FAILED
    after[excused], cause[excused] = model.CANCELLED, model.CAUSE_NOT_NEEDED
    charged[deciding & ~restart] = 0
    charged[restart & succeeded & (wish == model.GANG_RESTART)] = FAILURE_RETRY
    return Verdicts(after, cause, charged, gang_action=action)


def adapt_for_retry(draft: Draft, rows: Column) -> None:
    """Once a job or whole gang is queued again: avoids the nodes that it failed on, and grows its memory."""
    state, jobs = draft.state, draft.state.jobs
    rows = rows[(state.lines.retries[jobs.line[rows]] > 0) | _IS_HANDED_BACK[jobs.cause[rows]]]
    ganged = state.in_gang(rows)
    units = [np.array([row]) for row in rows[~ganged].tolist()]
    units += (jobs.whole_groups(np.array([first])) for first in np.unique((rows - jobs.member[rows])[ganged]))
    changes: list[tuple[Column, log.Terms]] = []
    for unit in units:
        if not holds_node(jobs.state[unit]).any():
            changes += _adapted(state, unit)
    amend(draft, changes)


def _adapted(state: State, unit: Column) -> list[tuple[Column, log.Terms]]:
    jobs = state.jobs
    cause = jobs.cause[unit]
    failed = unit[(_IS_FAILURE[cause] & (jobs.exit_code[unit] != 0)) | _IS_HANDED_BACK[cause]]
    changes = []
    for line in np.unique(jobs.line[unit]).tolist() if failed.size else ():
        terms = state.lines.described(line).terms
        if not terms.retry.same_node or _IS_HANDED_BACK[cause].any():
            nodes = dict.fromkeys([*jobs.node[failed].tolist(), *terms.avoided_nodes])
            terms.avoided_nodes[:] = list(nodes)[: limits.AVOIDED_NODES]
        shapes = state.lines.shape[jobs.line[failed[jobs.cause[failed] == model.CAUSE_OUT_OF_MEMORY]]]
        if (terms.retry.memory_factor > 1 or terms.retry.memory_step) and state.lines.shape[line] in shapes:
            _grow_memory(state, terms)
        changes.append((unit[jobs.line[unit] == line], terms))
    return changes


def _grow_memory(state: State, terms: log.Terms) -> None:
    """No further than a node or its queue could ever grant, or the retry would wait for ever."""
    nodes, requests = state.nodes, terms.shape.requests
    suitable = np.logical_and.reduce(
        [in_pool(nodes, terms.shape), *(passing for _, passing in filters(nodes, terms.shape))]
    )
    for name in requests.keys() & state.resources.numbers.keys():
        suitable &= nodes.capacity[:, state.resources.numbers[name]] >= requests[name]
    most = [int(nodes.capacity[suitable, state.resources.numbers[MEMORY]].max(initial=0))]
    for queue in state.queues.lineage(terms.queue):
        bounds = (amounts_of(quota) for quota in (queue.cap, queue.largest_job))
        most += (bound[MEMORY] // terms.gang_size for bound in bounds if MEMORY in bound)
    if MEMORY in requests:
        grown = math.ceil(requests[MEMORY] * (terms.retry.memory_factor or 1)) + terms.retry.memory_step
        requests[MEMORY] = max(requests[MEMORY], min(grown, *most))
