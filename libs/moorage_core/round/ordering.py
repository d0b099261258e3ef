"""Kernel parts for what depends on time: the order of lines, and how long jobs are expected to run."""

from moorage_core.round.jit import part
from moorage_core.round.trial import NEVER, Trial
from moorage_wire.model_pb2 import QUEUED

# The widths of Lines.learned and Lines.user_learned.
LEARNED_PER_LINE, LEARNED_PER_USER = 1, 1
# Entries of Settings.responsiveness.
FIRST_COME_AFTER_US, SHORT_US = range(2)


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
    return float(0.9 / (1.0 + (waited_us(t, line) + 1) / expected_us(t, line)))


@part
def expected_us(t: Trial, line: int) -> int:
    """How long one of its jobs is expected to run; NEVER if nothing says."""
    limit = t.lines.time_limit_us[line] or NEVER
    learned = int(t.lines.learned[line, 0]) if t.settings.responsive else 0
    return int(min(limit, learned) if learned else limit)


@part
def ends_us(t: Trial, line: int) -> int:
    """If its head starts now, it may use the room of reservations that begin no earlier than this."""
    expected = expected_us(t, line)
    return NEVER if expected == NEVER else t.walk.now_us + expected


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
    """From a job that has run to its own end."""
    t.lines.learned[t.rows.line[row], 0] = max(1, t.rows.since_us[row] - t.rows.leased_us[row])
