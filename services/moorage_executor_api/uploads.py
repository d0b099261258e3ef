"""Keeps uploads from executors that have no use for them, and removes those that nothing needs."""

import logging

import anyio
import nats.errors
import numpy as np

from moorage_core import limits
from moorage_core.errors import MoorageError, PermissionDenied
from moorage_core.state import State
from moorage_platform.auth import caller
from moorage_platform.bus import Bus
from moorage_platform.clock import now_us
from moorage_platform.replica import Replica
from moorage_platform.specs import SpecStore
from moorage_platform.uploads import UploadStore, uploads_among
from moorage_wire.files_pb2 import StoredUpload

_INTERVAL_SECONDS = 3600.0

logger = logging.getLogger(__name__)


async def require_upload(bus: Bus, replica: Replica, specs: SpecStore, sha256: str) -> None:
    """Raises unless a job on one of the caller's nodes refers to it."""
    record = await UploadStore(bus).record(sha256)
    if await _is_used(replica.state, specs, sha256, record):
        return
    await replica.catch_up()  # Another copy of this service may have sent the lease.
    if not await _is_used(replica.state, specs, sha256, record):
        raise PermissionDenied("No job on this executor refers to the upload, so it may not read it.")


async def _is_used(state: State, specs: SpecStore, sha256: str, record: StoredUpload) -> bool:
    jobs, asking = state.jobs, caller.get()
    rows = jobs.placed_rows()
    rows = rows[(jobs.spec_block[rows] >= record.first_block) & (jobs.spec_block[rows] <= record.last_block)]
    executors = state.nodes.executor[jobs.node[rows]]
    own = [one for one in np.unique(executors).tolist() if asking.speaks_for(state.nodes.executor_names[one])]
    rows = rows[np.isin(executors, own)]
    # The newest first, since it is the job that has just been leased that asks.
    rows = rows[(-jobs.leased_us[rows]).argsort(kind="stable")]
    for block, entry in dict.fromkeys(
        zip(jobs.spec_block[rows].tolist(), jobs.spec_entry[rows].tolist(), strict=True)
    ):
        if sha256 in uploads_among((await specs.read(block)).specs[entry].files):
            return True
    return False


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
