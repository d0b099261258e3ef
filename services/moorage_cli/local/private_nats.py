"""A nats-server of one's own: on loopback, behind a token, and syncing every write."""

import json
import signal
from pathlib import Path

from moorage_cli.local import programs
from moorage_cli.local.files import write_private
from moorage_cli.local.launch import Launch
from moorage_cli.local.ports import LOOPBACK
from moorage_core import limits


class PrivateNats:
    def __init__(self, folder: Path, port: int, token: str) -> None:
        self._program = programs.find(programs.NATS)
        self._folder = folder
        self._port = port
        self.token = token
        self.url = f"nats://{LOOPBACK}:{port}"

    def launch(self) -> Launch:
        config = {
            "listen": f"{LOOPBACK}:{self._port}",
            "authorization": {"token": self.token},
            "max_payload": limits.NATS_PAYLOAD_BYTES,
            # By default a write is acknowledged up to two minutes before it is on disk.
            "jetstream": {"store_dir": ".", "sync_interval": "always"},
        }
        self._folder.mkdir(0o700, exist_ok=True)
        write_private(self._folder / "nats.conf", json.dumps(config, indent=2))
        command: list[str | Path] = [self._program.path, "--config", "nats.conf"]
        # It stops cleanly on SIGTERM too, but then reports a failure.
        return Launch(command, self._program.env, cwd=self._folder, stop_signal=signal.SIGINT)
