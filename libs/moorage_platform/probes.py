"""Liveness and readiness over HTTP. They need no credentials."""

from collections.abc import Awaitable, Callable

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from moorage_platform.http_server import serve_http
from moorage_platform.vitals import vitals


def probe_routes() -> list[Route]:
    own = vitals()
    checks = {"/livez": own.why_not_live, "/readyz": own.why_not_ready, "/health": own.why_not_ready}
    return [_route(path, check) for path, check in checks.items()]


async def serve_probes(address: str) -> None:
    await serve_http(Starlette(routes=probe_routes()), address)


def _route(path: str, why_not: Callable[[], Awaitable[str]]) -> Route:
    async def answer(request: Request) -> PlainTextResponse:
        complaint = await why_not()
        return PlainTextResponse(f"{complaint or 'ok'}\n", 503 if complaint else 200)

    return Route(path, answer)
