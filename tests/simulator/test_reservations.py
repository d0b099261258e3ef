"""A reservation protects a large job, but not at any price."""

from tests.simulator.test_scenario_files import ONE_NODE, by_name, written

TWO_QUEUES = ONE_NODE + "queues: [{name: a}, {name: b}]\n"


def test_a_queue_of_large_jobs_gets_no_more_than_its_share(simulate):
    result = simulate.json(
        written(
            TWO_QUEUES
            + """until: 24h
jobs:
- {queue: a, gpus: 1, run: 5m, limit: 5m, count: 2000}
- {name: large, queue: b, gpus: 8, run: 1h, limit: 1h, count: 30}"""
        )
    )
    assert 0.45 < result["queues"]["b"]["share"] < 0.55


def test_a_trickle_from_a_poorer_queue_does_not_starve_a_large_job(simulate):
    scenario = """jobs:
- {queue: b, gpus: 7, run: 10h}
- {queue: b, gpus: 1, run: 12h, at: 9h, count: 1}
- {name: large, queue: b, gpus: 8, run: 1h, at: 10h}
- {queue: b, gpus: 1, run: 1h, at: 11h}
- {queue: a, gpus: 1, run: 1h, at: 10h, count: 30, every: 50m}"""
    assert by_name(simulate.json(written(TWO_QUEUES + scenario)))["large"]["started_s"] <= 23 * 3600


def test_a_guarantee_outranks_another_queues_reservation(simulate):
    scenario = """queues: [{name: a, guarantee: {gpu: 4}}, {name: b}]
jobs:
- {queue: b, gpus: 1, run: 4h, limit: 4h}
- {name: large, queue: b, gpus: 8, at: 1s, run: 2h, limit: 2h}
- {queue: b, gpus: 1, at: 2s, run: 5h, limit: 5h}
- {name: within, queue: a, gpus: 4, at: 1m, run: 10m}
- {name: beyond, queue: a, gpus: 5, at: 1h, run: 10m}"""
    jobs = by_name(simulate.json(written(ONE_NODE + scenario)))
    assert [jobs[name]["started_s"] for name in ("within", "large", "beyond")] == [60, 4 * 3600, 6 * 3600]


def test_evictable_jobs_use_room_that_is_reserved_until_who_knows_when(simulate):
    scenario = """jobs:
- {gpus: 1, run: 1h}
- {name: large, gpus: 8, at: 1s, run: 1m}
- {name: scavenger, class: low, gpus: 1, at: 1m, run: 2h}"""
    jobs = by_name(simulate.json(written(ONE_NODE + scenario)))
    assert jobs["scavenger"]["attempts"][0]["started_s"] == 60
    assert 3600 <= jobs["large"]["started_s"] < 3700


def test_no_job_is_started_only_to_be_reclaimed(simulate):
    scenario = """nodes: [{count: 2, cpu: 8, gpus: 4}]
queues: [{name: b}]
jobs:
- {gpus: 2, members: 2, run: 851s}
- {name: owed, gpus: 4, run: 981s}
- {queue: b, count: 3, gpus: 1, run: 1584s}
- {queue: b, class: preemptible, gpus: 2, run: 2334s}
- {run: 1355s}"""
    result = simulate.json(written(scenario))
    assert (result["preemptions"], by_name(result)["owed"]["started_s"]) == (0, 851)
