"""Takes uploads, and sees to it that what a job or an application refers to is kept."""

from collections.abc import Iterable, Sequence

from moorage_core import limits
from moorage_core.admission import spec_field
from moorage_core.errors import LimitExceeded, NotFound
from moorage_platform.bus import Bus
from moorage_platform.uploads import UploadStore, check_hex, uploads_among
from moorage_wire import model_pb2 as model
from moorage_wire.files_pb2 import Upload, UploadPart

# An archive may be somewhat larger than the files in it.
_MOST_PARTS = 5 * limits.UPLOAD_BYTES // (4 * limits.UPLOAD_PART_BYTES)


class Uploads:
    def __init__(self, bus: Bus) -> None:
        self._store = UploadStore(bus)

    async def put(self, part: UploadPart) -> Upload:
        check_hex("sha256", part.sha256, 64)
        check_hex("draft", part.draft, 32)
        if part.index >= _MOST_PARTS or len(part.data) > limits.UPLOAD_PART_BYTES:
            raise LimitExceeded(
                f"upload: too large. Send at most {limits.UPLOAD_BYTES // limits.MIB} MiB, "
                f"in parts of {limits.UPLOAD_PART_BYTES // limits.MIB} MiB."
            )
        await self._store.put(part)
        return Upload(sha256=part.sha256, draft=part.draft)

    async def keep(self, upload: Upload) -> Upload:
        check_hex("sha256", upload.sha256, 64)
        if upload.draft:
            check_hex("draft", upload.draft, 32)
            await self._store.keep(upload)
        return Upload(sha256=upload.sha256, stored=bool(upload.draft) or await self._store.use(upload.sha256))

    async def hold_for_specs(self, specs: Sequence[model.JobSpec], spec_block: int) -> None:
        held: set[str] = set()
        for index, spec in enumerate(specs):
            if spec.files and not (uploads := uploads_among(spec.files)) <= held:
                await self.hold(f"{spec_field(index, len(specs))}files", uploads - held, spec_block)
                held |= uploads

    async def hold(self, field: str, checksums: Iterable[str], spec_block: int = 0) -> None:
        for sha256 in checksums:
            check_hex(field, sha256, 64)
            if not await self._store.use(sha256, spec_block):
                raise NotFound(f"{field}: no upload has the checksum {sha256}. Upload the file again.")
