"""What the user asked of `moorage up`."""

from pathlib import Path
from typing import Self

import msgspec

from moorage_cli.local.files import write_private
from moorage_platform.home import Home


class Options(msgspec.Struct, frozen=True):
    executor: bool = True
    # Passed on to `moorage executor host`.
    executor_flags: tuple[str, ...] = ()
    # An absolute path for the scheduler to watch.
    policy_file: str = ""
    # HOST:PORT for executors on other hosts. Empty: a port on loopback.
    executor_listen: str = ""
    # They are to use no TLS.
    plaintext: bool = False

    def save(self, home: Home) -> None:
        write_private(_file(home), msgspec.json.encode(self).decode())

    @classmethod
    def load(cls, home: Home) -> Self:
        return msgspec.json.decode(_file(home).read_bytes(), type=cls)


def _file(home: Home) -> Path:
    return home.path / "options.json"
