"""What happens when a job or a gang's member ends: retries and gang rules, between words and the wire."""

from collections.abc import Mapping
from typing import TypeVar

from moorage import fields
from moorage.specs import JobSpec
from moorage_core import limits
from moorage_core.errors import InvalidInput, quoted
from moorage_wire import model_pb2 as model

T = TypeVar("T")

RETRY_CAUSES = {
    "exited": model.CAUSE_EXITED,
    "signalled": model.CAUSE_SIGNALLED,
    "time-limit": model.CAUSE_TIME_LIMIT,
    "out-of-memory": model.CAUSE_OUT_OF_MEMORY,
    "start-failed": model.CAUSE_START_FAILED,
    "exit-unknown": model.CAUSE_EXIT_UNKNOWN,
}
GANG_ACTIONS = {
    "restart": model.GANG_RESTART,
    "fail": model.GANG_FAIL,
    "continue": model.GANG_CONTINUE,
    "complete": model.GANG_COMPLETE,
}
_CAUSE_SPELLINGS = {"oom": "out-of-memory", "timeout": "time-limit", "signaled": "signalled"}
_HIGHEST_EXIT_CODE = 255


def fill_retry(scheduling: model.Scheduling, spec: JobSpec) -> None:
    retry = model.Retry(
        retries=fields.whole("retries", spec.retries, 0, limits.RETRIES),
        same_node=bool(spec.retry_same_node),
    )
    for given in fields.several(spec.retry_on):
        for cause in given.split(",") if isinstance(given, str) else [given]:
            _add_cause(retry, cause)
    if spec.backoff is not None:
        retry.backoff_seconds = fields.seconds("backoff", spec.backoff)
    if spec.grow_memory is not None:
        retry.memory_factor = fields.number("grow_memory", spec.grow_memory)
        if retry.memory_factor < 1:
            raise InvalidInput("grow_memory: it would shrink the request. Give a factor such as 1.5 or 2.")
    if spec.lost_retries is not None:
        retry.lost = fields.whole("lost_retries", spec.lost_retries, 0, limits.RETRIES)
    restarts = "restart" in (spec.on_member_failure, spec.on_member_success, spec.on_rank0_success)
    if not retry.retries and not restarts and (spec.retry_on or spec.grow_memory):
        field = "retry_on" if spec.retry_on else "grow_memory"
        raise InvalidInput(f"{field}: the job has no retries for it to apply to. Give retries as well.")
    if retry.ByteSize():
        scheduling.retry.CopyFrom(retry)


def _add_cause(retry: model.Retry, cause: object) -> None:
    if isinstance(cause, str):
        word = cause.strip().lower().replace("_", "-")
        if word in ("node-lost", "preempted", "start-timeout"):
            raise InvalidInput(
                f"retry_on: a job is queued again after {word} without using up a retry. Leave it out."
            )
        if not (word.isascii() and word.isdigit() and len(word) < 10):
            word = _CAUSE_SPELLINGS.get(word, word)
            retry.causes.append(_choice("retry_on", word, RETRY_CAUSES, ", or an exit code"))
            return
        cause = int(word)
    retry.exit_codes.append(fields.whole("retry_on", cause, 1, _HIGHEST_EXIT_CODE))


def fill_gang_rules(scheduling: model.Scheduling, spec: JobSpec) -> None:
    rules = scheduling.gang_rules
    if spec.on_member_failure:
        rules.on_failure = _choice("on_member_failure", spec.on_member_failure, GANG_ACTIONS)
    if spec.on_member_success and spec.on_rank0_success:
        raise InvalidInput("on_rank0_success: there is a rule for any member's success too. Keep one.")
    if spec.on_member_success:
        rules.on_success = _choice("on_member_success", spec.on_member_success, GANG_ACTIONS)
    if spec.on_rank0_success:
        rules.on_success = _choice("on_rank0_success", spec.on_rank0_success, GANG_ACTIONS)
        rules.first_only = True


def _choice(field: str, given: object, choices: Mapping[str, T], more: str = "") -> T:
    if (word := fields.text(field, given)) not in choices:
        raise InvalidInput(f"{field}: {quoted(word)} is not known. Use {', '.join(choices)}{more}.")
    return choices[word]
