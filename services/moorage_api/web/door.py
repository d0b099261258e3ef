"""Signing in and out, and the checks that keep other sites from acting with a visitor's login."""

import hmac
import logging
import secrets
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from moorage_api.web import rendering
from moorage_api.web.address import Address
from moorage_api.web.logins import LOGIN_SECONDS, Logins
from moorage_api.web.visit import Fields
from moorage_core import limits
from moorage_core.errors import LimitExceeded, MoorageError, PermissionDenied, Unauthenticated
from moorage_platform.auth import caller
from moorage_platform.gates import Gate, Proof
from moorage_platform.methods import USER

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
# On every response that does not have its own.
GUARD_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]
# A confirmation names its jobs, in up to 100,000 ranges.
_FORM_BYTES = 3 * limits.MIB

logger = logging.getLogger(__name__)


class Door:
    def __init__(self, gate: Gate, logins: Logins, address: Address, incarnation: str) -> None:
        self._gate, self._logins, self._address = gate, logins, address
        # Browsers send a cookie to every port of its host, so installations on one host need their own.
        self._cookie = f"{'__Host-' * address.is_secure}moorage-{incarnation}"
        self._visitor_cookie = f"{self._cookie}-visitor"

    def routes(self) -> list[Route]:
        return [
            Route("/sign-in", self._offer_form),
            Route("/sign-in", self._take_form, methods=["POST"]),
            Route("/enter", self._follow_link),
            Route("/signed-in", self._confirm_login),
            Route("/sign-out", self._sign_out, methods=["POST"]),
        ]

    def has_cookie(self, request: Request) -> bool:
        return self._cookie in request.cookies

    async def admit(self, request: Request) -> Proof:
        """Sets the caller."""
        if not self.has_cookie(request):
            raise Unauthenticated("Sign in first.")
        proof = await self._logins.proof_of(request.cookies[self._cookie])
        caller.set(await self._gate.readmit(proof))
        request.state.user = proof.name
        return proof

    def csrf_token(self, request: Request) -> str:
        return _csrf_token(request.cookies.get(self._cookie, ""))

    def check_origin(self, request: Request) -> None:
        origin, host = request.headers.get("origin"), request.headers["host"]
        if _is_from_elsewhere(request) or not (origin is None or self._address.is_own_origin(origin, host)):
            raise PermissionDenied(
                "The form came from another site, so nothing was done. If a proxy stands before Moorage, "
                "an admin must set MOORAGE_WEB_URL."
            )

    def check_form(self, request: Request, form: Fields, cookie: str = "") -> None:
        secret = request.cookies.get(cookie or self._cookie)
        if not (secret and hmac.compare_digest(form.raw("csrf") or b"", _csrf_token(secret).encode())):
            raise PermissionDenied("The form is out of date, so nothing was done. Load its page again.")

    async def _offer_form(self, request: Request) -> Response:
        fields = Fields(request.scope["query_string"])
        if fields.text("ended"):
            # Signing in again in another tab ends a login too, but leaves the browser with a new one.
            with suppress(MoorageError):
                await self.admit(request)
                return RedirectResponse(own_path(fields.text("next")), 303)
        notice = "You have signed out." * bool(fields.text("out"))
        notice = "Your login has ended. Sign in again." if fields.text("ended") else notice
        return self._form(request, fields, notice=notice)

    async def _confirm_login(self, request: Request) -> Response:
        """For an open page that has no refreshes, from which it would learn of the end."""
        await self.admit(request)
        return Response(status_code=204)

    async def _take_form(self, request: Request) -> Response:
        self.check_form(request, form := await form_of(request), self._visitor_cookie)
        return await self._sign_in(request, form)

    async def _follow_link(self, request: Request) -> Response:
        fields = Fields(request.scope["query_string"])
        # Another site could send a visitor here with a code of its own, and a preview would spend the code.
        if _is_from_elsewhere(request) or request.method == "HEAD" or "sec-purpose" in request.headers:
            return self._form(request, fields, code=fields.text("code"))
        return await self._sign_in(request, Fields(b"code=" + fields.text("code", "none").encode()))

    async def _sign_in(self, request: Request, given: Fields) -> Response:
        try:
            if code := given.text("code"):
                await self._gate.readmit(proof := await self._logins.redeem(code))
            else:
                proof, _ = await self._gate.admit(USER, f"Bearer {given.text('token')}", lambda: False)
        except Unauthenticated as refusal:
            logger.info("Refused a sign-in from %s: %s", request.client and request.client.host, refusal)
            complaint = str(refusal) if code else "That token is wrong, has expired or was revoked."
            return self._form(request, given, complaint=complaint)
        if self.has_cookie(request):
            await self._logins.end(request.cookies[self._cookie])
        response = RedirectResponse(own_path(given.text("next")), 303)
        return self._with_cookie(response, self._cookie, await self._logins.begin(proof), LOGIN_SECONDS)

    async def _sign_out(self, request: Request) -> Response:
        if self.has_cookie(request):
            self.check_form(request, await form_of(request))
            await self._logins.end(request.cookies[self._cookie])
        return self._with_cookie(RedirectResponse("/sign-in?out=yes", 303), self._cookie, "", 0)

    def _form(
        self, request: Request, given: Fields, code: str = "", notice: str = "", complaint: str = ""
    ) -> Response:
        visitor = request.cookies.get(self._visitor_cookie) or secrets.token_urlsafe(32)
        shown = {"code": code, "notice": notice, "complaint": complaint, "next": own_path(given.text("next"))}
        response = rendering.whole(
            request, "sign_in.html", 401 if complaint else 200, csrf=_csrf_token(visitor), **shown
        )
        return self._with_cookie(response, self._visitor_cookie, visitor, LOGIN_SECONDS)

    def _with_cookie(self, response: Response, name: str, value: str, seconds: int) -> Response:
        # Lax, so that a link to a job in a chat opens signed in. No GET changes anything.
        response.set_cookie(
            name, value, seconds, secure=self._address.is_secure, httponly=True, samesite="lax"
        )
        return response


async def form_of(request: Request) -> Fields:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > _FORM_BYTES:
            raise LimitExceeded(
                f"The form is larger than {_FORM_BYTES // limits.MIB} MiB. Choose fewer jobs."
            )
    return Fields(body)


def own_path(given: str) -> str:
    """Where to go back to. Browsers read "//x" and "/\\x" as another host."""
    is_own = (
        given.startswith("/") and not given.startswith("//") and "\\" not in given and given.isprintable()
    )
    return given if is_own else "/"


def _is_from_elsewhere(request: Request) -> bool:
    return request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")


def _csrf_token(secret: str) -> str:
    return hmac.new(secret.encode(), b"csrf", "sha256").hexdigest()
