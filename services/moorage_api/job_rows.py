"""The read model's rows, as the api's messages about jobs."""

from functools import lru_cache

from asyncpg import Record

from moorage_api.records import for_parent
from moorage_core.columns import device_list
from moorage_core.lifecycle import FINAL_STATES, NO_EXIT_CODE, describe_end, for_claimant, state_without_start
from moorage_core.sweeps import parameters_of, substitute
from moorage_platform.database import NO_NODE, NOT_MEASURED, command_line, split_labels
from moorage_wire import api_pb2 as api
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_USED = ("cpu_us", "peak_memory", "gpu_us")
# Of a spec, what those see who may watch a job but not read it. A field that is not listed is kept from them.
_WATCHED_FIELDS = frozenset(
    {
        "name",
        "labels",
        "command",
        "image",
        "application",
        "grace_seconds",
        "array",
        "scheduling",
        "after",
        "held",
        "ports",
        "vacant",
    }
)


def job_of(number: int, row: Record, sweep: model.JobSpec | None) -> api.Job:
    """`sweep` holds the command and the parameters of a task's sweep."""
    job = api.Job(
        id=number,
        name=row["name"],
        state=row["state"],
        queue=row["queue"],
        job_set=row["job_set"],
        user=row["submitter"],
        reason=_reason(row, ended=row["state"] in FINAL_STATES),
        exit_code=_exit_code(row),
        attempt=row["attempt"],
        node=row["node_name"],
        submitted_us=row["submitted_us"],
        started_us=row["started_us"],
        ended_us=row["ended_us"],
        group_first=row["group_first"],
        group_size=row["group_size"],
        command=row["command"],
        cause=row["cause"],
        priority_class=row["priority_class"],
        held=row["held"] and row["state"] == model.QUEUED,
        used=_used(row),
        executor=row["executor"],
        trace_id=row["trace_id"],
    )
    if row["devices"]:
        job.gpus.extend(_gpus(row))
    for label in split_labels(row["labels"]):
        key, _, value = label.partition("=")
        job.labels[key] = value
    job.MergeFrom(_job_with_terms(row["terms"]))
    if sweep is not None:
        values = parameters_of(sweep.array, number - row["first_job"])
        job.parameters.update(values)
        job.command = command_line([substitute(word, values) for word in sweep.command])
    return job


def withhold_spec(job: api.Job) -> None:
    job.spec_withheld, namespace = True, job.spec.pod.namespace
    for field, _ in job.spec.ListFields():
        if field.name not in _WATCHED_FIELDS:
            job.spec.ClearField(field.name)
    if namespace:
        job.spec.pod.namespace = namespace


def attempt_of(row: Record) -> api.Attempt:
    terms = _job_with_terms(row["terms"])
    return api.Attempt(
        number=row["attempt"],
        executor=row["executor"],
        node=row["node_name"],
        gpus=_gpus(row),
        leased_us=row["leased_us"],
        started_us=row["started_us"],
        ended_us=row["ended_us"],
        cause=row["cause"],
        exit_code=_exit_code(row),
        reason=_reason(row, ended=row.get("state") not in (model.LEASED, model.RUNNING)),
        requests=terms.requests,
        time_limit_us=terms.time_limit_us,
        used=_used(row),
    )


def outcome_of(row: Record) -> api.Outcome:
    return api.Outcome(
        job=row["job"],
        state=row["state"],
        exit_code=_exit_code(row),
        reason=_reason(row, ended=True),
        cause=row["cause"],
    )


@lru_cache(maxsize=4096)
def _job_with_terms(encoded: bytes) -> api.Job:
    terms = log.Terms.FromString(encoded)
    return api.Job(requests=terms.shape.requests, priority=terms.priority, time_limit_us=terms.time_limit_us)


def _gpus(row: Record) -> list[int]:
    return device_list(row["devices"] % (1 << 64))  # PostgreSQL has no unsigned integers.


def _used(row: Record) -> api.Used | None:
    measured = {name: row[name] for name in _USED if row[name] != NOT_MEASURED}
    return api.Used(**measured) if measured else None


def _exit_code(row: Record) -> int | None:
    code: int = row["exit_code"]
    return None if code == NO_EXIT_CODE else code


def _reason(row: Record, ended: bool) -> str:
    words = describe_end(row["cause"], _exit_code(row), _detail(row))
    return words if ended or not words else f"being stopped: {words}"


def _detail(row: Record) -> str:
    if blamed := row["blamed"]:
        if row["cause"] == model.CAUSE_DEPENDENCY:
            return for_parent(blamed, row["blamed_state"])
        if state_without_start(row["cause"]) == model.FAILED:
            return str(row["failure"])
        return for_claimant(blamed)
    # A job that was queued again keeps its attempt's number, but that attempt's detail is not its own.
    detail: str = row["detail"] if row["node"] != NO_NODE or row["cause"] == model.CAUSE_REJECTED else ""
    return detail
