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

from moorage_executor.keeper.layout import sandboxes_root
from moorage_platform.settings import Settings

log = logging.getLogger(__name__)

_INTERVAL_SECONDS, _DISK_INTERVAL_SECONDS = 3600.0, 30.0
_DISCARDED = "discarded-"


def keep_longer(shard: str) -> None:
    """A shard's age counts from its last change. Starting an attempt is one; this makes ending one too."""
    with suppress(OSError):
        os.utime(shard)


async def remove_old_shards(state: Path, shards_in_use: Callable[[], Collection[str]]) -> None:
    settings, root = Settings.from_environment(), sandboxes_root(state)
    interval = _DISK_INTERVAL_SECONDS if settings.sandbox_free_percent else _INTERVAL_SECONDS
    while True:
        for discarded in list(root.glob(f"*/{_DISCARDED}*")):
            await anyio.to_thread.run_sync(_remove_tree, discarded, abandon_on_cancel=True)
        # Nothing is awaited between the check and the renaming, so no new attempt can slip in.
        if not discard_shards(root, shards_in_use(), settings):
            await anyio.sleep(min(interval, settings.sandbox_seconds / 4))


def discard_shards(root: Path, in_use: Collection[str], settings: Settings) -> bool:
    """Marks those that are too old; or else, while the disk is too full, the oldest. False if none."""
    changed_at = {}
    for shard in root.glob("*/*"):
        with suppress(OSError):
            if str(shard) not in in_use and not shard.name.startswith(_DISCARDED):
                changed_at[shard] = shard.stat().st_mtime
    doomed = [shard for shard, when in changed_at.items() if when < time.time() - settings.sandbox_seconds]
    if changed_at and not doomed:
        disk = shutil.disk_usage(root)
        if 100 * disk.free < settings.sandbox_free_percent * disk.total:
            doomed = [min(changed_at, key=changed_at.__getitem__)]
            log.warning("The disk is nearly full, so the sandboxes in %s go early.", doomed[0])
    marked = False
    for shard in doomed:
        with suppress(OSError):
            shard.rename(shard.with_name(_DISCARDED + uuid.uuid4().hex))
            marked = True
    return marked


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
