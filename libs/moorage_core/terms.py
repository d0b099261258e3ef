"""Checks the part of a spec that the scheduler sees, and puts it in exact units and a fixed order."""

import math
from collections.abc import Sequence, Sized
from functools import lru_cache

from moorage_core import limits
from moorage_core.errors import InvalidInput, LimitExceeded, quoted
from moorage_core.lifecycle import FAILURES
from moorage_core.locality.checks import check_locality
from moorage_core.names import check_identifier, check_text
from moorage_core.quantities import CPU, GPU, MEMORY, MILLI, MODEL_PREFIX, check_duration, parse_amount
from moorage_core.references import DEFAULT_QUEUE
from moorage_core.resources import JOBS, PORT_PREFIX
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model

_LARGEST_GROWTH = 16


def terms_for(scheduling: model.Scheduling, needs_images: bool) -> log.Terms:
    queue = scheduling.queue or DEFAULT_QUEUE
    check_identifier(queue, "queue")
    check_text(scheduling.job_set, "job_set", limits.JOB_SET_LENGTH)
    check_priority(scheduling.priority)
    if scheduling.gang_size > limits.GANG_SIZE:
        raise LimitExceeded(f"gang_size: {scheduling.gang_size} is too many. The most is {limits.GANG_SIZE}.")
    terms = log.Terms(
        queue=queue,
        job_set=scheduling.job_set,
        priority=scheduling.priority,
        gang_size=scheduling.gang_size or 1,
        time_limit_us=math.ceil(check_duration(scheduling.time_limit_seconds, "time_limit_seconds") * 1e6),
    )
    terms.gang_min, terms.priority_class.name = scheduling.gang_min, scheduling.priority_class
    check_text(scheduling.priority_class, "priority_class")
    terms.never_requeued, terms.must_fit = scheduling.never_requeued, scheduling.must_fit
    if scheduling.HasField("fallback_class"):
        terms.fallback_class = scheduling.fallback_class
    if gang_id := scheduling.gang_id:
        check_text(gang_id, "gang_id", limits.KEY_LENGTH)
        terms.gang_id = gang_id
    if timeout := scheduling.start_timeout_seconds:
        terms.start_timeout_us = math.ceil(check_duration(timeout, "start_timeout_seconds") * 1e6)
    if scheduling.same or scheduling.near:
        _fill_topology(terms, scheduling)
    if scheduling.HasField("retry") or scheduling.HasField("gang_rules"):
        _fill_retries(terms, scheduling)
    terms.shape.needs_images, terms.shape.needs_pods = needs_images, scheduling.needs_pods
    if scheduling.HasField("locality"):
        check_locality(scheduling.locality)
        terms.locality.CopyFrom(scheduling.locality)
    if scheduling.executor:
        check_identifier(scheduling.executor, "executor")
        terms.shape.executor = scheduling.executor
    terms.movable = scheduling.movable
    _fill_requests(terms.shape, scheduling)
    if scheduling.selectors or scheduling.tolerations or scheduling.any_of:
        _fill_constraints(terms.shape, scheduling)
    return terms


def check_priority(priority: int) -> None:
    if abs(priority) > limits.PRIORITY:
        raise InvalidInput(f"priority: {priority} is out of range. Keep it within ±{limits.PRIORITY}.")


def _fill_requests(shape: log.Shape, scheduling: model.Scheduling) -> None:
    resources = {CPU: "1", **scheduling.resources}
    if len(resources) > limits.RESOURCE_NAMES:
        raise LimitExceeded(
            f"resources: {len(resources)} names is too many. The most is {limits.RESOURCE_NAMES}."
        )
    for name, text in resources.items():
        if amount := parse_request(name, text):
            shape.requests[name] = amount
    _check_count(scheduling.host_ports, "host_ports", limits.HOST_PORTS)
    for port in scheduling.host_ports:
        if not 0 < port < 65536:
            raise InvalidInput(f"host_ports: {port} is no port. Give 1 to 65535.")
        shape.requests[f"{PORT_PREFIX}{port}"] = 1


@lru_cache(maxsize=4096)
def parse_request(name: str, text: str) -> int:
    check_identifier(name, "resources")
    if name == JOBS or name.startswith((PORT_PREFIX, MODEL_PREFIX)):
        raise InvalidInput(
            f"resources: {quoted(name)} cannot be requested. Ask for ports with host_ports, "
            "and for a GPU model as in h100:8."
        )
    amount = parse_amount(name, text, f"resources.{name}")
    if name == GPU and amount > MILLI and amount % MILLI:
        raise InvalidInput(
            f"resources.gpu: {quoted(text)} is neither part of one GPU nor whole GPUs. "
            f"Ask for less than 1, or for {amount // MILLI} or {amount // MILLI + 1}."
        )
    return amount


def check_retry(retry: model.Retry) -> None:
    for field, count in (("retries", retry.retries), ("lost", retry.lost), ("returned", retry.returned)):
        if count > limits.RETRIES:
            raise LimitExceeded(f"retry.{field}: {count} is too many. The most is {limits.RETRIES}.")
    if not set(retry.causes) <= set(FAILURES):
        raise InvalidInput(
            "retry.causes: name only failures. Lost nodes and preemption have their own rules."
        )
    if not all(0 < code < 256 for code in retry.exit_codes):
        raise InvalidInput("retry.exit_codes: give codes from 1 to 255.")
    if retry.memory_factor and not 1 <= retry.memory_factor <= _LARGEST_GROWTH:
        raise InvalidInput(
            f"retry.memory_factor: {retry.memory_factor:g} is out of range. Give 1 to {_LARGEST_GROWTH}."
        )
    if not 0 <= retry.memory_step <= limits.AMOUNT:
        raise InvalidInput(f"retry.memory_step: {retry.memory_step} is out of range. Give a number of bytes.")
    _check_count(retry.categories, "retry.categories", limits.RULES_PER_SPEC)
    check_duration(retry.backoff_seconds, "retry.backoff_seconds")


def _fill_retries(terms: log.Terms, scheduling: model.Scheduling) -> None:
    retry, rules = scheduling.retry, scheduling.gang_rules
    check_retry(retry)
    if retry.memory_factor > 1 and MEMORY not in scheduling.resources:
        raise InvalidInput("retry.memory_factor: the job requests no memory that could grow. Give it some.")
    if not {rules.on_failure, rules.on_success} <= set(model.GangAction.values()):
        raise InvalidInput("gang_rules: give continue, restart, fail or complete.")
    terms.retry.MergeFrom(retry)
    terms.retry.causes[:], terms.retry.exit_codes[:] = (
        sorted(set(retry.causes)),
        sorted(set(retry.exit_codes)),
    )
    if rules.ListFields():
        terms.gang_rules.CopyFrom(rules)
    if model.GANG_RESTART in (rules.on_failure, rules.on_success):
        terms.retry.retries = retry.retries or limits.DEFAULT_GANG_RESTARTS
    if not terms.retry.retries and (retry.causes or retry.exit_codes or retry.memory_factor > 1):
        raise InvalidInput(
            "retry.retries: it is 0, so nothing would be tried again. Give a number of retries."
        )


def _fill_topology(terms: log.Terms, scheduling: model.Scheduling) -> None:
    _check_count(scheduling.near, "near", limits.TOPOLOGY_LEVELS)
    if scheduling.same:
        check_identifier(scheduling.same, "same")
    for label in scheduling.near:
        check_identifier(label, "near")
    terms.same = scheduling.same
    terms.near.extend(scheduling.near)


def _fill_constraints(shape: log.Shape, scheduling: model.Scheduling) -> None:
    shape.selectors.extend(_selectors(scheduling.selectors, "selectors"))
    _check_count(
        [rule for choice in scheduling.any_of for rule in choice.all_of], "any_of", limits.RULES_PER_SPEC
    )
    for choice in scheduling.any_of:
        if not choice.all_of:
            raise InvalidInput("any_of: an alternative has no rule. Give it one, or leave it out.")
        shape.any_of.add(all_of=_selectors(choice.all_of, "any_of"))
    _check_count(scheduling.tolerations, "tolerations", limits.RULES_PER_SPEC)
    for toleration in scheduling.tolerations:
        if toleration.key or toleration.HasField("value"):
            check_identifier(toleration.key, "tolerations")
        check_text(toleration.value, f"tolerations.{toleration.key}")
    shape.tolerations.extend(sorted(scheduling.tolerations, key=model.Toleration.SerializeToString))


def _selectors(given: Sequence[model.Selector], field: str) -> list[model.Selector]:
    _check_count(given, field, limits.RULES_PER_SPEC)
    selectors = []
    for selector in given:
        check_identifier(selector.key, field)
        _check_count(selector.values, f"{field}.{selector.key}", limits.VALUES_PER_SELECTOR)
        for value in selector.values:
            check_text(value, f"{field}.{selector.key}", 2 * limits.NAME_LENGTH)
        selectors.append(model.Selector.FromString(selector.SerializeToString()))
        selectors[-1].values[:] = sorted(set(selector.values))
    return sorted(selectors, key=model.Selector.SerializeToString)


def _check_count(items: Sized, field: str, most: int) -> None:
    if len(items) > most:
        raise LimitExceeded(f"{field}: {len(items)} is too many. The most is {most}.")
