"""How Armada sorts failures, and its retry policies as Moorage's."""

import re

from armada_client.armada import event_pb2 as events
from armada_client.armada import submit_pb2 as armada

from moorage_core import limits
from moorage_core.errors import InvalidInput, quoted
from moorage_core.lifecycle import FAILURES
from moorage_core.quantities import MEMORY, parse_rounded_up
from moorage_core.terms import check_retry
from moorage_wire import model_pb2 as model

CAUSES: dict[int, events.Cause.ValueType] = {
    model.CAUSE_OUT_OF_MEMORY: events.OOM,
    model.CAUSE_TIME_LIMIT: events.DeadlineExceeded,
    model.CAUSE_EVICTED: events.Evicted,
    model.CAUSE_REJECTED: events.Rejected,
}
# The category and subcategory of a failure that its executor put in none.
CATEGORIES: dict[int, tuple[str, str]] = {
    model.CAUSE_EXITED: ("user_error", ""),
    model.CAUSE_SIGNALLED: ("user_error", ""),
    model.CAUSE_OUT_OF_MEMORY: ("oom", ""),
    model.CAUSE_TIME_LIMIT: ("timeout", ""),
    model.CAUSE_EXIT_UNKNOWN: ("internal", "pod-missing"),
    model.CAUSE_NODE_LOST: ("internal", "lease-expired"),
    model.CAUSE_RETURNED: ("internal", "max-runs-exceeded"),
    model.CAUSE_REJECTED: ("internal", "job-rejected"),
}
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_ACTIONS = (armada.RETRY_ACTION_FAIL, armada.RETRY_ACTION_RETRY)


def retry_policy_of(policy: armada.RetryPolicy) -> model.RetryPolicy:
    _check(policy)
    retry = model.Retry(backoff_seconds=0, same_node=True)
    retry.lost = policy.retry_limit if _is_retried(policy, model.CAUSE_NODE_LOST) else 0
    retry.causes.extend(cause for cause in sorted(FAILURES) if _is_retried(policy, cause))
    for rule in policy.rules:
        again, memory = rule.action == armada.RETRY_ACTION_RETRY, rule.mutate.resources.memory
        retry.categories.add(category=rule.on_category, subcategory=rule.on_subcategory, retry=again)
        if again and rule.mutate.affinity.avoid_same_node:
            retry.same_node = False
        if again and not (retry.memory_factor or retry.memory_step):
            retry.memory_factor = memory.factor
            retry.memory_step = parse_rounded_up(MEMORY, memory.static or "0", "memory.static")
    if retry.causes or retry.categories:
        retry.retries = policy.retry_limit
    check_retry(retry)
    return model.RetryPolicy(name=policy.name, retry=retry, origin=policy.SerializeToString())


def _is_retried(policy: armada.RetryPolicy, cause: int) -> bool:
    category, subcategory = CATEGORIES.get(cause, ("", ""))
    matching = (
        rule.action
        for rule in policy.rules
        if rule.on_category == category and rule.on_subcategory in ("", subcategory)
    )
    return next(matching, policy.default_action) == armada.RETRY_ACTION_RETRY


def _check(policy: armada.RetryPolicy) -> None:
    if not _DNS_LABEL.fullmatch(policy.name):
        raise InvalidInput(f"name: {quoted(policy.name)} will not do. Use up to 63 of a-z, 0-9 and '-'.")
    if policy.retry_limit > limits.RETRIES:
        raise InvalidInput(f"retry_limit: {policy.retry_limit} is too many. The most is {limits.RETRIES}.")
    if policy.default_action not in _ACTIONS:
        raise InvalidInput("default_action: it is missing. Give Fail or Retry.")
    for index, rule in enumerate(policy.rules):
        memory = rule.mutate.resources.memory
        if rule.action not in _ACTIONS or not rule.on_category:
            raise InvalidInput(f"rules[{index}]: give it a category, and the action Fail or Retry.")
        if (memory.static and memory.factor) or not (memory.factor == 0 or memory.factor > 1):
            raise InvalidInput(f"rules[{index}]: raise memory by an amount, or else by a factor above 1.")
