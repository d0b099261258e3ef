from pathlib import Path
from xml.etree import ElementTree

import pytest

EXAMPLES = Path(__file__).parents[2] / "ops" / "scenarios"
ONE_NODE = "nodes: [{gpus: 8}]\n"


def written(text):
    Path("s.yaml").write_text(text)
    return "s.yaml"


def by_name(result):
    return {job["name"]: job for job in result["job_list"]}


def spans(job):
    return [(one["started_s"], one["ended_s"]) for one in job["attempts"] if one["rank"] == 0]


def test_two_gangs_take_turns(simulate):
    jobs = by_name(simulate.json(EXAMPLES / "two-gangs.yaml"))
    assert (spans(jobs["A"]), spans(jobs["B"])) == ([(0, 100)], [(100, 200)])


def test_a_large_job_is_not_starved(simulate):
    jobs = by_name(simulate.json(EXAMPLES / "starvation.yaml"))
    assert (spans(jobs["F"]), jobs["BIG"]["started_s"]) == ([(15, 35)], 80)


def test_a_victim_is_counted_with_the_work_that_it_lost(simulate):
    result = simulate.json(EXAMPLES / "preemption.yaml")
    jobs = by_name(result)
    assert (spans(jobs["C1"]), spans(jobs["A2"])) == ([(0, 11)], [(11, None)])
    assert (jobs["C1"]["state"], result["preemptions"], result["work_lost_s"]) == ("queued", 1, 22)


def test_a_gang_that_loses_a_node_runs_again_from_the_start(simulate):
    gang = by_name(simulate.json(EXAMPLES / "node-loss.yaml"))["G"]
    assert (gang["state"], spans(gang)) == ("succeeded", [(0, 165), (165, 765)])
    assert {one["node"] for one in gang["attempts"][2:]} == {"n1", "n3"}


def test_a_gang_that_does_not_start_in_time_gives_its_room_back(simulate):
    scenario = """
until: 200s
nodes: [{count: 2, gpus: 8}]
jobs:
- {name: G, members: 2, gpus: 8, start-timeout: 120s, start-takes: 1h, stop-takes: 5s}
- {name: W, gpus: 8, run: 30s, at: 1s}
"""
    jobs = by_name(simulate.json(written(scenario)))
    assert (spans(jobs["G"]), spans(jobs["W"])) == ([(0, 125), (185, None)], [(125, 155)])


def test_steps_happen_at_their_times(simulate):
    scenario = """
nodes: [{name: big, gpus: 8}]
queues: [{name: a, cap: {gpu: 4}}]
jobs:
- {name: first, queue: a, gpus: 4}
- {name: second, queue: a, gpus: 4, run: 100s}
- {name: third, queue: a, gpus: 4, run: 10s}
- {name: late, queue: a, at: 25s}
steps:
- {at: 10s, queue: {name: a, cap: {gpu: 8}}}
- {at: 15s, cordon: big}
- {at: 20s, cancel: first}
- {at: 20s, delete-queue: a}
- {at: 30s, uncordon: big}
"""
    jobs = by_name(simulate.json(written(scenario)))
    assert [(job["state"], spans(job)) for job in jobs.values()] == [
        ("cancelled", [(0, 20)]),
        ("succeeded", [(10, 110)]),
        ("succeeded", [(30, 40)]),
        ("refused", []),
    ]


def test_a_lost_node_can_return(simulate):
    scenario = "jobs: [{name: J, run: 1m}]\nsteps: [{at: 10s, lose: n1}, {at: 30s, restore: n1}]"
    assert spans(by_name(simulate.json(written(ONE_NODE + scenario)))["J"]) == [(0, 10), (30, 90)]


def test_a_job_ends_at_its_limit_and_members_may_differ(simulate):
    scenario = """
nodes: [{name: head, labels: {role: head}}, {count: 2, gpus: 8}]
jobs: [{name: J, limit: 1m, selectors: [role=head], with: [{members: 2, gpus: 8}]}]
"""
    job = by_name(simulate.json(written(scenario)))["J"]
    assert (job["state"], job["reason"], job["ended_s"]) == ("failed", "ran past its time limit", 60)
    assert sorted(one["node"] for one in job["attempts"]) == ["head", "n1", "n2"]


def test_the_scenarios_own_policy_holds_unless_another_is_given(simulate):
    scenario = """
policy:
  actions: "enqueue, allocate"
  configurations: [{name: allocate, arguments: {strict: true}}]
  tiers: [{plugins: [{name: gang}]}]
jobs: [{gpus: 4, run: 9s, limit: 9s}, {gpus: 8, run: 1s}, {name: last, run: 1s, limit: 1s}]
"""
    file = written(ONE_NODE + scenario)
    assert by_name(simulate.json(file))["last"]["started_s"] == 9
    assert by_name(simulate.json(file, "--policy", "easy"))["last"]["started_s"] == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("jobs: [{gpu: 1}]", "s.yaml, line 2: unknown key 'gpu'. Did you mean 'gpus'?"),
        ("jobs: [{run: 100}]", "line 2: run: '100' is not a duration"),
        ("jobs:\n- queue: defualt", "line 3: unknown queue 'defualt'. Did you mean 'default'?"),
        ("jobs: [{memory: 12XB}]", "line 2: resources.memory: '12XB' is not a quantity"),
        ("jobs: [{}]\nsteps: [{at: 1s, lose: n2}]", "line 3: unknown executor 'n2'"),
        ("jobs: [{}]\nsteps: [{at: 1s}]", "line 3: a step does one thing"),
        ("jobs: [{}]\nqueues: [{name: a, parent: b}]", "line 3: parent: there is no queue 'b'"),
        ("jobs: [{}]\npolicy:\n  actions: allocate\n  teirs: []", "line 5: unknown key 'teirs'"),
        ("", "'jobs' is missing"),
    ],
)
def test_a_fault_is_named_with_its_line(simulate, text, words):
    assert words in simulate.refusal(written(ONE_NODE + text))


@pytest.mark.parametrize(("name", "flag"), [("log.swf.gz", "--swf"), ("jobs.csv", "--philly")])
def test_a_trace_given_as_a_scenario_is_sent_to_its_flag(simulate, name, flag):
    Path(name).write_text("1 0 0 10 1\n")
    assert f"Give it with {flag}" in simulate.refusal(name)


def test_the_plot_shows_each_policy_and_queue(simulate):
    simulate.text(EXAMPLES / "shared-cluster.yaml", "--policy=default", "--policy=fcfs", "--plot=day.svg")
    assert ElementTree.parse("day.svg").getroot().tag.endswith("svg")
    for words in ("GPU utilisation", "per queue: fcfs", "notebooks", "waited longer"):
        assert words in Path("day.svg").read_text()


def test_a_moved_job_goes_on_from_its_checkpoint(simulate):
    scenario = Path(__file__).parents[2] / "ops/scenarios/migration.yaml"
    moving, staying = simulate.json(scenario, "--policy", "default", "--policy", "easy")["policies"]
    assert (moving["moves"], moving["max_wait_s"], moving["duration_s"]) == (3, 90, 36_036)
    assert (staying["moves"], staying["max_wait_s"] > 30_000) == (0, True)


def test_jobs_that_come_together_fare_as_if_they_were_listed_singly(simulate):
    gang = "{name: G, members: 2, gpus: 2, with: [{gpus: 1}], run: 1m"
    together = f"{ONE_NODE}jobs: [{gang}, count: 3}}, {{name: J, gpus: 1, run: 50s, count: 4}}]"
    singly = f"{ONE_NODE}jobs: [{', '.join([gang + '}'] * 3 + ['{name: J, gpus: 1, run: 50s}'] * 4)}]"
    result = simulate.json(written(together))
    assert result["states"] == {"succeeded": 7}
    assert result == simulate.json(written(singly))
