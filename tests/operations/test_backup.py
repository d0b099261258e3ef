"""One installation is backed up while it works, and restored into another home."""

import json
import zipfile

import pytest

from moorage import Client, JobSpec, MoorageError
from tests.support.installation import Installation
from tests.support.waiting import wait_until
from tests.system.inside import checked_log, tracebacks


@pytest.fixture(scope="module")
def original():
    with Installation() as installation, Client(home=installation.up("--cpu=2").home) as client:
        runs, gate = installation.folder / "runs", installation.folder / "gate"
        (installation.folder / "input.txt").write_text("uploaded\n")
        script = f'echo "$MOORAGE_ATTEMPT" >> {runs}; until [ -e {gate} ]; do sleep 0.1; done'
        client.run(JobSpec(["true"], name="done"))
        client.submit(JobSpec(["sh", "-c", script], name="running"))
        files = [installation.folder / "input.txt"]
        client.submit(
            JobSpec(["cat", "input.txt"], name="held", hold=True, files=files, working_directory="")
        )
        wait_until(lambda: client.job("running").state == "running")
        installation.cli("backup", "whole.zip")
        installation.cli("backup", "bare.zip", "--no-history")
        gate.touch()
        client.run(JobSpec(["true"], name="later"))
        yield installation, client


def test_a_restore_is_a_new_incarnation_that_waits_for_the_operator(original, new_installation):
    (old, old_client), new = original, new_installation()
    assert (old.folder / "whole.zip").stat().st_mode & 0o077 == 0
    restored = new.json("restore", old.folder / "whole.zip")
    assert (restored["unfinished_jobs"], restored["interrupted_jobs"]) == (2, 1)
    assert "overwrites nothing" in new.cli("restore", old.folder / "whole.zip", check=False).stderr

    with Client(home=new.up("--cpu=2").home) as client:
        assert client.status().incarnation != old_client.status().incarnation
        assert [job.name for job in client.jobs()] == ["held", "running", "done"]
        fresh = client.submit(JobSpec(["true"]))
        assert fresh.first == restored["first_job"] >= 1_000_000
        client.release("held")
        wait_until(lambda: client.job("running").state == "queued")
        assert client.why(fresh).held_by == "pause" and "restored" in client.job(fresh).reason
        assert any("moorage resume" in check["detail"] for check in new.json("doctor")["checks"])

        assert new.json("resume")["changed"]
        assert client.wait(fresh, "held", "running").ok
        assert b"".join(client.logs("held")) == b"uploaded\n"
        assert (old.folder / "runs").read_text().split() == ["1", "2"]

        kept, lost = next(iter(old_client.events("done"))).id, list(old_client.events("later"))[-1].id
        events = list(client.events(start=kept))
        assert "restored" in {event.type for event in events}
        assert list(client.events(start=events[-2].id)) == events[-1:]
        with pytest.raises(MoorageError, match="restore"):
            list(client.events(start=lost))
    assert not checked_log(new).unfinished and not tracebacks(new)


def test_a_backup_without_history_restores_too(original, new_installation):
    new = new_installation()
    bare = original[0].folder / "bare.zip"
    assert "the backup's next" in new.cli("restore", bare, "--first-job=2", check=False).stderr
    assert new.json("restore", bare, "--first-job=50")["first_job"] == 50
    assert [job["name"] for job in new.up("--no-executor").json("jobs")] == ["held", "running", "done"]


def test_a_bad_file_is_refused_before_anything_is_made(original, new_installation):
    new, good = new_installation(), original[0].folder / "whole.zip"
    data = bytearray(good.read_bytes())
    data[zipfile.ZipFile(good).getinfo("streams/MOORAGE_EVENTS").header_offset + 200] ^= 1
    (new.folder / "flipped.zip").write_bytes(data)
    (new.folder / "cut.zip").write_bytes(data[: len(data) // 2])
    with zipfile.ZipFile(new.folder / "newer.zip", "w") as newer:
        newer.writestr("manifest.json", json.dumps({"format": 2}))
    for name, words in {"flipped": "damaged", "cut": "damaged", "newer": "Upgrade"}.items():
        refused = new.cli("restore", f"{name}.zip", check=False)
        assert refused.returncode and words in refused.stderr and "Traceback" not in refused.stderr
    assert not new.home.exists()


def test_an_earlier_backup_is_not_overwritten(original):
    refused = original[0].cli("backup", "whole.zip", check=False)
    assert refused.returncode == 2 and "--force" in refused.stderr


def test_a_rebuilt_read_model_lists_the_same(original):
    installation, client = original
    client.wait("running")
    before = client.jobs(details=True)
    installation.cli("rebuild")
    assert client.jobs(details=True) == before


def test_the_doctor_tells_a_well_installation_from_one_that_is_down(original, new_installation):
    report = original[0].json("doctor")
    assert report["ok"] and {"nats", "log", "services", "read model", "api"} <= {
        check["check"] for check in report["checks"]
    }
    down = new_installation().cli("doctor", check=False)
    assert down.returncode == 1 and "moorage up" in down.stdout
