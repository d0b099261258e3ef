"""Where input files come from: web servers, and Moorage's own store of uploads."""

import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from urllib.parse import quote

import anyio

from moorage_core import limits
from moorage_core.errors import MoorageError, Unavailable
from moorage_executor.files import download
from moorage_executor.keeper.messages import Launch
from moorage_platform.home import executor_target
from moorage_platform.rpc_client import CALL_FAILURES, as_error, credentials, open_channel
from moorage_wire.executor_grpc import ExecutorsStub
from moorage_wire.files_pb2 import UploadPart

Sink = Callable[[bytes], Awaitable[None]]

_RETRY_SECONDS = 0.5
_PYTHON_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "HOME")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")


async def fetch_upload(sha256: str, sink: Sink) -> None:
    """Waits out an outage of the control plane, which must not fail a job."""
    wanted = UploadPart(sha256=sha256)
    while True:
        try:
            # In a task of its own, since grpclib reports a lost connection by cancelling it.
            return await asyncio.create_task(_read_upload(wanted, sink))
        except Unavailable:
            await anyio.sleep(_RETRY_SECONDS)


async def _read_upload(wanted: UploadPart, sink: Sink) -> None:
    target = executor_target()
    try:
        with closing(open_channel(target)) as channel:
            async with ExecutorsStub(channel).ReadUpload.open(metadata=credentials(target)) as stream:
                await stream.send_message(wanted, end=True)
                async for part in stream:
                    await sink(part.data)
                    wanted.index += 1
    # grpclib asserts when a stream ends in the middle of a message.
    except (*CALL_FAILURES, AssertionError) as failure:
        raise as_error(failure, target) from None


async def fetch_url(url: str, launch: Launch, verified: bool, sink: Sink) -> None:
    """Runs as the job's account. Only what a checksum verifies may use the executor's own proxy."""
    account, environment = launch.account, {**os.environ} if verified else {}
    environment |= {name: os.environ[name] for name in _CERTIFICATES if name in os.environ}
    environment |= launch.environment
    order = {
        "url": quote(url, safe="%/:=&?~#+!$,;'@()*[]"),
        "public_only": launch.public_urls_only,
        "ids": account and {"uid": account.uid, "gid": account.gid, "groups": account.groups},
        "environment": {
            name: value
            for name, value in environment.items()
            if name in _CERTIFICATES or name.lower().endswith("_proxy")
        },
    }
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", download.__name__),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        env={name: os.environ[name] for name in _PYTHON_VARIABLES if name in os.environ},
        cwd="/",
        limit=limits.MIB,
    )
    assert process.stdin and process.stdout and process.stderr
    try:
        process.stdin.write(json.dumps(order).encode())
        process.stdin.close()
        while data := await process.stdout.read(limits.MIB):
            await sink(data)
        last_word = (await process.stderr.read()).decode(errors="replace").strip().rpartition("\n")[2]
    except BaseException:
        with suppress(ProcessLookupError):
            process.kill()
        raise
    if last_word != download.DONE:
        raise MoorageError(
            f"{last_word or 'the download was killed'}. Check that the URL works from this host"
        )
