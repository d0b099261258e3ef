"""Templates and static files, as responses."""

import gzip
import hashlib
from functools import cache
from importlib.resources import files
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from moorage_api.web import words
from moorage_api.web.calls import has_rights_for
from moorage_api.web.live import Interest, Rendered
from moorage_api.web.visit import Trouble, url
from moorage_core.errors import MoorageError, NotFound
from moorage_wire.api_grpc import MoorageBase

_STATIC_TYPES = {"moorage.css": "text/css", "moorage.js": "text/javascript", "icon.svg": "image/svg+xml"}
# By gRPC's code: HTTP's, and a heading.
_PROBLEMS = {
    "INVALID_ARGUMENT": (400, "That will not work"),
    "UNAUTHENTICATED": (401, "You are signed out"),
    "PERMISSION_DENIED": (403, "Not allowed"),
    "NOT_FOUND": (404, "Not found"),
    "FAILED_PRECONDITION": (409, "Not possible now"),
    "RESOURCE_EXHAUSTED": (422, "That is too much"),
    "UNAVAILABLE": (503, "Part of Moorage does not answer"),
}


@cache
def _static(name: str) -> bytes:
    return (files("moorage_api.web") / "static" / name).read_bytes()


@cache
def _static_url(name: str) -> str:
    return f"/static/{name}?v={hashlib.blake2b(_static(name), digest_size=6).hexdigest()}"


_templates = Environment(
    loader=PackageLoader("moorage_api.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(words.FILTERS)
_templates.globals.update(url=url, static_url=_static_url)
_templates.tests["trouble"] = lambda part: isinstance(part, Trouble)


def render(template: str, /, **shown: object) -> str:
    return _templates.get_template(template).render(shown)


def problem(error: MoorageError, interest: Interest, position: int) -> Rendered:
    status, heading = _PROBLEMS.get(error.code, (500, "Something went wrong"))
    html = render("problem.html", heading=heading, complaint=str(error), status=status)
    return Rendered(html, heading, interest, position, status)


def whole(request: Request, template: str, status: int, /, **shown: object) -> Response:
    theme = request.cookies.get("moorage-theme")
    return HTMLResponse(render(template, theme=theme if theme in ("light", "dark") else "", **shown), status)


def framed(request: Request, rendered: Rendered, csrf: str) -> Response:
    user = getattr(request.state, "user", "")
    return whole(
        request,
        "frame.html",
        rendered.status,
        main=Markup(rendered.html),
        title=rendered.title,
        shown=_version(rendered) if rendered.interest != Interest() else "",
        section=request.url.path.split("/")[1],
        user=user,
        shows_policy=user and has_rights_for(MoorageBase.GetPolicy),
        csrf=csrf,
    )


def fragment(request: Request, rendered: Rendered) -> Response:
    headers = {"Moorage-Shown": _version(rendered), "Moorage-Title": quote(rendered.title)}
    if "gzip" not in request.headers.get("accept-encoding", ""):
        return HTMLResponse(rendered.html, headers=headers)
    # Unlike a whole page, it holds no secret that its compressed size could give away.
    return HTMLResponse(
        gzip.compress(rendered.html.encode(), 1), headers=headers | {"Content-Encoding": "gzip"}
    )


async def static_file(request: Request) -> Response:
    if (name := request.path_params["name"]) not in _STATIC_TYPES:
        raise NotFound("There is no such file.")
    # During an upgrade, another copy of the api may have named another version.
    is_named = _static_url(name).endswith(f"?{request.url.query}")
    headers = {"Cache-Control": "max-age=31536000, immutable" if is_named else "no-cache"}
    return Response(_static(name), headers=headers, media_type=_STATIC_TYPES[name])


def _version(rendered: Rendered) -> str:
    return f"{rendered.position}.{rendered.digest}"
