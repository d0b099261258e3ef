"""Calls to the API server, in Kubernetes' protobuf encoding, which keeps every field as it is."""

import asyncio
import json
import logging
import random
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import quote, urlencode

import aiohttp
import anyio
from armada_client.k8s.io.apimachinery.pkg.apis.meta.v1 import generated_pb2 as meta
from armada_client.k8s.io.apimachinery.pkg.runtime.generated_pb2 import TypeMeta, Unknown
from google.protobuf.message import DecodeError, Message
from yarl import URL

from moorage_core import limits
from moorage_core.errors import MoorageError
from moorage_executor.kubernetes.access import Access

log = logging.getLogger(__name__)

M = TypeVar("M", bound=Message)
T = TypeVar("T")
Query = Mapping[str, str | int]

PROTOBUF = "application/vnd.kubernetes.protobuf"
_MAGIC = b"k8s\0"
_API_VERSIONS = {"Ingress": "networking.k8s.io/v1"}
_TOKEN_SECONDS = 60.0
_CALL_TIMEOUT = aiohttp.ClientTimeout(total=70)
_FIRST_PAUSE_SECONDS, _LAST_PAUSE_SECONDS = 0.1, 10.0
_STDIN, _STDOUT, _STDERR, _OUTCOME = range(4)


class ApiError(MoorageError):
    """`status` is HTTP's, or 0 if there was no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def may_pass(self) -> bool:
        return not 400 <= self.status < 500 or self.status in (401, 408, 429)


def path_of(resource: str, namespace: str, name: str = "", part: str = "") -> str:
    group = "/apis/networking.k8s.io/v1" if resource == "ingresses" else "/api/v1"
    steps = (quote(step, safe="") for step in (namespace, resource, name, part) if step)
    return f"{group}/namespaces/{'/'.join(steps)}"


def decode(kind: type[M], enveloped: bytes) -> M:
    return kind.FromString(Unknown.FromString(enveloped[len(_MAGIC) :]).raw)


def pauses() -> Iterator[float]:
    """Between tries: ever longer, and uneven so that many who wait do not return together."""
    pause = _FIRST_PAUSE_SECONDS
    while True:
        yield pause * random.uniform(0.7, 1.3)
        pause = min(2 * pause, _LAST_PAUSE_SECONDS)


async def patiently(call: Callable[[], Awaitable[T]], give_up: Callable[[], bool] = lambda: False) -> T:
    """Repeats a call through failures that may pass."""
    waits = pauses()
    while True:
        try:
            return await call()
        except ApiError as error:
            if not error.may_pass or give_up():
                raise
        await anyio.sleep(next(waits))


class KubeApi:
    def __init__(self, access: Access, session: aiohttp.ClientSession) -> None:
        self._access, self._session = access, session
        self._in_flight = asyncio.Semaphore(limits.KUBERNETES_CALLS_AT_ONCE)
        self._token, self._token_due, self._renewing = "", 0.0, asyncio.Lock()
        self._quiet_until = 0.0

    async def call(self, method: str, path: str, body: Message | dict[str, object] | None = None) -> bytes:
        async with self._in_flight, self.stream(path, {}, _CALL_TIMEOUT, method, body) as content:
            return await content.read()

    async def create(self, path: str, body: M) -> M:
        return decode(type(body), await self.call("POST", path, body))

    async def delete(self, path: str, uid: str, grace_seconds: int | None = None) -> bool:
        """Only the object with this uid. Returns whether it was there."""
        options = meta.DeleteOptions(
            gracePeriodSeconds=grace_seconds, preconditions=meta.Preconditions(uid=uid)
        )
        try:
            await patiently(lambda: self.call("DELETE", path, options))
        except ApiError as error:
            if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
                raise
            return False
        return True

    @asynccontextmanager
    async def stream(
        self,
        path: str,
        query: Query,
        timeout: aiohttp.ClientTimeout = _CALL_TIMEOUT,
        method: str = "GET",
        body: Message | dict[str, object] | None = None,
        accept: str = "",
    ) -> AsyncIterator[aiohttp.StreamReader]:
        headers, data = await self._headers(), None
        headers["Accept"] = accept or headers["Accept"]
        if isinstance(body, Message):
            kind = body.DESCRIPTOR.name
            named = TypeMeta(apiVersion=_API_VERSIONS.get(kind, "v1"), kind=kind)
            envelope = Unknown(typeMeta=named, raw=body.SerializeToString())
            headers["Content-Type"], data = PROTOBUF, _MAGIC + envelope.SerializeToString()
        elif body:
            headers["Content-Type"], data = "application/json", json.dumps(body).encode()
        with self._translating():
            async with self._session.request(
                method,
                self._url(path, list(query.items())),
                data=data,
                headers=headers,
                timeout=timeout,
                allow_redirects=False,
                server_hostname=self._access.server_name,
            ) as response:
                if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                    raise self._failure(response, await response.read())
                yield response.content

    async def execute(
        self,
        path: str,
        container: str,
        command: Sequence[str | bytes],
        sink: Callable[[bytes], object],
        stdin: AsyncIterable[bytes] | None = None,
    ) -> tuple[int, str]:
        """Runs a command in a pod, which must read all of `stdin`. Returns its exit code and its stderr."""
        query: list[tuple[str, str | bytes | int]] = [("container", container), ("stdout", 1), ("stderr", 1)]
        query += [("stdin", int(stdin is not None)), *(("command", word) for word in command)]
        headers, complaint, outcome = await self._headers(), b"", b""
        with self._translating():
            async with self._session.ws_connect(
                self._url(path, query),
                headers=headers,
                protocols=["v4.channel.k8s.io"],
                timeout=aiohttp.ClientWSTimeout(ws_receive=limits.INPUT_SILENCE_SECONDS, ws_close=1),
                server_hostname=self._access.server_name,
            ) as socket:
                if stdin is not None:
                    async for piece in stdin:
                        await socket.send_bytes(bytes([_STDIN]) + piece)
                async for message in socket:
                    channel, data = (
                        (message.data[:1], message.data[1:]) if message.type.name == "BINARY" else (b"", b"")
                    )
                    if channel == bytes([_STDOUT]):
                        sink(data)
                    elif channel == bytes([_STDERR]):
                        complaint = (complaint + data)[-limits.DETAIL_LENGTH :]
                    elif channel == bytes([_OUTCOME]) and data:
                        outcome = data
                        break
        return _exit_code(outcome), complaint.decode(errors="replace").strip()

    def _url(self, path: str, query: Sequence[tuple[str, str | bytes | int]]) -> URL:
        return URL(f"{self._access.server}{path}{'?' if query else ''}{urlencode(query)}", encoded=True)

    async def _headers(self) -> dict[str, str]:
        """Waits out a pause that the server has asked for."""
        while (pause := self._quiet_until - anyio.current_time()) > 0:
            await anyio.sleep(pause * random.uniform(1, 1.2))
        if anyio.current_time() >= self._token_due:
            async with self._renewing:
                if anyio.current_time() >= self._token_due:
                    try:
                        self._token = (await anyio.to_thread.run_sync(self._access.token)).strip()
                    except (MoorageError, OSError) as error:
                        raise ApiError(0, str(error)) from None
                    self._token_due = anyio.current_time() + _TOKEN_SECONDS
        headers = {"Accept": f"{PROTOBUF}, */*", "User-Agent": "moorage"}
        return headers | {"Authorization": f"Bearer {self._token}"} if self._token else headers

    def _failure(self, response: aiohttp.ClientResponse, body: bytes) -> ApiError:
        message = body[: limits.DETAIL_LENGTH].decode(errors="replace").strip()
        with suppress(DecodeError, ValueError, KeyError, TypeError):
            message = decode(meta.Status, body).message if body[:4] == _MAGIC else json.loads(body)["message"]
        if response.status == HTTPStatus.UNAUTHORIZED:
            self._token_due = 0
        # The same status also tells of a disruption budget, which concerns only that pod.
        if response.status == HTTPStatus.TOO_MANY_REQUESTS and "disruption budget" not in message:
            asked = response.headers.get("Retry-After", "")
            seconds = min(int(asked), 60) if asked.isdecimal() else 1
            if self._quiet_until < anyio.current_time():
                log.warning("Kubernetes is too busy. Sending it nothing for %d s.", seconds)
            self._quiet_until = max(self._quiet_until, anyio.current_time() + seconds)
        return ApiError(response.status, message or response.reason or "")

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except aiohttp.WSServerHandshakeError as error:
            raise ApiError(error.status, f"Kubernetes refused pods/exec with status {error.status}") from None
        except (aiohttp.ClientError, ConnectionError, TimeoutError, asyncio.IncompleteReadError) as error:
            cause = str(error) or type(error).__name__
            raise ApiError(0, f"Cannot reach Kubernetes at {self._access.server} ({cause})") from None


@asynccontextmanager
async def open_api(access: Access) -> AsyncIterator[KubeApi]:
    # Watches and followed logs each hold a connection, so their number is not the pool's to limit.
    connector = aiohttp.TCPConnector(ssl=access.tls, limit=0)
    async with aiohttp.ClientSession(
        connector=connector, cookie_jar=aiohttp.DummyCookieJar(), read_bufsize=limits.MIB
    ) as session:
        yield KubeApi(access, session)


def _exit_code(outcome: bytes) -> int:
    status = json.loads(outcome or b"{}")
    if status.get("status") == "Success":
        return 0
    for cause in status.get("details", {}).get("causes", ()):
        if cause.get("reason") == "ExitCode":
            return int(cause["message"])
    raise ApiError(0, status.get("message") or "The connection to the pod broke")
