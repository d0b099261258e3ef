"""Liveness and readiness over HTTP. They need no credentials."""

from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from moorage_platform.http_server import serve_http
from moorage_platform.listener import Listener
from moorage_platform.vitals import vitals


def probe_routes() -> list[Route]:
    own = vitals()
    checks = {"/livez": own.why_not_live, "/readyz": own.why_not_ready, "/health": own.why_not_ready}
    return [_route(path, check) for path, check in checks.items()]


async def serve_probes(address: str) -> None:
    """In plain text on any address, since nothing secret passes."""
    await serve_http(probe_routes(), Listener(address), None)


def _route(path: str, why_not: Callable[[], Awaitable[str]]) -> Route:
    async def answer(request: Request) -> PlainTextResponse:
        complaint = await why_not()
        return PlainTextResponse(f"{complaint or 'ok'}\n", 503 if complaint else 200)

    return Route(path, answer)
