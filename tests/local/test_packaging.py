"""The files that Moorage is shipped and deployed with."""

import secrets
import subprocess
import sys
import zipfile
from contextlib import ExitStack
from pathlib import Path

import nats
import pytest

from moorage_cli.local import programs
from moorage_cli.local.launch import Launch
from moorage_cli.local.ports import LOOPBACK, accepts_connections, reserve_port
from moorage_core import limits
from moorage_platform.settings import Settings
from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[2]


def test_the_wheel_holds_every_file_of_every_package(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )

    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {
        str(file.relative_to(top))
        for top in (ROOT / "libs", ROOT / "services")
        for file in top.rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }


def test_every_setting_is_documented():
    manual = (ROOT / "docs" / "settings.md").read_text()
    assert [name for name in Settings.__struct_encode_fields__ if f"`{name}`" not in manual] == []


@pytest.mark.anyio
async def test_the_configuration_for_an_outside_nats_takes_a_token_that_looks_like_a_number(tmp_path):
    token = f"1e5{secrets.token_hex(12)}"
    with ExitStack() as held:
        port = reserve_port(held)
        flags = [
            "--config",
            ROOT / "ops" / "nats.conf",
            "--store_dir",
            tmp_path,
            "--addr",
            LOOPBACK,
            f"--port={port}",
        ]
        launch = Launch([programs.find(programs.NATS).path, *flags], {"NATS_QUOTED_TOKEN": f'"{token}"'})
        held.callback(held.enter_context(launch.start(subprocess.DEVNULL)).kill)
        wait_until(lambda: accepts_connections(port))

        connection = await nats.connect(f"nats://{LOOPBACK}:{port}", token=token, allow_reconnect=False)
        assert connection.max_payload == limits.NATS_PAYLOAD_BYTES
        assert (await connection.jetstream().account_info()).streams == 0
        await connection.close()
