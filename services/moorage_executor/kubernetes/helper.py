"""Containers beside a job's own, through which its input files go in and its sandbox's files come out.

They need only busybox. The pod gets no credential, and the job's image need have nothing.
"""

import os
import shutil
import stat
import tarfile
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import IO

import anyio
from armada_client.k8s.io.api.core.v1 import generated_pb2 as core

from moorage_armada.manifests import SANDBOX, SANDBOX_VOLUME, literal
from moorage_core import limits
from moorage_core.errors import LimitExceeded, MoorageError, quoted
from moorage_core.quantities import MEMORY, format_amount
from moorage_executor.files.unpacking import Unpacker
from moorage_executor.kubernetes.api import KubeApi
from moorage_executor.kubernetes.attempts import Attempt
from moorage_wire import files_pb2 as files
from moorage_wire.executor_pb2 import OutputReply, OutputRequest

STAGER, READER = "moorage-inputs", "moorage-files"
INPUTS_SUFFIX = ".inputs"

_WAIT_FOR_INPUTS = "trap 'exit 1' TERM; until [ -e /tmp/staged ]; do sleep 0.1; done"
_STAY = "trap 'exit 0' TERM; while :; do sleep 3600 & wait; done"
# Version 4 of the exec protocol cannot close stdin, so the length tells where it ends.
_RECEIVE = f'head -c "$1" | tar -xpf - -C {SANDBOX} && touch /tmp/staged'
_SEND = f"cd {SANDBOX} && find . ! -type f ! -type d ! -type l -exec rm -f {{}} + && tar -cf - ."
# The pod's processes see each other. Those of the job's container are neither the first nor in this cgroup.
_SIGNAL = """\
own=$(cat /proc/self/cgroup)
for process in /proc/[0-9]*; do
    if [ "$process" != /proc/1 ] && [ "$(cat "$process/cgroup")" != "$own" ]; then
        kill "-$1" "${process#/proc/}"
    fi
done 2>/dev/null
exit 0
"""
_MISSING, _OUTSIDE = 3, 4
# A path cannot hold two slashes in a row, so they can end each record.
_RECORD, _RECORD_END = "%f %s %Y %n//", b"//\n"
_LOCATE = f"""\
[ -e "{SANDBOX}/$1" ] || exit {_MISSING}
path=$(realpath "{SANDBOX}/$1"; echo .) && path=${{path%?.}}
case "$path/" in {SANDBOX}/*) ;; *) exit {_OUTSIDE};; esac
stat -c '%f %s %Y .//' "$path" || exit {_MISSING}
"""
_LIST = f"""\
[ -d "$path" ] && cd "$path" && find . -mindepth 1 -maxdepth "$2" -exec stat -c '{_RECORD}' {{}} +
exit 0
"""
_READ = (
    '[ ! -f "$path" ] || dd if="$path" bs=64k iflag=skip_bytes,count_bytes skip="$2" count="$3" 2>/dev/null'
)
_LISTING_BYTES = 32 * limits.MIB
_ENTRIES_PER_PAGE = 2_000
_KINDS = {stat.S_IFREG: files.FILE_REGULAR, stat.S_IFDIR: files.FILE_FOLDER, stat.S_IFLNK: files.FILE_LINK}


def add_helpers(pod: core.PodSpec, image: str, has_inputs: bool) -> None:
    def container(name: str, script: str) -> core.Container:
        helper = core.Container(name=name, image=image, command=["sh", "-c", literal(script)])
        helper.volumeMounts.add(name=SANDBOX_VOLUME, mountPath=SANDBOX)
        # Explicit zeros, or a limit or a namespace's defaults would request what is not booked.
        helper.resources.requests["cpu"].string = helper.resources.requests["memory"].string = "0"
        helper.resources.limits["memory"].string = "256Mi"
        helper.securityContext.allowPrivilegeEscalation = False
        return helper

    pod.containers.append(container(READER, _STAY))
    if has_inputs:
        pod.initContainers.append(container(STAGER, _WAIT_FOR_INPUTS))


class Helper:
    def __init__(self, api: KubeApi, attempt: Attempt) -> None:
        self._api, self._attempt = api, attempt

    async def deliver_inputs(self) -> None:
        inputs = Path(self._attempt.sandbox + INPUTS_SUFFIX)
        with tempfile.TemporaryFile(dir=inputs.parent) as archive:
            size = await anyio.to_thread.run_sync(_pack, inputs, archive)

            async def pieces() -> AsyncIterator[bytes]:
                while piece := await anyio.to_thread.run_sync(archive.read, 256 * limits.KIB):
                    yield piece

            await self._run(STAGER, _RECEIVE, [str(size)], stdin=pieces())

    async def signal_job(self, name: str) -> None:
        """Deleting the pod would do, but would end the helper too before the files are saved."""
        await self._run(READER, _SIGNAL, [name])

    async def collect(self, most_bytes: int) -> None:
        """Copies the sandbox into the state folder, where it appears whole."""
        sandbox = Path(self._attempt.sandbox)
        sandbox.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=sandbox.parent))
        try:
            with tempfile.TemporaryFile(dir=sandbox.parent) as archive:
                excess = f"they pass the executor's max-sandbox of {format_amount(MEMORY, most_bytes)}"
                await self._run(READER, _SEND, [], _bounded(archive.write, most_bytes, excess))
                unpacker = Unpacker(draft, anyio.from_thread.check_cancelled, most_bytes)
                await anyio.to_thread.run_sync(unpacker.add_archive, ".", archive)
            await anyio.to_thread.run_sync(unpacker.finish)
            draft.rename(sandbox)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    async def read(self, request: OutputRequest) -> OutputReply:
        query, said = request.file, bytearray()
        script, arguments = (
            _READ,
            [str(request.offset), str(min(request.max_bytes, limits.OUTPUT_PIECE_BYTES))],
        )
        if query.list:
            script, arguments = (
                "" if query.no_entries else _LIST,
                [str(limits.FOLDER_DEPTH if query.recursive else 1)],
            )
        sink = _bounded(
            said.extend, _LISTING_BYTES, "the folder holds too much to be listed while the job runs"
        )
        words: list[str | bytes] = [query.path, *arguments]
        code = await self._run(READER, _LOCATE + script, words, sink, (_MISSING, _OUTSIDE))
        if code == _OUTSIDE:
            raise MoorageError(f"{quoted(os.fsdecode(query.path))} leads out of the sandbox.")
        reply = OutputReply()
        if not code:
            own, _, rest = bytes(said).partition(_RECORD_END)
            reply.found.entry.CopyFrom(_entry(own))
            if query.list:
                _fill_page(reply, [_entry(record) for record in rest.split(_RECORD_END)[:-1]], query.after)
            else:
                reply.data = rest[: max(0, reply.found.entry.size - request.offset)]
                reply.size = reply.found.entry.size
        return reply

    async def _run(
        self,
        container: str,
        script: str,
        arguments: Sequence[str | bytes],
        sink: Callable[[bytes], object] = lambda _: None,
        expected: tuple[int, ...] = (),
        stdin: AsyncIterator[bytes] | None = None,
    ) -> int:
        command = ["sh", "-c", script, "moorage", *arguments]
        code, complaint = await self._api.execute(self._attempt.path("exec"), container, command, sink, stdin)
        if code and code not in expected:
            raise MoorageError(complaint or f"its helper container's command exited with {code}")
        return code


def _pack(folder: Path, archive: IO[bytes]) -> int:
    def for_anyone(member: tarfile.TarInfo) -> tarfile.TarInfo:
        # The image's user is not known here, and nothing outside the pod sees the sandbox.
        member.mode = 0o777 if member.mode & stat.S_IXUSR else 0o666
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as packed:
        for entry in sorted(folder.iterdir()):
            packed.add(entry, entry.name, filter=for_anyone)
    size = archive.tell()
    archive.seek(0)
    return size


def _bounded(write: Callable[[bytes], object], most_bytes: int, excess: str) -> Callable[[bytes], None]:
    def sink(data: bytes) -> None:
        nonlocal most_bytes
        if (most_bytes := most_bytes - len(data)) < 0:
            raise LimitExceeded(excess)
        write(data)

    return sink


def _entry(record: bytes) -> files.FileEntry:
    try:
        mode, size, modified, path = record.split(b" ", 3)
        return files.FileEntry(
            path=path[2:],
            kind=_KINDS.get(stat.S_IFMT(int(mode, 16)), files.FILE_OTHER),
            size=int(size),
            modified_us=min(max(0, int(modified)), 1 << 36) * 1_000_000,
            executable=stat.S_ISREG(int(mode, 16)) and bool(int(mode, 16) & stat.S_IXUSR),
        )
    except ValueError:
        raise MoorageError(
            "Its helper container's answer makes no sense. Use busybox as its image."
        ) from None


def _fill_page(reply: OutputReply, entries: list[files.FileEntry], after: bytes) -> None:
    later = [entry for entry in entries if not after or entry.path.split(b"/") > after.split(b"/")]
    room = limits.OUTPUT_PIECE_BYTES
    for entry in sorted(later, key=lambda entry: entry.path.split(b"/"))[:_ENTRIES_PER_PAGE]:
        if room > 0:
            room -= entry.ByteSize()
            reply.entries.append(entry)
    reply.more_entries = len(reply.entries) < len(later)
