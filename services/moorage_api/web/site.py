"""The site's routes, and what every request goes through on its way to a page."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial

import anyio
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Match, Route
from starlette.types import Message, Receive, Scope, Send

from moorage_api.access_copy import AccessCopy
from moorage_api.scheduler import Scheduler
from moorage_api.web import rendering
from moorage_api.web.address import Address
from moorage_api.web.calls import Calls
from moorage_api.web.door import GUARD_HEADERS, Door, form_of
from moorage_api.web.live import Interest, Rendered, Views
from moorage_api.web.logins import Logins
from moorage_api.web.pages import (
    downloads,
    job,
    job_changes,
    job_files,
    jobs,
    node_changes,
    nodes,
    output,
    overview,
    policy,
    queues,
    usage,
)
from moorage_api.web.questions import Questions
from moorage_api.web.reasons import Reasons
from moorage_api.web.visit import Fields, Page, Visit, url
from moorage_core import limits
from moorage_core.errors import MoorageError, NotFound, PermissionDenied, Unauthenticated, Unavailable
from moorage_platform.auth import caller
from moorage_platform.bus import Bus
from moorage_platform.gates import Gate
from moorage_wire import log_pb2 as log
from moorage_wire.api_grpc import MoorageBase

Handler = Callable[[Visit], Awaitable[Page | Response]]

# All of these need a login. Each reaches its data through Calls or Questions, which check the rights.
_PAGES: dict[str, Handler] = {
    "/": overview.show,
    "/jobs": jobs.show,
    "/jobs/change": job_changes.confirm,
    "/jobs/{job}": job.show,
    "/jobs/{job}/spec": job.show_spec,
    "/jobs/{job}/files": job_files.show,
    "/jobs/{job}/file": downloads.file,
    "/jobs/{job}/output": output.piece,
    "/jobs/{job}/output.txt": downloads.output,
    "/nodes": nodes.show,
    "/node": nodes.show_one,
    "/nodes/change": node_changes.confirm,
    "/queues": queues.show,
    "/queue": queues.show_one,
    "/usage": usage.show,
    "/usage.csv": usage.export,
    "/policy": policy.show,
}
_CHANGES: dict[str, Handler] = {"/jobs/change": job_changes.apply, "/nodes/change": node_changes.apply}

# Less than proxies allow a silent request.
_HOLD_SECONDS = 20.0
_RETRY = Interest(seconds=2.0)

logger = logging.getLogger(__name__)


class Site:
    def __init__(
        self, bus: Bus, access: AccessCopy, gate: Gate, methods: MoorageBase, address: Address, logins: Logins
    ) -> None:
        self._access, self._address = access, address
        self._door, self._views = Door(gate, logins, address, bus.incarnation), Views()
        self._questions, calls, scheduler = Questions(bus, access), Calls(methods), Scheduler(bus)
        self._visit = partial(
            Visit,
            gate=gate,
            calls=calls,
            reasons=Reasons(scheduler, calls),
            scheduler=scheduler,
            questions=self._questions,
            bus=bus,
            address=address,
            places={},
        )
        self._routes = [
            *(Route(path, partial(self._enter, page)) for path, page in _PAGES.items()),
            *(Route(path, partial(self._enter, page), methods=["POST"]) for path, page in _CHANGES.items()),
            Route("/static/{name}", rendering.static_file),
            *self._door.routes(),
        ]
        access.on_batch = self._take

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def guarded(message: Message) -> None:
            nonlocal has_begun
            if message["type"] == "http.response.start":
                has_begun, own = True, dict(message["headers"])
                message["headers"] = [*message["headers"], *(h for h in GUARD_HEADERS if h[0] not in own)]
            await send(message)

        request = Request(scope, receive)
        try:
            await (await self._respond(request))(scope, receive, guarded)
        except asyncio.CancelledError:
            # The api is stopping. Left to uvicorn, each open page would get a 500, and the log a traceback.
            if has_begun:
                raise
            await PlainTextResponse("Moorage is restarting or stopping.", 503)(scope, receive, guarded)
        except Exception as error:
            # Breaking off tells the browser that a download is not whole.
            if has_begun:
                raise
            await self._refusal(request, error)(scope, receive, guarded)

    async def _respond(self, request: Request) -> Response:
        if not self._address.is_own_host(request.headers.get("host", "")):
            words = "This is not a name that Moorage's pages go by. An admin can set it in MOORAGE_WEB_URL.\n"
            return PlainTextResponse(words, 421)
        if request.method == "POST":
            self._door.check_origin(request)
        for route in self._routes:
            match, found = route.matches(request.scope)
            if match is Match.FULL:
                request.scope.update(found)
                response: Response = await route.endpoint(request)
                return response
        return await self._enter(_missing, request)

    async def _enter(self, handler: Handler, request: Request) -> Response:
        proof = await self._door.admit(request)
        if request.method == "POST":
            self._door.check_form(request, fields := await form_of(request))
        else:
            fields = Fields(request.scope["query_string"])
        shown = request.headers.get("moorage-shown") if request.method == "GET" else None
        csrf = self._door.csrf_token(request) if shown is None else ""
        visit = self._visit(request.url.path, request.path_params, fields, shown is not None, proof, csrf)
        if shown is not None and handler is not output.piece:
            return await self._refresh(request, handler, visit, shown)
        if handler is not output.piece:
            # So that the page after a change shows it. One that is late is still worth having.
            with anyio.move_on_after(limits.READY_LAG_SECONDS):
                await self._access.catch_up()
        position, page = self._access.state.position, await handler(visit)
        if isinstance(page, Response):
            return page
        return self._framed(request, self._rendered(page, visit, position))

    async def _refresh(self, request: Request, handler: Handler, visit: Visit, shown: str) -> Response:
        """For a page that is open: its main part, as soon as that differs from the one shown."""

        async def render() -> Rendered:
            position = self._access.state.position
            await self._door.admit(request)  # The login may have ended during the wait.
            try:
                page = await handler(visit)
            except Unauthenticated:
                raise
            except MoorageError as error:
                return rendering.problem(error, _RETRY, position)
            return self._rendered(page if isinstance(page, Page) else await _missing(visit), visit, position)

        position, _, digest = shown.partition(".")
        asking, queues = caller.get(), self._access.state.queues
        rights = asking.name, frozenset(asking.groups), asking.held, id(queues), queues.edits
        key = rights, visit.path, request.scope["query_string"]
        seconds = _HOLD_SECONDS if "moorage-hold" in request.headers else 0
        since = Fields(f"position={position}".encode()).number("position", most=1 << 62)
        newer = None
        with visit.gate.holding(visit.proof, asking):
            newer = await self._views.newer(key, render, since, digest, seconds)
        if not newer:
            return Response(status_code=204)
        await self._door.admit(request)  # Another login of this user may have rendered it.
        return rendering.fragment(request, newer)

    def _rendered(self, page: Page, visit: Visit, position: int) -> Rendered:
        html = rendering.render(page.template, visit=visit, me=caller.get(), **page.shown)
        return Rendered(html, page.title, page.interest or Interest(), position)

    def _framed(self, request: Request, rendered: Rendered) -> Response:
        return rendering.framed(request, rendered, self._door.csrf_token(request))

    def _refusal(self, request: Request, error: Exception) -> Response:
        is_script = "moorage-shown" in request.headers
        if isinstance(error, Unauthenticated) and not is_script:
            back = request.url.path + (f"?{request.url.query}" if request.url.query else "")
            back_to = back if request.method == "GET" and back != "/" else None
            ended = "yes" if self._door.has_cookie(request) else None
            return RedirectResponse(url("/sign-in", next=back_to, ended=ended), 303)
        if not isinstance(error, MoorageError):
            logger.error("Cannot serve %r", request.url.path, exc_info=error)
            error = MoorageError("This is a fault in Moorage. The api's log has the details.")
        elif isinstance(error, PermissionDenied):
            logger.info(
                "Refused %r from %s: %s", request.url.path, request.client and request.client.host, error
            )
        may_pass = isinstance(error, Unavailable) and request.method == "GET"
        problem = rendering.problem(error, _RETRY if may_pass else Interest(), self._access.state.position)
        if is_script:
            return PlainTextResponse(str(error), problem.status)
        return self._framed(request, problem)

    def _take(self, batch: list[tuple[int, log.Commit]]) -> None:
        if changes := [(position, commit) for position, commit in batch if commit.events]:
            self._questions.changed_at = changes[-1][0]
            self._views.take([event for _, commit in changes for event in commit.events])


async def _missing(visit: Visit) -> Page:
    raise NotFound("There is no page at this address.")
