from pathlib import Path

import pytest

NODES = "sn,cpu_milli,memory_mib,gpu,model\nplain,8000,8192,0,\nt4,8000,8192,2,T4\nv100,8000,8192,8,V100\n"
PODS = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time,scheduled_time\n"
PHILLY = """timestamp,duration,num_gpus,gpu_time,cluster
2017-10-09 07:00:10,50.0,1,50.0,speech
2017-10-09 07:00:00,100.0,12,1200.0,vision
2017-10-09 07:00:20,10.0,8,80.0,speech
"""


def openb(pods):
    Path("nodes.csv").write_text(NODES)
    Path("pods.csv").write_text(PODS + pods)
    return "--openb-nodes", "nodes.csv", "--openb-pods", "pods.csv"


def test_pods_are_replayed_at_their_times_on_their_models(simulate):
    pods = "a,1000,1,2,1000,T4|P100,0,130,30\nb,1000,1,1,500,T4,10,30,\nc,1000,1,1,500,,20,25,20\n"
    jobs = simulate.json(*openb(pods), "--jobs")["job_list"]
    assert [(job["started_s"], job["ended_s"], job["attempts"][0]["node"]) for job in jobs] == [
        (0, 100, "t4"),
        (100, 120, "t4"),
        (20, 25, "v100"),
    ]


def test_packing_drops_what_does_not_fit(simulate):
    # Each of the ten devices has room for one such pod.
    result = simulate.json(*openb("a,100,1,1,650,,,,\n"), "--inflate", 1.3, "--plot", "packing.svg")
    assert (result["pods"], result["pods_dropped"]) == (20, 10)
    assert result["gpu_allocated_pct_at_100"] == result["gpu_allocated_pct_at_130"] == pytest.approx(65)
    assert "GPUs allocated" in Path("packing.svg").read_text()


def test_packing_thins_out_a_list_that_asks_for_too_much(simulate):
    result = simulate.json(*openb("a,100,1,1,1000,,,,\n" * 30), "--inflate", 1)
    assert (result["pods"], result["pods_dropped"]) == (10, 0)
    assert (result["gpu_allocated_pct_at_100"], result["gpu_allocated_pct_at_130"]) == (100, None)


def test_a_seed_fixes_the_packing(simulate):
    pods = "".join(f"p{n},100,1,1,{100 + 37 * n},,,,\n" for n in range(20))
    first, again, other = (simulate.json(*openb(pods), "--inflate", 1.3, "--seed", n) for n in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("pods", "words"),
    [
        ("a,1000,1,1,1500,,0,1,0\n", "pods.csv, line 2: gpu_milli is '1500'"),
        ("a,1000,1,1,500,,0,1,5\n", "line 2: deletion_time is before scheduled_time"),
        ("", "lists no pods"),
    ],
)
def test_a_fault_in_the_pods_is_named(simulate, pods, words):
    assert words in simulate.refusal(*openb(pods))


def test_virtual_clusters_are_queues_and_large_jobs_are_gangs(simulate):
    Path("philly.csv").write_text(PHILLY)
    result = simulate.json("--philly", "philly.csv", "--nodes", 2, "--jobs")
    assert [(job["queue"], job["started_s"], len(job["attempts"])) for job in result["job_list"]] == [
        ("vision", 0, 2),
        ("speech", 10, 1),
        ("speech", 100, 1),
    ]
    assert result["queues"]["vision"]["share"] == pytest.approx(1200 / (16 * 110))


def test_a_job_that_can_never_start_is_reported(simulate):
    Path("philly.csv").write_text(PHILLY)
    flags = "--philly", "philly.csv", "--nodes", 1
    assert simulate.json(*flags)["never_started"] == 1
    assert "1 job still queued" in simulate.run(*flags).stderr


def test_a_date_that_could_mean_two_days_is_refused(simulate):
    Path("philly.csv").write_text(PHILLY.replace("2017-10-09", "10/09/2017"))
    assert "line 2: timestamp is '10/09/2017 07:00:10'" in simulate.refusal("--philly", "philly.csv")


def test_packing_drops_fewer_pods_if_they_may_move(simulate):
    flags = (
        *openb("a,100,1,1,300,,,,\n" * 10 + "b,100,1,1,700,,,,\n" * 10),
        "--inflate",
        1,
        "--policy=best-fit",
    )
    fixed, movable = simulate.json(*flags), simulate.json(*flags, "--movable")
    assert (fixed["moves"], movable["pods_dropped"]) == (0, 0)
    assert fixed["pods_dropped"] > 0 and movable["moves"] > 0
