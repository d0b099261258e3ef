"""Kernel parts for what depends on time: the order of lines, and how long jobs are expected to run.

The responsive policy keeps two moving averages of finished jobs, per line and per user. The geometric mean
of their run times predicts the next. The mean of 1 / run time, their haste, is the slowdown that a second of
waiting is expected to cost: it stays high for a user whose long jobs often crash at once.

The constants were fitted together on four logs of the Parallel Workloads Archive (KTH-SP2, SDSC-SP2, CTC-SP2
and SDSC-BLUE) and then rounded. `just bench responsive` shows what a change does.
"""

import math

from moorage_core.policy.rules import SECOND_US
from moorage_core.round.jit import part
from moorage_core.round.structs import FloatGrid
from moorage_core.round.trial import NEVER, Trial
from moorage_wire.model_pb2 import QUEUED

# The columns of Lines.learned and Lines.user_learned. Both are 0 until a job has ended.
_RUN_SECONDS, _HASTE = range(2)
LEARNED_PER_LINE = LEARNED_PER_USER = 2
# Entries of Settings.responsiveness.
FIRST_COME_AFTER_US, SHORT_US, PATIENCE_US = range(3)

# What the newest job counts for in a line's averages and in its user's.
_LINE_STEP, _USER_STEP = 0.5, 0.2
# What the user's other jobs count for, beside the line's own or the time limit.
_USER_WEIGHT = 0.2
# A request that is new is often a trial that fails at once; a new user's, more often still.
_NEW_LINE_HASTE, _NEW_USER_HASTE = 0.0012, 0.0036
# Shorter runs count as this, as in bounded slowdown.
_SHORTEST_SECONDS = 10.0
# Stands in for a missing time limit in ranks and predictions, but never in a promise.
_UNLIMITED_SECONDS = 86_400.0
# A job's claim to go first is a product of these powers of its wait, haste, run time, limit and width.
_BY_WAIT, _BY_HASTE, _BY_RUN, _BY_LIMIT, _BY_WIDTH = 1.2, 0.5, -0.2, -0.6, -0.1
# Added to every wait, so that a short job ranks high from the moment that it arrives.
_HEAD_START_SECONDS = 2400.0
# Above 1, so that predictions keep most of their credit in the first half of a holder's patience.
_DISTRUST_POWER = 1.5


@part
def waited_us(t: Trial, line: int) -> int:
    return int(t.walk.now_us - t.rows.since_us[t.lines.head[line]])


@part
def is_overdue(t: Trial, line: int) -> bool:
    return t.settings.sla_us > 0 and waited_us(t, line) >= t.settings.sla_us


@part
def line_rank(t: Trial, line: int) -> float:
    """Lower goes first within its queue, and the older on a tie."""
    rank = t.lines.precedence[line]
    if is_overdue(t, line):
        rank -= t.settings.overdue_boost
    return float(rank + urgency(t, line) if t.settings.responsive else rank)


@part
def urgency(t: Trial, line: int) -> float:
    """From 0, for the most urgent, to below 1."""
    if waited_us(t, line) >= t.settings.responsiveness[FIRST_COME_AFTER_US]:
        return 0.0
    claim = (
        _BY_WAIT * math.log(max(0, waited_us(t, line)) / SECOND_US + _HEAD_START_SECONDS)
        + _BY_HASTE * math.log(haste(t, line))
        + _BY_RUN * math.log(predicted_seconds(t, line))
        + _BY_LIMIT * math.log(limit_seconds(t, line))
        + _BY_WIDTH * math.log(width(t, line))
    )
    return 0.5 - 0.5 * claim / (1 + abs(claim))


@part
def limit_seconds(t: Trial, line: int) -> float:
    limit_us = t.lines.time_limit_us[line]
    return float(limit_us / SECOND_US if limit_us else _UNLIMITED_SECONDS)


@part
def predicted_seconds(t: Trial, line: int) -> float:
    limit, own = limit_seconds(t, line), t.lines.learned[line, _RUN_SECONDS]
    if own:
        return float(min(own, limit) if t.lines.time_limit_us[line] else own)
    users = t.lines.user_learned[t.lines.user[line], _RUN_SECONDS]
    return towards(limit, min(users, limit), _USER_WEIGHT) if users else limit


@part
def haste(t: Trial, line: int) -> float:
    own, users = t.lines.learned[line, _HASTE], t.lines.user_learned[t.lines.user[line], _HASTE]
    if own:
        expected = own + (users - own) * _USER_WEIGHT
    elif users:
        expected = users + _NEW_LINE_HASTE
    else:
        expected = _NEW_USER_HASTE
    return float(max(expected, 1 / max(limit_seconds(t, line), _SHORTEST_SECONDS)))


@part
def width(t: Trial, line: int) -> float:
    """The largest fraction of its pool that a unit takes of any resource."""
    shape, queue, share = t.lines.shape[line], t.lines.queue[line], 1e-9
    for resource in range(t.width):
        share = max(share, t.shapes.demand[shape, resource] * t.tree.scale[queue, resource])
    return float(share * t.lines.unit_size[line])


@part
def distrust(t: Trial) -> float:
    """From 0 to 1, as those who hold a reservation run out of patience."""
    longest_us = 0
    for holder in range(t.holders.count):
        longest_us = max(longest_us, t.walk.now_us - t.rows.since_us[t.holders.row[holder]])
    if longest_us >= t.settings.responsiveness[PATIENCE_US] or 0 < t.settings.sla_us <= longest_us:
        return 1.0
    return float((longest_us / t.settings.responsiveness[PATIENCE_US]) ** _DISTRUST_POWER)


@part
def ends_us(t: Trial, line: int) -> int:
    """If its head starts now, it may use the room of reservations that begin no earlier than this."""
    limit_us = t.lines.time_limit_us[line]
    doubt = distrust(t) if t.settings.responsive else 1.0
    # Without a limit, only the line's own past says anything.
    if doubt == 1.0 or not (limit_us or t.lines.learned[line, _RUN_SECONDS]):
        return int(t.walk.now_us + limit_us) if limit_us else NEVER
    predicted = predicted_seconds(t, line)
    expected_us = round(towards(predicted, max(predicted, limit_seconds(t, line)), doubt) * SECOND_US)
    return t.walk.now_us + (0 if expected_us < t.settings.responsiveness[SHORT_US] else expected_us)


@part
def began_us(t: Trial, row: int) -> int:
    """For a job on a node, even one that this round has put there."""
    return t.walk.now_us if t.rows.state[row] == QUEUED else int(t.rows.leased_us[row])


@part
def running_until_us(t: Trial, row: int) -> int:
    """When a reservation counts on a running job to have ended; NEVER if it cannot."""
    limit = t.lines.time_limit_us[t.rows.line[row]]
    return int(max(began_us(t, row) + limit, t.walk.now_us)) if limit else NEVER


@part
def learn(t: Trial, row: int) -> None:
    """From a job that has run to its own end. A gang counts once."""
    line = t.rows.line[row]
    if t.lines.gang_size[line] == 1 or not t.rows.member[row]:
        seconds = max((t.rows.since_us[row] - t.rows.leased_us[row]) / SECOND_US, _SHORTEST_SECONDS)
        average_in(t.lines.learned, line, seconds, _LINE_STEP)
        average_in(t.lines.user_learned, t.lines.user[line], seconds, _USER_STEP)


@part
def average_in(learned: FloatGrid, entry: int, seconds: float, step: float) -> None:
    before = learned[entry, _RUN_SECONDS]
    learned[entry, _RUN_SECONDS] = towards(before, seconds, step) if before else seconds
    learned[entry, _HASTE] += (1 / seconds - learned[entry, _HASTE]) * (step if before else 1.0)


@part
def towards(start: float, goal: float, fraction: float) -> float:
    """On a logarithmic scale."""
    return float(start * (goal / start) ** fraction)
