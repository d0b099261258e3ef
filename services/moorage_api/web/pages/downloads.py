"""Files and output, to be saved. Users made them, so a browser is never let show or run them."""

import posixpath
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote

import anyio
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from moorage_api.web.calls import Method
from moorage_api.web.pages.job_files import address_of
from moorage_api.web.pages.output import STREAMS
from moorage_api.web.visit import Visit
from moorage_platform.auth import caller
from moorage_platform.service import sole_error
from moorage_wire import api_pb2 as api
from moorage_wire import files_pb2 as files
from moorage_wire.api_grpc import MoorageBase


def attachment(name: bytes, kind: str = "application/octet-stream") -> dict[str, str]:
    return {
        "Content-Type": kind,
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
    }


async def file(visit: Visit) -> Response:
    request = files.ReadFileRequest(address=address_of(visit))
    return _Download(visit, MoorageBase.ReadFile, request, posixpath.basename(request.address.path))


async def output(visit: Visit) -> Response:
    job, stream = visit.named["job"], visit.fields.choice("stream", STREAMS, "stdout")
    request = api.ReadOutputRequest(job=job, attempt=visit.fields.number("attempt"), stream=STREAMS[stream])
    return _Download(visit, MoorageBase.ReadOutput, request, f"job-{job}-{stream}.txt".encode())


class _Download(Response):
    """It begins with the first piece, so that a refusal before that can still be a page."""

    def __init__(self, visit: Visit, method: Method[Any, Any], request: object, name: bytes) -> None:
        self._visit, self._method, self._request = visit, method, request
        self.init_headers(attachment(name))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def write(data: bytes, more: bool = True) -> None:
            nonlocal has_begun
            if not has_begun:
                has_begun = True
                await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            await send({"type": "http.response.body", "body": data, "more_body": more})

        async def relay() -> None:
            with self._visit.gate.holding(self._visit.proof, caller.get()):
                await self._visit.calls.stream(self._method, self._request, lambda piece: write(piece.data))
            await write(b"", more=False)

        await _until_gone(receive, relay)


async def _until_gone(receive: Receive, work: Callable[[], Awaitable[None]]) -> None:
    try:
        async with anyio.create_task_group() as tasks:

            async def await_leaving() -> None:
                while (await receive())["type"] != "http.disconnect":
                    pass
                tasks.cancel_scope.cancel()

            tasks.start_soon(await_leaving)
            await work()
            tasks.cancel_scope.cancel()
    except ExceptionGroup as group:
        raise sole_error(group) from None
