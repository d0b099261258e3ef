"""One sentence for each queued job of a list."""

import numpy as np

from moorage_core.columns import I8, Column
from moorage_core.decide.pausing import describe_pause
from moorage_core.explain.aftermath import Aftermath, aftermath_of
from moorage_core.explain.diagnosis import BRIEF_HOLDS, Diagnosis
from moorage_core.explain.holds import NEXT_ROUND
from moorage_core.round.planner import Planner
from moorage_core.round.trial import WAITING
from moorage_core.state import State
from moorage_core.table import Interned
from moorage_wire import commands_pb2 as commands
from moorage_wire.model_pb2 import QUEUED


def explain(state: State, planner: Planner, question: commands.Explain) -> commands.Explanation:
    asked, rows = state.jobs.find(np.array(question.jobs[:], I8))
    queued = state.jobs.state[rows] == QUEUED
    reasons, answers = Interned(""), np.zeros(len(question.jobs), I8)
    if state.pause.paused:
        answers[asked[queued]] = reasons.intern(describe_pause(state))
    elif queued.any():
        after = aftermath_of(state, planner)
        answers[asked[queued]] = (
            _answers(after, rows[queued], reasons) if after else reasons.intern(NEXT_ROUND.reason)
        )
    return commands.Explanation(reasons=reasons.keys, reason=answers.tolist())


def _answers(after: Aftermath, rows: Column, reasons: Interned[str]) -> Column:
    t, units, diagnosis = after.trial, after.unit_of(rows), Diagnosis(after)
    # Those behind the head of their line share one sentence, that of the line's last.
    lines = t.rows.line[units]
    is_behind = (t.rows.mark[units] == WAITING) & (units != t.lines.head[lines])
    cases, first_asked, case_of = np.unique(
        np.where(is_behind, t.lines.tail[lines], units), return_index=True, return_inverse=True
    )
    codes, answers = diagnosis.briefly(cases), np.zeros(cases.size, I8)
    detailed, rest = np.split(first_asked.argsort(), [diagnosis.lines_in_detail])
    answers[detailed] = [
        reasons.intern(diagnosis.in_detail(unit).reason) for unit in cases[detailed].tolist()
    ]
    for code in np.unique(codes[rest]).tolist():
        answers[rest[codes[rest] == code]] = reasons.intern(BRIEF_HOLDS[code].reason)
    return answers[case_of]
