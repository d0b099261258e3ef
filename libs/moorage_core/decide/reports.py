"""Records what executors report. A repeated report, or one for a stale attempt, changes nothing."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from moorage_core import columns, limits
from moorage_core.columns import I8, Column
from moorage_core.decide.endings import end_attempts, note
from moorage_core.draft import Draft
from moorage_core.errors import InvalidInput, Superseded
from moorage_core.fleet import Executor
from moorage_core.jobs import holds_node
from moorage_core.lifecycle import FAILURES, HANDED_BACK
from moorage_core.locality.declaring import Declarations
from moorage_core.state import State
from moorage_wire import commands_pb2 as commands
from moorage_wire import executor_pb2 as protocol
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

T = TypeVar("T")

_MAY_REPORT = frozenset({*FAILURES, *HANDED_BACK, model.CAUSE_EVICTED, model.CAUSE_STOPPED})


def current_attempts(state: State, executor: Executor, job: Column, attempt: Column) -> tuple[Column, Column]:
    """The indices of the attempts that hold one of the executor's nodes, and their rows."""
    jobs = state.jobs
    index, rows = jobs.find(job)
    live = holds_node(jobs.state[rows]) & (jobs.attempt[rows] == attempt[index])
    index, rows = index[live], rows[live]
    own = state.nodes.executor[jobs.node[rows]] == executor.number
    return index[own], rows[own]


def speaking_executor(state: State, name: str, session: int) -> Executor:
    executor = state.nodes.executors.get(name)
    if executor is None or executor.session != session:
        raise Superseded(f"This stream no longer speaks for executor {name!r}. Connect again.")
    return executor


def report(draft: Draft, order: commands.Report) -> None:
    state, jobs, reports = draft.state, draft.state.jobs, order.reports
    executor = speaking_executor(state, order.executor, order.session)
    fields = (
        reports.job,
        reports.attempt,
        reports.started_us,
        reports.ended_us,
        reports.cause,
        reports.exit_code,
    )
    if len({len(field) for field in fields}) > 1 or len(reports.job) > limits.REPORTS_PER_BATCH:
        raise InvalidInput(f"reports: send lists of equal length, at most {limits.REPORTS_PER_BATCH}.")
    job, attempt, started_us, ended_us, cause, exit_code = np.array([field[:] for field in fields], I8)
    if not _MAY_REPORT.issuperset(cause[ended_us > 0].tolist()):
        raise InvalidInput("reports.cause: an end needs the cause of a failure, or CAUSE_STOPPED.")
    usage = [reports.cpu_us[:], reports.peak_memory[:], reports.gpu_us[:]]
    if not {len(column) for column in usage} <= {0, job.size}:
        raise InvalidInput("reports: each list of usage must be empty, or as long as the others.")

    index, rows = current_attempts(state, executor, job, attempt)
    starts, _ = _once_each(index, rows, (started_us[index] > 0) & (jobs.state[rows] == model.LEASED))
    if starts.size:
        draft.emit(
            log.Event(started=columns.Started(job[starts], attempt[starts], started_us[starts]).event())
        )
    if reports.pods:
        _note_pods(draft, reports, index, rows)
    ends, rows = _once_each(index, rows, ended_us[index] > 0)
    if ends.size:
        detail = {row: text[: limits.DETAIL_LENGTH] for row, text in _by_row(reports.detail, ends).items()}
        used = (np.array(column, I8)[ends] if column else columns.NO_COLUMN for column in usage)
        pods = _by_row(reports.pods, ends)
        cause, exit_code, declarations = cause[ends], exit_code[ends], None
        if reports.chunks:
            declarations = Declarations(state)
            detail |= declarations.judge(_by_row(reports.chunks, ends), rows, cause, exit_code)
        end_attempts(draft, rows, cause, exit_code, ended_us[ends], detail, *used, pods=pods)
        if declarations:
            declarations.record(draft)

    if order.cleared and executor.state == log.EXECUTOR_CLEARING:
        event = log.Event(executor_changed=executor.as_change())
        event.executor_changed.state = log.EXECUTOR_READY
        draft.emit(event)


def _by_row(by_entry: Mapping[int, T], entries: Column) -> dict[int, T]:
    if not by_entry:
        return {}
    return {row: by_entry[entry] for row, entry in enumerate(entries.tolist()) if entry in by_entry}


def _note_pods(draft: Draft, reports: protocol.Reports, entries: Column, rows: Column) -> None:
    size = 0
    for index, pod in _by_row(reports.pods, entries).items():
        # With what the event around it takes.
        size += pod.ByteSize() + len(draft.actor) + 64
        if size <= limits.POD_REPORT_BYTES:
            note(draft, rows[index : index + 1], log.Note(pod=pod, attempt=reports.attempt[entries[index]]))


def _once_each(index: Column, rows: Column, wanted: Column) -> tuple[Column, Column]:
    index, rows = index[wanted], rows[wanted]
    if not np.count_nonzero(rows[1:] <= rows[:-1]):
        return index, rows
    rows, first = np.unique(rows, return_index=True)
    return index[first], rows
