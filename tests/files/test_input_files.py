import hashlib
import io
import os
import signal
import tarfile

import pytest

from moorage import InputFile, MoorageError, input_files
from moorage_core import limits
from moorage_executor.files.cache import Cache
from moorage_executor.files.unpacking import Unpacker
from tests.files.jobs import output_of, script
from tests.support.waiting import wait_until


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def archive(*members: tuple[str, bytes, str]) -> io.BytesIO:
    """Each is a name, a type, and its content or the target of its link."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, kind, text in members:
            info = tarfile.TarInfo(name)
            info.type = kind
            if kind == tarfile.REGTYPE:
                info.size = len(text)
            else:
                info.linkname = text
            tar.addfile(info, io.BytesIO(text.encode()))
    packed.seek(0)
    return packed


def test_the_options_of_a_file_follow_its_source():
    assert input_files.parse("http://host/a,b?c=1,path=x/y,unpack") == InputFile(
        "http://host/a,b?c=1", "x/y", unpack=True
    )
    assert InputFile("https://host/my%20data.csv?signature=a/b").destination() == "my data.csv"


def test_files_and_archives_are_in_the_sandbox_when_the_job_starts(client, web):
    packed = archive(("lib/a", tarfile.REGTYPE, "packed"), ("a", tarfile.SYMTYPE, "lib/a")).read()
    tool = web.offer("real", b"#!/bin/sh\necho tool")
    files = [
        InputFile(web.offer("tool", status=302, Location=tool), executable=True),
        InputFile(web.offer("data.tgz", packed), "data", unpack=True),
    ]

    assert output_of(client, "./tool; cat data/a", files=files) == "tool\npacked"


def test_a_checksum_is_fetched_once_and_no_job_can_change_it_for_the_next(installation, client, web):
    content = os.urandom(8).hex().encode()
    files = [InputFile(web.offer("weights", content), sha256=sha256(content))]

    tasks = client.run(
        script(f"grep -q {content.decode()} weights; echo spoilt > weights", files=files, array=range(12))
    )
    assert (tasks.state, web.requests["weights"]) == ("succeeded", 1)
    (installation.home / "executor" / "cache" / sha256(content)).write_text("tampered")
    assert output_of(client, "cat weights", files=files) == content.decode()


def test_a_file_that_cannot_be_had_fails_the_start_with_the_cause(client, web, tmp_path):
    (tmp_path / "local").write_text("local")
    cases = {
        "404": InputFile(web.offer("a", status=404)),
        f"its SHA-256 is {sha256(b'other')}": InputFile(web.offer("a", b"other"), sha256=sha256(b"wanted")),
        "hung up": InputFile(web.offer("a", b"half", **{"Content-Length": "8"})),
        "not allowed": InputFile(web.offer("a", status=302, Location=(tmp_path / "local").as_uri())),
        "no tar archive": InputFile(web.offer("a", b"<html>"), unpack=True),
    }

    submitted = client.submit_many(script("true", files=[file]) for file in cases.values())
    client.wait(*submitted)
    for words, submission in zip(cases, submitted, strict=True):
        job = client.job(submission)
        assert (job.state, job.cause) == ("failed", "start-failed")
        assert words in job.reason
    with pytest.raises(MoorageError, match="http"):
        client.submit(script("true", files=[(tmp_path / "local").as_uri()]))


def test_a_job_that_waits_for_its_files_holds_up_no_other_and_can_be_cancelled(client, web, tmp_path):
    web.open.clear()
    waiting = client.submit(script(f"touch {tmp_path}/ran", files=[web.offer("slow")]))
    wait_until(lambda: web.requests["slow"])

    assert output_of(client, "echo other") == "other\n"
    client.cancel(waiting)
    assert client.wait(waiting, timeout=30).cancelled == 1
    assert not (tmp_path / "ran").exists()


def test_an_executor_that_is_killed_while_staging_starts_the_attempt_once(
    installation, client, web, tmp_path
):
    web.open.clear()
    job = client.submit(script(f"cat slow >> {tmp_path}/runs", files=[web.offer("slow", b"ran\n")]))
    wait_until(lambda: web.requests["slow"])

    os.kill(installation.pid("executor"), signal.SIGKILL)
    web.open.set()
    assert client.wait(job, timeout=60).succeeded == 1
    assert (client.job(job).attempt, (tmp_path / "runs").read_text()) == (1, "ran\n")


@pytest.mark.parametrize(
    "members",
    [
        [("../outside/new", tarfile.REGTYPE, "x")],
        [("OUTSIDE/new", tarfile.REGTYPE, "x")],
        [("link", tarfile.SYMTYPE, "OUTSIDE"), ("link/new", tarfile.REGTYPE, "x")],
        [("link", tarfile.SYMTYPE, "OUTSIDE"), ("link/new", tarfile.SYMTYPE, "x")],
        [("hard", tarfile.LNKTYPE, "../outside/kept")],
        [("pipe", tarfile.FIFOTYPE, "")],
    ],
)
def test_an_archive_cannot_reach_outside_its_folder(tmp_path, members):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "kept").write_text("kept")
    placed = [
        (name.replace("OUTSIDE", str(outside)), kind, text.replace("OUTSIDE", str(outside)))
        for name, kind, text in members
    ]
    unpacker = Unpacker(tmp_path / "sandbox", lambda: None)

    with pytest.raises(MoorageError):
        unpacker.add_archive(".", archive(*placed))
        unpacker.finish()
    assert [(path.name, path.stat().st_nlink) for path in outside.iterdir()] == [("kept", 1)]


def test_an_archive_is_not_unpacked_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "INPUT_BYTES", 1000)

    with pytest.raises(MoorageError, match="the files pass"):
        Unpacker(tmp_path, lambda: None).add_archive(".", archive(("zeros", tarfile.REGTYPE, "0" * 2000)))


@pytest.mark.anyio
async def test_the_cache_drops_what_was_used_longest_ago(tmp_path):
    cache = Cache(tmp_path, most_bytes=2)

    for content in (b"a", b"b", b"a", b"c"):
        (await cache.open(sha256(content), lambda sink, content=content: sink(content))).close()
    assert {file.read_bytes() for file in tmp_path.iterdir()} == {b"a", b"c"}
