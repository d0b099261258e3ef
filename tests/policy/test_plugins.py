"""What the built-in plugins and their switches put in the rules."""

import dataclasses

import pytest

from moorage_core.policy.rules import SECOND_US, LineOrder, Responsiveness, Rules
from moorage_core.state import State
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from tests.policy.writing import rules_of, with_plugins

MINUTE_US = 60 * SECOND_US


def changes_by(*plugins, actions="allocate, preempt, reclaim"):
    rules = rules_of(with_plugins(*plugins, actions=actions))
    plain = vars(Rules(actions=rules.actions))
    return {name: value for name, value in vars(rules).items() if value != plain[name]}


@pytest.mark.parametrize(
    ("plugin", "expected"),
    [
        ("gang", {"start_timeout_us": 10 * MINUTE_US}),
        ("gang, arguments: {start-timeout: 0, back-off: 2m}", {"backoff_us": 2 * MINUTE_US}),
        ("drf, enableHierarchy: true", {"fair_share": True}),
        ("drf, arguments: {half-life: 1m}", {"fair_share": True, "half_life_us": MINUTE_US}),
        ("proportion, arguments: ", {"fair_share": True, "entitled_first": True}),
        (
            "capacity, enableQueueOrder: false, arguments: {hold-guarantees: true}",
            {"hold_guarantees": True},
        ),
        ("overcommit, arguments: {overcommit-factor: 2}", {"overcommit": 2}),
        ("predicates, arguments: {predicate.NodePortsEnable: true, predicate.VolumeZoneEnable: false}", {}),
        (
            "sla, arguments: {sla-waiting-time: 1m}",
            {"sla_us": MINUTE_US, "line_orders": [LineOrder(2, None)]},
        ),
        ("cdp, arguments: {cooldown-time: 1m}", {"cooldown_us": MINUTE_US}),
        ("network-topology-aware, arguments: {levels: 'row,hall'}", {"near": ("row", "hall")}),
        ("responsive", {"responsiveness": Responsiveness()}),
        (
            "nodeorder, arguments: {mostrequested.weight: 3, podaffinity.weight: 0, "
            "nodeorder.resources.nvidia.com/gpu: 5}",
            {"resource_weights": {"cpu": 2, "memory": 2, "gpu": 10}},
        ),
        (
            "binpack, arguments: {binpack.weight: 10, binpack.cpu: 5, "
            "binpack.resources: 'nvidia.com/gpu, fpga', binpack.resources.nvidia.com/gpu: 2}",
            {"resource_weights": {"cpu": 50, "memory": 10, "gpu": 20, "fpga": 10}},
        ),
        ("priority, enableJobOrder: false", {}),
        ("binpack, enableNodeOrder: false", {}),
        ("overcommit, enableJobEnqueued: false", {}),
        ("conformance, enablePreemptable: false, enableReclaimable: false", {}),
        ("drf, enablePreemptable: false, enableNodeOrder: false", {"fair_share": True}),
    ],
)
def test_a_plugin_changes_just_its_part_of_the_rules(plugin, expected):
    assert changes_by(plugin) == expected


def test_a_switch_takes_away_only_its_own_plugins_say():
    assert changes_by("drf", "proportion, enableQueueOrder: false") == {"fair_share": True}


def test_protection_follows_the_switch_of_the_eviction_that_is_on():
    assert changes_by("cdp, enablePreemptable: false", actions="allocate, preempt") == {}
    assert "cooldown_us" in changes_by("cdp, enablePreemptable: false", actions="allocate, reclaim")


def test_weights_add_up_in_either_order():
    spread = "nodeorder, arguments: {nodeorder.resources.gpu: 5}"
    pack = "binpack, arguments: {binpack.others: 2}"
    expected = {"resource_weights": {"cpu": 0, "memory": 0, "gpu": -3}, "other_weight": 2}
    assert changes_by(spread, pack) == changes_by(pack, spread) == expected


def test_every_duration_of_responsiveness_is_an_argument():
    names = [field.name for field in dataclasses.fields(Responsiveness) if field.name.endswith("_us")]
    arguments = ", ".join(f"{name.removesuffix('_us').replace('_', '-')}: 7m" for name in names)
    rules = rules_of(with_plugins(f"responsive, arguments: {{{arguments}}}"))
    assert rules.responsiveness == Responsiveness(**dict.fromkeys(names, 7 * MINUTE_US))


def test_priority_orders_by_class_even_of_an_older_policy_and_then_by_job():
    state = State()
    first_to_last = [(10**9, -(10**6)), (0, 10**6), (0, 0), (-50, 5), (-100, 5), (-(10**9), 10**6)]
    for class_priority, priority in first_to_last:
        terms = log.Terms(queue="default", priority=priority)
        terms.priority_class.priority = class_priority
        state.line_for(terms, "ada")
    orders = rules_of(with_plugins("priority")).line_orders
    keys = [order.keys(state, slice(0, 6)).tolist() for order in orders]
    ranks = list(zip(*keys, strict=True))
    assert ranks == sorted(set(ranks))
    assert all(0 <= key < order.span for order, column in zip(orders, keys, strict=True) for key in column)


def test_conformance_shields_critical_classes_and_its_queues_with_their_children():
    state = State()
    for name, parent in (("infra", ""), ("dns", "infra")):
        state.queues.save(model.Queue(name=name, parent=parent, weight=1))
    for queue, kind in (
        ("dns", "skipped"),
        ("default", "low"),
        ("default", "system-node-critical"),
        ("dns", "low"),
    ):
        terms = log.Terms(queue=queue, priority_class=model.PriorityClass(name=kind, preemptible=True))
        state.line_for(terms, "ada")
    [shield] = rules_of(with_plugins("conformance, arguments: {queues: infra}")).shields
    assert shield(state, slice(1, 4)).tolist() == [False, True, True]
