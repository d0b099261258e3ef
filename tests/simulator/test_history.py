import pytest

from moorage import Client, JobSpec


def test_the_installations_own_jobs_are_replayed_beside_what_happened(simulate, new_installation):
    installation = new_installation().up("--cpu", "2", "--memory", "1Gi", "--gpus", "0")
    assert "No job of the last 7d has started" in simulate.refusal("--history", env=installation.env)
    with Client(home=installation.home) as client:
        client.create_queue("capped", cap={"cpu": 1})
        specs = [
            JobSpec(["sleep", "0.2"], queue="capped", array=range(2)),
            JobSpec(["true"], nodes=2, cpu=0.5),
        ]
        client.submit(JobSpec(["true"], cpu=64))
        assert client.wait(*client.submit_many(specs)).ok

    result = simulate.json("--history", "--since", "1h", "--jobs", env=installation.env)
    for side in (result, result["actual"]):
        first, second, gang = side["job_list"]
        assert second["started_s"] >= first["ended_s"] >= first["started_s"] + 0.2
        assert len(gang["attempts"]) == 2
    run_times = [
        [job["ended_s"] - job["started_s"] for job in side["job_list"]] for side in (result, result["actual"])
    ]
    assert result["policy"] == "current"
    assert run_times[0] == pytest.approx(run_times[1])
