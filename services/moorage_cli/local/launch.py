"""How one child process is started, and asked to stop."""

import ctypes
import os
import pwd
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Protocol

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


@dataclass(frozen=True)
class Launch:
    command: Sequence[str | Path]
    env: Mapping[str, str] = field(repr=False)
    cwd: Path = Path("/")
    account: pwd.struct_passwd | None = None
    pass_fds: Sequence[int] = ()
    nice: int = 0
    # Out of the terminal's reach. Linux may weigh `nice` only between processes of one session.
    own_session: bool = False
    stop_signal: signal.Signals = signal.SIGTERM
    # What it gets if the thread that started it dies. None lets it live on.
    orphan_signal: signal.Signals | None = signal.SIGKILL

    def start(self, output: int | IO[bytes]) -> subprocess.Popen[bytes]:
        parent = os.getpid()

        def prepare_child() -> None:
            os.nice(self.nice)
            if self.orphan_signal:
                _prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(self.orphan_signal))
                if os.getppid() != parent:
                    os._exit(1)

        return subprocess.Popen(
            self.command,
            env=self.env,
            cwd=self.cwd,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=self.pass_fds,
            start_new_session=self.own_session,
            preexec_fn=prepare_child,
            user=self.account.pw_uid if self.account else None,
            group=self.account.pw_gid if self.account else None,
            extra_groups=[] if self.account else None,
        )


class Server(Protocol):
    def launch(self) -> Launch:
        """Clears the way for one more start, and says how to start."""
