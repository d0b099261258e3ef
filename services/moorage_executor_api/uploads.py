"""Removes the uploads that no job or application needs any more."""

import logging

import anyio
import nats.errors
import numpy as np

from moorage_core import limits
from moorage_core.errors import MoorageError
from moorage_core.state import State
from moorage_platform.bus import Bus
from moorage_platform.replica import Replica
from moorage_platform.service import now_us
from moorage_platform.uploads import UploadStore, uploads_among
from moorage_wire.files_pb2 import StoredUpload

_INTERVAL_SECONDS = 3600.0

logger = logging.getLogger(__name__)


async def keep_trimming_uploads(bus: Bus, replica: Replica) -> None:
    """Any number of copies may do this at once."""
    while True:
        try:
            unused_since_us = now_us() - limits.UNUSED_UPLOAD_SECONDS * 1_000_000
            await replica.reach(await bus.log_end())
            await trim_uploads(UploadStore(bus), replica.state, unused_since_us)
        except (nats.errors.Error, MoorageError) as error:
            logger.warning("Old uploads could not be removed, which will be tried again: %s", error)
        await anyio.sleep(_INTERVAL_SECONDS)


async def trim_uploads(store: UploadStore, state: State, unused_since_us: int) -> None:
    """Finished jobs count while the scheduler remembers them, since they can be run again."""
    blocks = np.unique(state.jobs.spec_block)
    versions = [version for known in state.applications.values() for version in known]
    of_applications = uploads_among(file for version in versions for file in version.files)

    def is_needed(sha256: str, upload: StoredUpload) -> bool:
        below, through = blocks.searchsorted([upload.first_block, upload.last_block + 1])
        return sha256 in of_applications or bool(through > below)

    await store.trim(unused_since_us, is_needed)
