"""Bearer tokens, and who they stand for."""

import hashlib
from collections.abc import Mapping
from typing import Self

from moorage_core.errors import InvalidInput, Unauthenticated

MINIMUM_TOKEN_LENGTH = 16


class Tokens:
    def __init__(self, users_by_token: Mapping[str, str]) -> None:
        if any(len(token) < MINIMUM_TOKEN_LENGTH for token in users_by_token):
            raise InvalidInput(
                f"A token is shorter than {MINIMUM_TOKEN_LENGTH} characters. "
                "Make one with: openssl rand -hex 24"
            )
        # Looking up digests keeps the time taken from telling anything about a token.
        self._users = {_digest(token): user for token, user in users_by_token.items()}

    @classmethod
    def of_users(cls, pairs: str) -> Self:
        """From MOORAGE_API_TOKENS."""
        split = [pair.strip().partition(":") for pair in pairs.split(",") if pair.strip()]
        if not all(user and token for user, _, token in split):
            raise InvalidInput("MOORAGE_API_TOKENS is malformed. Write it as user:token,user:token.")
        return cls({token: user for user, _, token in split})

    def authenticate(self, authorization: str) -> str:
        scheme, _, token = authorization.partition(" ")
        user = self._users.get(_digest(token.strip()))
        if scheme.lower() != "bearer" or user is None:
            raise Unauthenticated(
                'The token is missing or wrong. Send "authorization: Bearer TOKEN"; '
                "`moorage token` prints yours."
            )
        return user


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
