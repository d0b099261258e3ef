import gzip
import statistics
from pathlib import Path

import pytest

from tests.simulator.logs import Job, plain_starts, random_jobs, write_swf

# On 4 processors, the second waits 100 s for the first, and the third fits beside the first.
THREE = [Job(0, 100, 3, 100), Job(0, 50, 4, 50), Job(10, 5, 1, 20)]


def starts(result):
    return [job["started_s"] for job in result["job_list"]]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("policy", ["easy", "fcfs"])
def test_every_start_is_that_of_the_textbook_policy(simulate, policy, seed):
    jobs = random_jobs(seed, count=250, processors=16)
    result = simulate.json("--swf", write_swf(jobs, 16), "--policy", policy, "--jobs")
    assert starts(result) == plain_starts(jobs, 16, backfill=policy == "easy")


def test_the_measures(simulate):
    result = simulate.json("--swf", write_swf(THREE, 4), "--policy", "fcfs")
    assert (result["jobs"], result["mean_wait_s"], result["max_wait_s"]) == (3, 80, 140)
    assert result["mean_bounded_slowdown"] == pytest.approx((1 + 150 / 50 + 145 / 10) / 3)
    assert result["utilisation"] == pytest.approx((300 + 200 + 5) / (4 * 155))


def test_policies_are_shown_side_by_side(simulate):
    flags = "--swf", write_swf(THREE, 4), "--policy", "fcfs", "--policy", "easy"
    results = simulate.json(*flags)["policies"]
    assert [(one["policy"], one["max_wait_s"]) for one in results] == [("fcfs", 140), ("easy", 100)]
    assert "Longest wait 2m20s 1m40s" in " ".join(simulate.text(*flags).split())


def test_unusable_jobs_are_left_out_and_counted(simulate):
    unusable = [Job(0, 5, -1, 9), Job(0, 5, 5, 9), Job(0, 0, 1, 9), Job(0, 5, 1, -1), Job(-1, 5, 1, 9)]
    log = write_swf([*unusable, Job(0, 500, 1, 60)], 4)
    [job] = simulate.json("--swf", log, "--jobs")["job_list"]
    assert (job["name"], job["state"], job["ended_s"]) == ("6", "succeeded", 60)
    assert "Left out 5 jobs" in simulate.run("--swf", log).stderr


def test_runs_give_the_median_of_consecutive_seeds(simulate):
    flags = "--swf", write_swf(random_jobs(0, 60, 16), 16), "--jitter", 60
    singly = [simulate.json(*flags, "--seed", seed)["mean_wait_s"] for seed in (7, 8, 9)]
    assert len(set(singly)) == 3
    assert simulate.json(*flags, "--seed", 7, "--runs", 3)["mean_wait_s"] == statistics.median(singly)


SAVED_AS = {
    "gzipped": gzip.compress,
    "on Windows": lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
    "with tabs": lambda data: data.replace(b" ", b"\t"),
    "with Latin-1 in a comment": lambda data: b"; Acknowledge: Andr\xe9\n" + data,
    "in another order": lambda data: b"\n".join(reversed(data.splitlines())),
}


@pytest.mark.parametrize("change", SAVED_AS.values(), ids=SAVED_AS)
def test_the_same_result_however_the_log_was_saved(simulate, change):
    Path("saved").write_bytes(change(write_swf(THREE, 4).read_bytes()))
    assert starts(simulate.json("--swf", "saved", "--policy", "easy", "--jobs")) == [0, 100, 10]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: data[:-20], "log.swf, line 4: it has 11 fields"),
        (lambda data: data.replace(b" 50 4", b" nan 4"), "line 3: field 4 (run time) is 'nan'"),
        (lambda data: data.replace(b"MaxProcs: 4", b"MaxProcs: -1"), "give --processors"),
        (lambda data: gzip.compress(data)[:-9], "damaged or incomplete"),
        (lambda data: data.splitlines()[0], "has no job to simulate"),
    ],
)
def test_a_fault_is_named(simulate, change, words):
    log = write_swf(THREE, 4)
    log.write_bytes(change(log.read_bytes()))
    assert words in simulate.refusal("--swf", log)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "Give one workload"),
        ("--swf log.swf --history", "Give one workload"),
        ("--swf absent.swf", "Cannot read absent.swf"),
        ("--swf log.swf --inflate 1.3", "--inflate goes with --openb-pods"),
        ("--swf log.swf --runs 3", "Add --jitter"),
        ("--swf log.swf --policy esy", "no file or shipped policy 'esy'"),
        ("--swf log.swf --plot waits.doc", ".png or .svg"),
    ],
)
def test_flags_that_make_no_sense_are_refused(simulate, flags, words):
    write_swf(THREE, 4)
    assert words in simulate.refusal(*flags.split())
