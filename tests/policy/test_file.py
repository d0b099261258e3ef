"""The policy file: its YAML, its sections, and what is refused."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage_core import limits
from moorage_core.errors import InvalidInput
from moorage_core.policy.rules import ACTIONS, SECOND_US
from moorage_core.policy.shipped import SHIPPED, shipped
from moorage_core.state import DEFAULT_HALF_LIFE_US
from tests.policy.writing import ALLOCATE, refusal_of, rules_of, with_plugins

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted((ROOT / "ops/policies").glob("*.yaml"))


def volcano_file(switch="", last=""):
    return f"""
actions: "enqueue, allocate, backfill"
tiers:
- plugins:
  - name: priority
  - name: gang{switch}
  - name: conformance
- plugins:
  - name: overcommit
  - name: drf{switch}
  - name: predicates
  - name: proportion
  - name: nodeorder{last}
"""


def test_volcanos_default_spreads_and_evicts_nothing():
    rules = rules_of(volcano_file())
    assert rules.actions == {"enqueue", "allocate", "backfill"}
    assert rules.resource_weights == {"cpu": -1, "memory": -1}
    assert (rules.fair_share, rules.entitled_first, rules.overcommit) == (True, True, 1.2)


def test_under_volcanos_helm_default_packing_cancels_spreading():
    rules = rules_of(volcano_file("\n    enablePreemptable: false", "\n  - name: binpack"))
    assert rules.resource_weights == {"cpu": 0, "memory": 0}
    assert len(rules.shields) == 1


def test_the_shipped_policies_are_what_their_names_say():
    rules = {name: rules_of(shipped(name)) for name in SHIPPED}
    default = rules["default"]
    assert (default.actions, default.half_life_us) == (set(ACTIONS) - {"optimise"}, DEFAULT_HALF_LIFE_US)
    assert (default.resource_weights, default.other_weight) == ({"cpu": 1, "memory": 1, "gpu": 4}, 1)
    assert rules["best-fit"].resource_weights == {"cpu": 1, "memory": 0, "gpu": 1}
    assert rules["fcfs"].strict and not rules["fcfs"].fair_share
    assert rules["easy"].reservations == 1 and not rules["easy"].fair_share
    assert rules["responsive"].responsiveness and not default.responsiveness


def test_the_examples_and_the_manuals_policies_load():
    documented = re.findall(r"```yaml\n(actions.*?)```", (ROOT / "docs/policy.md").read_text(), re.DOTALL)
    assert EXAMPLES and documented
    for source in (*documented, *map(Path.read_text, EXAMPLES)):
        assert "allocate" in rules_of(source).actions


def test_compiling_the_default_loads_neither_numpy_nor_numba():
    program = """
import sys
from moorage_cli.policy_source import read_policy
read_policy("default").rules()
print({"numpy", "numba"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_every_section_reaches_the_rules():
    rules = rules_of("""
actions: [allocate, backfill]
configurations:
- name: backfill
  arguments: {reservations: 2, horizon: 1h30m}
classes:
- {name: urgent, priority: 1e9, queues: "a, b"}
- {name: low, priority: -5, preemptible: yes, requeue: no, min-run-time: 5m}
floating: {matlab: 20}
limits:
  cap: {nvidia.com/gpu: 8, gpu/h100: 4, memory: 1Ti}
  running-jobs: 0
  largest-job: {cpu: 500m}
  start-rate: 1e-4
  start-burst: 010
""")
    assert rules.actions == {"enqueue", "allocate", "backfill"}
    assert (rules.reservations, rules.horizon_us) == (2, 5400 * SECOND_US)
    urgent, low = rules.classes["urgent"], rules.classes["low"]
    assert (urgent.priority, urgent.preemptible, urgent.requeue) == (10**9, False, True)
    assert (low.priority, low.preemptible, low.requeue, low.min_run_us) == (-5, True, False, 300 * SECOND_US)
    assert "default" in rules.classes and rules.class_queues == {"urgent": {"a", "b"}}
    assert (rules.floating, rules.largest_job) == ({"matlab": 20}, {"cpu": 500})
    assert rules.cap == {"gpu": 8000, "gpu/h100": 4000, "memory": 2**40, "jobs": 0}
    assert (rules.start_rate, rules.start_burst) == (0.0001, 10)


def test_names_that_yaml_would_convert_stay_as_written():
    rules = rules_of(ALLOCATE + "classes: [{name: no}, {name: 007}, {name: 1e-4}]")
    assert {"no", "007", "1e-4"} < rules.classes.keys()


def test_a_bom_crlf_blank_lines_and_document_marks_make_no_difference():
    source = (ROOT / "ops/policies/licences.yaml").read_text()
    saved = "\ufeff---\r\n" + source.replace("\n", " \r\n\r\n") + "...\r\n"
    assert rules_of(saved).cap == rules_of(source).cap == {"jobs": 500}


ALIAS_BOMB = "classes:\n- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(100))
TOO_MANY_CLASSES = "classes:\n" + "".join(f"- name: c{n}\n" for n in range(40))
REFUSALS = [
    ("# Nothing yet\n", 1, "is empty"),
    ("- allocate", 1, "must be a mapping"),
    ("tiers: []", 1, "'actions' is missing"),
    ("actions: enqueue", 1, "without 'allocate'"),
    ("actions: allocate, backfil", 1, "Did you mean 'backfill'?"),
    ("actions:\n- allocate\n- gangpreempt", 3, "does not support Volcano's action 'gangpreempt'"),
    ("actions: allocate, allocate", 1, "listed twice"),
    (ALLOCATE + "teirs: []", 2, "Did you mean 'tiers'?"),
    ("apiVersion: v1\nkind: ConfigMap\ndata: {a.conf: 'actions: allocate'}", 1, "the text under its 'data'"),
    (ALLOCATE + "metrics: {}", 2, "does not support Volcano's key 'metrics'"),
    (ALLOCATE + "\n" + ALLOCATE, 3, "on line 1 too"),
    (ALLOCATE + "---\n" + ALLOCATE, 2, "second document"),
    (ALLOCATE + "tiers:\n\t- plugins: []", 3, "no tab"),
    ("actions:\xa0allocate\ntiers: []", 1, "no-break space"),
    (ALLOCATE + "tiers: [\n", 3, "cannot be read"),
    (ALLOCATE + "tiers: \0", 2, "control character"),
    (ALLOCATE + "tiers: \ud800", 2, "control character"),
    (ALLOCATE + 'tiers: "\\UFFFFFFFF"', 1, "out of range"),
    (ALLOCATE + "tiers: !!set {}", 2, "no tags"),
    (ALLOCATE + "tiers: " + "[" * 5000, 2, "nests more than"),
    (ALLOCATE + "tiers: [" + "a," * 6000 + "]", 2, "more than 5000"),
    (ALLOCATE + "tiers: &loop [*loop]", 2, "must be a mapping"),
    (ALLOCATE + ALIAS_BOMB, 3, "must be a mapping"),
    (ALLOCATE + "#" * limits.POLICY_BYTES, 1, "over 64 KiB"),
    (ALLOCATE + "tiers:\n- plugins:\n  - gang", 4, "must be a mapping"),
    (ALLOCATE + "tiers:\n- plugins:\n  - nmae: gang", 4, "Did you mean 'name'?"),
    (ALLOCATE + "configurations:\n- name: backfill", 3, "not among the actions"),
    (ALLOCATE + "configurations:\n- {name: enqueue, arguments: {strict: true}}", 3, "unknown key 'strict'"),
    (
        "actions: allocate, backfill\nconfigurations: [{name: allocate, arguments: {strict: true}}]",
        2,
        "leaves backfill nothing",
    ),
    (
        "actions: allocate, backfill\nconfigurations: [{name: backfill, arguments: {reservations: 0}}]",
        2,
        "from 1 to 32",
    ),
    (ALLOCATE + "classes: [{priority: 1}]", 2, "'name' is missing"),
    (ALLOCATE + "classes: [{name: a b}]", 2, "not a valid name"),
    (ALLOCATE + "classes: [{name: a, priority: 1.5}]", 2, "not whole"),
    (ALLOCATE + "classes: [{name: a, priority: 2000000000}]", 2, "out of range"),
    (ALLOCATE + "classes: [{name: a, preemptible: maybe}]", 2, "neither true nor false"),
    (ALLOCATE + "classes: [{name: a, min-run-time: 90}]", 2, "not a duration"),
    (ALLOCATE + "classes: [{name: a, queues: []}]", 2, "none is named"),
    (ALLOCATE + "classes:\n- name: a\n- name: a", 4, "on line 3 too"),
    (ALLOCATE + TOO_MANY_CLASSES, 32, "the most is 32"),
    (ALLOCATE + "floating: {gpu: 1}", 2, "belongs to nodes"),
    (ALLOCATE + "floating: {matlab: -1}", 2, "not a quantity"),
    (ALLOCATE + "limits: {cap: {GPU: 1}}", 2, "Write it as 'gpu'"),
    (ALLOCATE + "limits: {cap: {gpu: 1, nvidia.com/gpu: 2}}", 2, "given twice"),
    (ALLOCATE + "limits: {cap: {jobs: 1}, running-jobs: 2}", 2, "the same limit"),
    (ALLOCATE + "limits: {largest-job: {jobs: 1}}", 2, "cannot be limited here"),
    (ALLOCATE + "limits: {start-rate: .nan}", 2, "not a number"),
    (ALLOCATE + "limits: {start-burst: 5}", 2, "Add start-rate"),
    (with_plugins("gang", "binpak"), 5, "Did you mean 'binpack'?"),
    (with_plugins("tdm"), 4, "does not support Volcano's plugin 'tdm'"),
    (with_plugins("cdp", "cooldown"), 5, "on line 4 too"),
    (with_plugins("gang, enabledJobOrder: true"), 4, "Did you mean 'enableJobOrder'?"),
    (with_plugins("gang, enableJobReady: false"), 4, "starts whole"),
    (with_plugins("predicates, enablePredicate: false"), 4, "hold under any policy"),
    (with_plugins("predicates, arguments: {predicate.NodePortsEnable: false}"), 4, "or give true"),
    (with_plugins("nodeorder, arguments: {imagelocality.weight: 1}"), 4, "or give 0"),
    (with_plugins("conformance, enablePreemptable: false"), 4, "preempt and reclaim alike"),
    (with_plugins("binpack, arguments: {binpack.cpus: 1}"), 4, "Did you mean 'binpack.cpu'?"),
    (with_plugins("binpack, arguments: {binpack.resources.gpu: heavy}"), 4, "gpu: 'heavy' is not a number"),
    (with_plugins("binpack, arguments: {binpack.resources: GPU}"), 4, "Write it as 'gpu'"),
    (with_plugins("binpack, arguments: {binpack.weight: 200, binpack.cpu: 200}"), 4, "comes to 40000"),
    (with_plugins("overcommit, arguments: {overcommit-factor: 0.5}"), 4, "from 1 to 1000"),
    (with_plugins("sla, arguments: {sla-waiting-time: 0}"), 4, "overdue"),
    (with_plugins("network-topology-aware, arguments: {levels: [a, b, c, d, e]}"), 4, "1 to 4"),
]


@pytest.mark.parametrize(("source", "line", "words"), REFUSALS, ids=[words for _, _, words in REFUSALS])
def test_a_refusal_names_its_line_and_cause(source, line, words):
    refusal = refusal_of(source)
    assert refusal.startswith(f"p.yaml, line {line}: ")
    assert words in refusal


@settings(max_examples=150, deadline=None)
@given(st.data())
def test_a_damaged_file_loads_or_is_refused_with_a_line(data):
    source = data.draw(st.sampled_from(EXAMPLES)).read_text()
    start = data.draw(st.integers(0, len(source)))
    junk = data.draw(st.text("-:[]{},&*!?|>'\"%\\#\n\t e1~", max_size=4))
    try:
        rules = rules_of(source[:start] + junk + source[start + data.draw(st.integers(0, 20)) :])
    except InvalidInput as error:
        assert re.match(r"p\.yaml, line \d+: ", str(error))
        assert "failed with" not in str(error)
    else:
        assert "allocate" in rules.actions
