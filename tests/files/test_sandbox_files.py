import hashlib
import json
import os
import secrets
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from moorage import AlreadyExists, Client, Conflict, InvalidInput, NotFound, Unavailable
from moorage_cli.local.ports import LOOPBACK, reserve_port
from tests.files.jobs import script, succeed
from tests.support.waiting import wait_until
from tests.system.inside import Alone, environment_of


def read(client, job, path, **options) -> bytes:
    return b"".join(client.read_file(job, path, **options))


def answers(client) -> bool:
    with suppress(Unavailable):
        return bool(client.status())
    return False


def test_a_sandbox_is_listed_and_read_by_range(client):
    job = succeed(
        client, "mkdir -p out/deep; printf 0123456789 > out/deep/a; : > empty; ln -s out/deep latest"
    )

    assert [(e.path, e.kind) for e in client.files(job).entries] == [
        ("empty", "file"),
        ("latest", "link"),
        ("out", "folder"),
    ]
    below = client.files(job, "out", recursive=True).entries
    assert [(entry.path, entry.size) for entry in below] == [("out/deep", 0), ("out/deep/a", 10)]
    assert read(client, job, "latest/a", offset=2, length=3) == b"234"
    assert read(client, job, "out/deep/a", offset=99) == read(client, job, "empty") == b""
    with pytest.raises(NotFound, match="has no 'absent' in its sandbox"):
        read(client, job, "absent")
    with pytest.raises(InvalidInput, match="is a folder"):
        read(client, job, "out")


def test_a_long_listing_has_every_name_once(client):
    job = succeed(client, "mkdir a b; cd a; seq 5200 | xargs touch; touch ../b/last")

    paths = [entry.path for entry in client.files(job, recursive=True).entries]
    assert paths == ["a", *sorted(f"a/{number}" for number in range(1, 5201)), "b", "b/last"]


def test_large_output_and_files_arrive_unchanged(client, tmp_path):
    job = succeed(client, "head -c 9000001 /dev/urandom | tee data; sha256sum data >&2")
    checksum = b"".join(client.logs(job, stderr=True)).split()[0].decode()

    client.download(job, "data", tmp_path)
    content = (tmp_path / "data").read_bytes()
    assert hashlib.sha256(content).hexdigest() == checksum
    assert b"".join(client.logs(job)) == content
    assert read(client, job, "data", offset=7, length=3_000_000) == content[7:3_000_007]


def test_following_waits_for_the_file_and_ends_with_the_job(client, tmp_path):
    go = tmp_path / "go"
    job = client.submit(
        script(f"sleep 0.2; echo one > log; until [ -e {go} ]; do sleep 0.05; done; echo two >> log")
    )

    chunks = client.read_file(job, "log", follow=True)
    assert next(chunks) == b"one\n"
    go.touch()
    assert b"".join(chunks) == b"two\n"


def test_each_rank_has_its_own_files(client):
    gang = client.run(script("echo $MOORAGE_RANK > rank", nodes=2))

    assert read(client, gang.id, "rank", rank=1) == b"1\n"
    with pytest.raises(NotFound, match="has had 1 attempt"):
        client.files(gang.id, attempt=2)


def test_nothing_outside_the_sandbox_is_served(client, tmp_path):
    (tmp_path / "secret").write_text("secret")
    job = succeed(client, f"ln -s {tmp_path} away; ln -s .. up; ln -s loop loop; mkfifo pipe")

    for path, words in [
        ("../anything", "leads out of"),
        ("away/secret", "leads out of"),
        ("up", "leads out of"),
        ("loop", "Too many levels"),
        ("pipe", "not a regular file"),
    ]:
        with pytest.raises(Conflict, match=words):
            read(client, job, path)
    with pytest.raises(InvalidInput, match="Give a relative one"):
        read(client, job, tmp_path / "secret")
    done = client.download(job, ".", tmp_path / "copy")
    assert (done.skipped, list((tmp_path / "copy").iterdir())) == (["away", "loop", "pipe", "up"], [])


def test_a_file_that_is_swapped_while_it_is_read_is_not_spliced(client, tmp_path):
    job = succeed(client, "truncate -s 200M data")
    data = Path(client.files(job).root, "data")
    (tmp_path / "secret").write_bytes(b"secret" * 1000)

    chunks = client.read_file(job, "data")
    next(chunks)
    data.unlink()
    data.symlink_to(tmp_path / "secret")
    with pytest.raises(Conflict, match="leads out of"):
        for chunk in chunks:
            assert b"secret" not in chunk


def test_a_folder_is_saved_whole_and_nothing_is_overwritten_silently(client, tmp_path):
    job = succeed(
        client, r"mkdir -p out/empty; echo a > out/a; chmod +x out/a; echo b > $(printf 'out/\377')"
    )
    out = tmp_path / "out"

    assert client.download(job, "out", tmp_path).saved == 2
    assert sorted(os.listdir(os.fsencode(out))) == [b"a", b"empty", b"\xff"]  # noqa: PTH208
    assert os.access(out / "a", os.X_OK)
    (out / "a").write_text("x\n")
    with pytest.raises(AlreadyExists, match="exists and differs"):
        client.download(job, "out", tmp_path)
    assert (out / "a").read_text() == "x\n"
    again = client.download(job, "out", tmp_path, overwrite=True)
    assert (again.saved, again.unchanged, (out / "a").read_text()) == (1, 1, "a\n")


def test_a_folders_bytes_are_all_counted_though_its_files_come_at_once(client, tmp_path):
    job = succeed(client, "mkdir out; for n in $(seq 24); do head -c 1000000 /dev/zero > out/$n; done")
    assert client.download(job, "out", tmp_path).bytes == 24_000_000


def test_a_download_neither_follows_a_local_link_nor_leaves_a_part(client, tmp_path):
    job = succeed(client, "mkdir -p out/sub; echo a > out/sub/a; mkfifo pipe")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "sub").symlink_to(tmp_path)

    with pytest.raises(AlreadyExists, match="in the way"):
        client.download(job, "out", tmp_path, overwrite=True)
    with pytest.raises(Conflict):
        client.download(job, "pipe", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_results_in_the_working_directory_are_found_from_there_and_elsewhere(installation, client, tmp_path):
    project, elsewhere = tmp_path / "project", tmp_path / "elsewhere"
    project.mkdir()
    elsewhere.mkdir()
    job = succeed(client, "echo 0.93 > results.json", name="eval", working_directory=project)
    inode = (project / "results.json").stat().st_ino

    assert "is here already" in installation.cli("files", "get", "eval", "results.json", cwd=project).stdout
    assert (project / "results.json").stat().st_ino == inode
    installation.cli("files", "get", "eval", "results.json", cwd=elsewhere)
    assert (elsewhere / "results.json").read_text() == "0.93\n"
    listing = installation.json("files", "list", "eval")
    assert (listing["root"], listing["entries"][0]["path"]) == (str(project), "results.json")
    printed = installation.cli("files", "cat", "eval", "results.json", "--offset", 2, "--json").stdout
    assert json.loads(printed) == {"text": "93\n"}
    with pytest.raises(Conflict, match="leads out of"):
        read(client, job, "../elsewhere/results.json")


def test_only_the_submitter_reads_the_working_directory(installation, client, tmp_path):
    job = succeed(client, "echo a > private; echo b > $MOORAGE_SANDBOX/open", working_directory=tmp_path)
    with ExitStack() as ports:
        url, http = (f"{LOOPBACK}:{reserve_port(ports)}" for _ in range(2))
        token = secrets.token_hex(24)
        own = {
            "MOORAGE_API_TOKENS": f"bob:{token}",
            "MOORAGE_ADMINS": "bob",
            "MOORAGE_GRPC_LISTEN": url,
            "MOORAGE_HTTP_LISTEN": http,
        }
        Alone(installation, environment_of(installation, "api") | own, "serve", "api")
        with Client(url, token) as bob:
            wait_until(lambda: answers(bob))

            assert read(bob, job, "open") == b"b\n"
            with pytest.raises(NotFound, match="may read its working directory"):
                read(bob, job, "private")


def test_the_installations_home_is_never_served(installation, client):
    above = succeed(client, "true", working_directory=installation.folder)
    within = succeed(client, "true", working_directory=installation.home / "logs")

    for job, path in [(above, "home/endpoints.json"), (within, "any")]:
        with pytest.raises(Conflict, match="Moorage's own folder"):
            read(client, job, path)
    assert [entry.path for entry in client.files(above, recursive=True).entries] == ["home"]


def test_files_that_are_not_there_yet_or_any_more_say_so(client):
    waiting = client.submit(script("true", selectors=["no-such-label"]))
    with pytest.raises(NotFound, match="has not started"):
        client.files(waiting)
    client.cancel(waiting)

    job = succeed(client, "touch a")
    sandbox = Path(client.files(job).root)
    shutil.rmtree(sandbox)
    for output in sandbox.parent.glob(f"{sandbox.name}.*"):
        output.unlink()

    def expired() -> bool:
        with pytest.raises(NotFound) as refusal:
            client.files(job)
        return "retention" in str(refusal.value)

    wait_until(expired)
