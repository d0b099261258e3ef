"""The UPLOADS stream: what users have uploaded, once for each checksum.

The parts of a draft lie at SHA.DRAFT.INDEX, and are written once. The record at SHA names the draft
whose parts were verified. Each use replaces the record, and removal deletes it by its sequence, so
an upload is never removed by someone who has missed a use.
"""

import hashlib
import re
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import suppress

from nats.js import api
from nats.js.errors import APIError, NotFoundError

from moorage_core import limits
from moorage_core.errors import InvalidInput, LimitExceeded, NotFound, quoted
from moorage_core.references import UPLOAD_SCHEME
from moorage_platform.bus import EVENTS, Bus, is_fenced, patiently
from moorage_platform.clock import now_us
from moorage_wire import model_pb2 as model
from moorage_wire.files_pb2 import StoredUpload, Upload, UploadPart

UPLOADS = "MOORAGE_UPLOADS"
# Content means the same in every incarnation.
_PREFIX = "moorage.uploads."


def uploads_among(files: Iterable[model.InputFile]) -> set[str]:
    return {file.url.removeprefix(UPLOAD_SCHEME) for file in files if file.url.startswith(UPLOAD_SCHEME)}


def check_hex(field: str, text: str, digits: int) -> None:
    """For what becomes part of a subject."""
    if not re.fullmatch(f"[0-9a-f]{{{digits}}}", text):
        raise InvalidInput(f"{field}: {quoted(text)} is malformed. Give {digits} hex digits in lower case.")


class UploadStore:
    def __init__(self, bus: Bus) -> None:
        self._jetstream = bus.jetstream

    async def put(self, part: UploadPart) -> None:
        if (await self._state()).bytes + len(part.data) > limits.UPLOAD_STORE_BYTES:
            raise LimitExceeded(
                f"upload: this installation holds {limits.UPLOAD_STORE_BYTES >> 30} GiB of uploads, which is "
                "the most. Serve the files over http, or wait until older uploads expire."
            )
        # If it is there already, this is a repeat.
        await self._replace(f"{part.sha256}.{part.draft}.{part.index}", part.data, 0)

    async def keep(self, upload: Upload) -> None:
        """Verifies a draft, since its checksum will stand for it in other users' jobs too."""
        digest, draft = hashlib.sha256(), StoredUpload(draft=upload.draft, parts=upload.parts)
        async for data in self._parts(upload.sha256, draft, 0):
            digest.update(data)
        if digest.hexdigest() != upload.sha256:
            await self._purge(f"{upload.sha256}.{upload.draft}")
            raise InvalidInput("upload: it does not match its checksum. If the file was changing, try again.")
        draft.used_us = now_us()
        await self._state()
        if not await self._replace(upload.sha256, draft.SerializeToString(), 0):
            await self.use(upload.sha256)

    async def use(self, sha256: str, spec_block: int = 0) -> bool:
        """Whether it is stored. If so it stays for a while, and as long as any job of `spec_block`."""
        while message := await self._message(sha256):
            record = StoredUpload.FromString(message.data or b"")
            record.used_us = now_us()
            if spec_block:
                record.first_block = min(record.first_block or spec_block, spec_block)
                record.last_block = max(record.last_block, spec_block)
            if await self._replace(sha256, record.SerializeToString(), message.seq or 0):
                return True
        return False

    async def record(self, sha256: str) -> StoredUpload:
        check_hex("sha256", sha256, 64)
        if (message := await self._message(sha256)) is None:
            raise NotFound("The upload is no longer stored. Submit the job again.")
        return StoredUpload.FromString(message.data or b"")

    async def read(self, sha256: str, first_part: int = 0) -> AsyncGenerator[bytes]:
        async for data in self._parts(sha256, await self.record(sha256), first_part):
            yield data

    async def trim(self, unused_since_us: int, is_needed: Callable[[str, StoredUpload], bool]) -> None:
        """Removes the uploads that nothing needs, and the drafts that were abandoned."""
        subjects = [name.removeprefix(_PREFIX) for name in (await self._state(f"{_PREFIX}>")).subjects or ()]
        kept = set()
        for sha256 in {subject.partition(".")[0] for subject in subjects}:
            if message := await self._message(sha256):
                record = StoredUpload.FromString(message.data or b"")
                if record.used_us >= unused_since_us or is_needed(sha256, record):
                    kept.add(f"{sha256}.{record.draft}")
                    continue
                try:
                    await self._jetstream.delete_msg(UPLOADS, message.seq or 0)
                except APIError:  # It has just been used.
                    kept.add(f"{sha256}.{record.draft}")
        for draft in {subject.rpartition(".")[0] for subject in subjects if "." in subject} - kept:
            newest = await self._message(f"{draft}.*")
            if newest and newest.time and newest.time.timestamp() * 1e6 < unused_since_us:
                await self._purge(draft)

    async def _parts(self, sha256: str, record: StoredUpload, first: int) -> AsyncGenerator[bytes]:
        for index in range(first, record.parts):
            if (message := await self._message(f"{sha256}.{record.draft}.{index}")) is None:
                raise NotFound(f"upload: part {index} of it is missing. Upload it again.")
            yield message.data or b""

    async def _message(self, name: str) -> api.RawStreamMsg | None:
        # Direct reads spare a part its JSON and Base64, but may come from a replica that lags.
        for direct in (True, False) if "." in name else (False,):
            with suppress(NotFoundError):
                return await patiently(
                    lambda: self._jetstream.get_last_msg(UPLOADS, _PREFIX + name, direct=direct)  # noqa: B023
                )
        return None

    async def _replace(self, name: str, data: bytes, sequence: int) -> bool:
        """Writes unless the subject's message is another than `sequence`, where 0 means none."""
        headers = {api.Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value: str(sequence)}
        try:
            await patiently(lambda: self._jetstream.publish(_PREFIX + name, data, headers=headers))
        except APIError as error:
            if not is_fenced(error):
                raise
            return False
        return True

    async def _purge(self, draft: str) -> None:
        await patiently(lambda: self._jetstream.purge_stream(UPLOADS, subject=f"{_PREFIX}{draft}.*"))

    async def _state(self, subjects: str | None = None) -> api.StreamState:
        """Makes the stream if need be, with as many replicas as the log."""
        with suppress(NotFoundError):
            return (await patiently(lambda: self._jetstream.stream_info(UPLOADS, subjects))).state
        config = api.StreamConfig(
            name=UPLOADS,
            subjects=[f"{_PREFIX}>"],
            storage=api.StorageType.FILE,
            num_replicas=(await patiently(lambda: self._jetstream.stream_info(EVENTS))).config.num_replicas,
            max_msgs_per_subject=1,
            allow_direct=True,
        )
        return (await patiently(lambda: self._jetstream.add_stream(config))).state
