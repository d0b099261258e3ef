import hashlib
import os
import tarfile
from pathlib import Path

import pytest
import zstandard

from moorage import InvalidInput, LimitExceeded, NotFound
from moorage.archives import archive_folder
from moorage_core import limits
from moorage_core.state import State
from moorage_executor_api.uploads import trim_uploads
from moorage_platform.bus import connect
from moorage_platform.clock import now_us
from moorage_platform.settings import Settings
from moorage_platform.uploads import UPLOADS, UploadStore
from moorage_wire import model_pb2 as model
from moorage_wire.files_pb2 import Upload, UploadPart
from tests.files.jobs import output_of, script


def fill(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def packed(folder: Path) -> bytes:
    with archive_folder("upload", folder) as content:
        return content.read()


def test_an_archive_leaves_out_what_is_ignored(tmp_path):
    rules = {
        ".gitignore": "*.log\n",
        "app/.gitignore": "\ufeffdata/\r\n!keep.log\r\n",
        "app/.moorageignore": "/big\n",
    }
    names = ".git/HEAD app/a.log app/keep.log app/big app/data/a app/env/pyvenv.cfg app/src/big app/src/.git"
    fill(tmp_path, rules | dict.fromkeys(names.split(), ""))

    with archive_folder("upload", tmp_path / "app") as content:
        plain = zstandard.ZstdDecompressor().stream_reader(content)
        with tarfile.open(fileobj=plain, mode="r|") as archive:
            assert archive.getnames() == [".gitignore", ".moorageignore", "keep.log", "src", "src/big"]


def test_the_same_content_gives_the_same_archive(tmp_path):
    one = fill(tmp_path / "one", {"a": "a", "sub/b": "b"})
    other = fill(tmp_path / "other", {"sub/b": "b", "a": "a"})
    os.utime(other / "a", (1, 1))
    (other / "a").chmod(0o600)

    assert packed(one) == packed(other)


def test_a_folder_past_the_limit_is_refused_with_its_largest_files(tmp_path):
    fill(tmp_path, {"train.py": "", "runs/model.pt": ""})
    os.truncate(tmp_path / "runs/model.pt", limits.UPLOAD_BYTES + 1)

    with pytest.raises(
        LimitExceeded, match=r"largest files are 'runs/model.pt' \(512.0 MiB\).*moorageignore"
    ):
        packed(tmp_path)


def test_an_uploaded_job_runs_in_its_own_copy(installation, tmp_path):
    project = fill(
        tmp_path / "project", {"run.sh": "#!/bin/sh\ncat extra.txt; sha256sum < blob; touch made\n"}
    )
    (project / "run.sh").chmod(0o755)
    (project / "blob").write_bytes(blob := os.urandom(2 * limits.UPLOAD_PART_BYTES + 1))
    fill(tmp_path, {"extra.txt": "extra\n"})

    done = installation.cli("run", "--upload", "--file", "../extra.txt", "--", "./run.sh", cwd=project)
    assert done.stdout == f"extra\n{hashlib.sha256(blob).hexdigest()}  -\n"
    assert not (project / "made").exists()


def test_local_files_and_folders_are_uploaded(client, tmp_path):
    fill(tmp_path, {"empty": "", "conf/a": "a"})

    assert output_of(client, "cat empty conf/a", files=[tmp_path / "empty", tmp_path / "conf"]) == "a"
    with pytest.raises(InvalidInput, match=r"files: cannot read .*No such file"):
        client.submit(script("true", files=[tmp_path / "absent"]))
    with pytest.raises(NotFound, match="files: no upload has the checksum"):
        client.submit(script("true", files=[f"upload:{'0' * 64},path=a"]))


@pytest.mark.anyio
async def test_only_verified_uploads_are_stored_and_only_unneeded_ones_removed(nats_server):
    async def upload(content: bytes, claimed: bytes = b"") -> str:
        names = {"sha256": hashlib.sha256(claimed or content).hexdigest(), "draft": os.urandom(16).hex()}
        await store.put(UploadPart(**names, data=content))
        await store.keep(Upload(**names, parts=1))
        return names["sha256"]

    async with connect(Settings(nats_url=nats_server.url, nats_token=nats_server.token), "test") as bus:
        store, state = UploadStore(bus), State()
        with pytest.raises(InvalidInput, match="does not match its checksum"):
            await upload(b"forged", claimed=b"job")
        contents = b"job", b"application", b"forgotten job", b"unused", b"job"
        of_job, of_application, of_forgotten, unused, _ = [await upload(content) for content in contents]
        await store.use(of_job, spec_block=7)
        await store.use(of_forgotten, spec_block=8)
        row = state.jobs.extend(1)
        state.jobs.spec_block[row] = 7
        state.save_application(
            model.Application(name="a", version=1, files=[{"url": f"upload:{of_application}"}])
        )

        await trim_uploads(store, state, unused_since_us=0)
        assert await store.use(unused)
        await trim_uploads(store, state, unused_since_us=now_us())
        kept = [await store.use(sha256) for sha256 in (of_job, of_application, of_forgotten, unused)]
        assert kept == [True, True, False, False]
        assert [data async for data in store.read(of_job)] == [b"job"]
        assert (await bus.jetstream.stream_info(UPLOADS)).state.messages == 4
