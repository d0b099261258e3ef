"""Where things are in a host executor's state folder."""

from pathlib import Path
from urllib.parse import quote

from moorage_executor.keeper.messages import Key

# Old output is removed a shard at a time, so nothing needs a list of attempts.
_JOBS_PER_SHARD = 1000
STDOUT_SUFFIX = ".stdout"
STDERR_SUFFIX = ".stderr"
# Of root's folders above a sandbox: its owner can pass through, and nobody can look around.
PASSABLE = 0o711


def sandboxes_root(state: Path) -> Path:
    return state / "sandboxes"


class Sandboxes:
    """One incarnation's, because job numbers repeat in another. Paths are strings, which cost less."""

    def __init__(self, state: Path, incarnation: str) -> None:
        self._root = str(sandboxes_root(state) / f"of-{quote(incarnation, safe='')}")

    def shard(self, key: Key) -> str:
        return f"{self._root}/{key[0] // _JOBS_PER_SHARD}"

    def sandbox(self, key: Key) -> str:
        """Add a suffix for an output file. They lie beside the sandbox, so a job may empty it."""
        return f"{self.shard(key)}/{key[0]}.{key[1]}"
