"""Checks the signed tokens of an OpenID Connect issuer against the keys that it publishes."""

import asyncio
import http.client
import json
import logging
import math
import time
import urllib.request
from typing import Any
from urllib.parse import urlsplit

import anyio.to_thread
import jwt

from moorage_core import limits
from moorage_core.errors import InvalidInput, Unauthenticated, Unavailable, quoted
from moorage_core.names import check_account_name
from moorage_platform import tls
from moorage_platform.settings import Settings

# With a shared secret, anyone who could check a token could make one.
_ALGORITHMS = ["EdDSA", *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512))]
_CLOCK_SKEW_SECONDS = 30
_KEYS_FRESH_SECONDS = 300.0
# Tokens that name unknown keys must not become a flood of requests to the issuer.
FETCH_PAUSE_SECONDS = 5.0
_FETCH_SECONDS = 5.0

logger = logging.getLogger(__name__)


class Issuer:
    def __init__(self, settings: Settings) -> None:
        settings.require("oidc_audience", "oidc_user_claim")
        self._settings = settings
        self._check_url(settings.oidc_issuer, "MOORAGE_OIDC_ISSUER")
        self._opener = urllib.request.build_opener(
            urllib.request.HTTPSHandler(context=tls.trusting(settings.tls_ca, also_public=True)), _NoRedirects
        )
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._fetching: asyncio.Task[None] | None = None
        self._tried_at = self._fetched_at = -math.inf

    async def verify(self, token: str) -> tuple[str, list[str], int]:
        """The user, its groups, and when the token expires."""
        settings = self._settings
        try:
            claims = jwt.decode(
                token,
                await self._key(jwt.get_unverified_header(token).get("kid")),
                _ALGORITHMS,
                audience=[one.strip() for one in settings.oidc_audience.split(",")],
                issuer=[settings.oidc_issuer],
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "iss", "aud"]},
            )
            expires_us = min((int(claims["exp"]) + _CLOCK_SKEW_SECONDS) * 1_000_000, 1 << 62)
            return self._user(claims), self._groups(claims), expires_us
        except (jwt.PyJWTError, InvalidInput) as error:
            words = str(error).rstrip(".")[:200]
            raise Unauthenticated(f"The OIDC token is refused: {words}. Sign in again.") from None

    def _user(self, claims: dict[str, Any]) -> str:
        claim = self._settings.oidc_user_claim
        if not isinstance(name := _claim(claims, claim), str):
            raise InvalidInput(f"it has no claim {claim!r}, which names the user")
        if claim == "email" and claims.get("email_verified", True) not in (True, "true"):
            raise InvalidInput("its e-mail address is not verified")
        if name == "root":
            raise InvalidInput("its user is root, whose jobs would own the hosts")
        check_account_name(name, claim)
        return name

    def _groups(self, claims: dict[str, Any]) -> list[str]:
        claim = self._settings.oidc_groups_claim
        groups = _claim(claims, claim) or []
        groups = [groups] if isinstance(groups, str) else groups
        if not isinstance(groups, list) or not all(
            isinstance(one, str) and one.isprintable() for one in groups
        ):
            raise InvalidInput(f"its claim {claim!r} is not a list of names")
        if len(groups) > limits.GROUPS_PER_CALLER:
            raise InvalidInput(f"it names more than {limits.GROUPS_PER_CALLER:,} groups")
        return groups

    async def _key(self, key_id: str | None) -> jwt.PyJWK:
        """A known key is used at once, and for as long as the issuer is out of reach."""
        now = time.monotonic()
        is_due = key_id not in self._keys or now - self._fetched_at > _KEYS_FRESH_SECONDS
        if is_due and not self._fetching and now - self._tried_at >= FETCH_PAUSE_SECONDS:
            self._fetching = asyncio.create_task(self._refresh())
        if key_id not in self._keys and self._fetching:
            await asyncio.shield(self._fetching)
        if key_id in self._keys:
            return self._keys[key_id]
        if self._fetched_at < self._tried_at:
            raise Unavailable("The OIDC issuer's keys cannot be fetched. The service's log says why.")
        raise jwt.InvalidKeyError(f"the issuer has no key {quoted(str(key_id))}")

    async def _refresh(self) -> None:
        try:
            self._keys = await anyio.to_thread.run_sync(self._fetch_keys)
            self._fetched_at = self._tried_at = time.monotonic()
        except (OSError, ValueError, http.client.HTTPException, jwt.PyJWTError, InvalidInput) as error:
            self._tried_at = time.monotonic()
            logger.warning("Cannot fetch the keys of %s: %s", self._settings.oidc_issuer, error)
        finally:
            self._fetching = None

    def _fetch_keys(self) -> dict[str | None, jwt.PyJWK]:
        issuer = self._settings.oidc_issuer
        described = self._fetch(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
        if described.get("issuer") != issuer:
            raise InvalidInput(
                f"it calls itself {described.get('issuer')!r}. Set MOORAGE_OIDC_ISSUER to that."
            )
        self._check_url(url := str(described.get("jwks_uri")), "jwks_uri")
        keys = [
            key
            for key in jwt.PyJWKSet.from_dict(self._fetch(url)).keys
            if key.algorithm_name in _ALGORITHMS and key.public_key_use in (None, "sig")
        ]
        # A token need not name the key if there is only one.
        return {key.key_id: key for key in keys} | ({None: keys[0]} if len(keys) == 1 else {})

    def _fetch(self, url: str) -> dict[str, Any]:
        with self._opener.open(url, timeout=_FETCH_SECONDS) as response:
            document = json.loads(response.read(limits.MIB))
        if not isinstance(document, dict):
            raise InvalidInput(f"{url} holds no JSON object")
        return document

    def _check_url(self, url: str, source: str) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("https", "http") or not parts.hostname:
            raise InvalidInput(f"{source}: {quoted(url)} is not a URL. Write it as https://HOST/PATH.")
        if parts.scheme == "http":
            tls.check_plaintext(parts.hostname, self._settings.allow_plaintext, source, "Use https://")


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """One could lead away from TLS."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def _claim(claims: dict[str, Any], name: str) -> Any:
    """Dots lead into objects, as in realm_access.roles, unless a claim has that very name."""
    if name in claims:
        return claims[name]
    outer, _, rest = name.partition(".")
    return _claim(claims[outer], rest) if rest and isinstance(claims.get(outer), dict) else None
