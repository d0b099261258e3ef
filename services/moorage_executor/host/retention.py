"""Removes old sandboxes and output, a whole shard at a time."""

import logging
import os
import shutil
import time
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

import anyio

from moorage_core import limits
from moorage_executor.keeper.layout import sandboxes_root

log = logging.getLogger(__name__)

_INTERVAL_SECONDS = 3600.0
_DISCARDED = "discarded-"


def keep_longer(shard: str) -> None:
    """A shard's age counts from its last change. Starting an attempt is one; this makes ending one too."""
    with suppress(OSError):
        os.utime(shard)


async def remove_old_shards(state: Path, shards_in_use: Callable[[], Collection[str]]) -> None:
    while True:
        in_use, too_old = shards_in_use(), time.time() - limits.FINISHED_JOB_SECONDS
        # Nothing is awaited between the check and the renaming, so no new attempt can slip in.
        for shard in list(sandboxes_root(state).glob("*/*")):
            with suppress(OSError):
                if str(shard) not in in_use and shard.stat().st_mtime < too_old:
                    shard.rename(shard.with_name(_DISCARDED + uuid.uuid4().hex))
        for discarded in list(sandboxes_root(state).glob(f"*/{_DISCARDED}*")):
            await anyio.to_thread.run_sync(_remove_tree, discarded, abandon_on_cancel=True)
        await anyio.sleep(_INTERVAL_SECONDS)


def _remove_tree(tree: Path) -> None:
    try:
        # Some tools leave read-only folders behind. Root need not mind, and must not follow a job's paths.
        for parent, folders, _ in os.walk(tree) if os.getuid() else ():
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(0o700)
        shutil.rmtree(tree)
    except (OSError, RecursionError) as error:
        log.warning("Cannot remove the old sandboxes in %s: %s", tree, error)
