"""Stores and revokes tokens, and binds an invitation to the executor that takes it up."""

import copy
import hashlib

from moorage_core import limits
from moorage_core.directory import holder_of, token_id
from moorage_core.draft import Draft
from moorage_core.errors import (
    AlreadyExists,
    InvalidInput,
    LimitExceeded,
    NotFound,
    PermissionDenied,
    Unauthenticated,
    quoted,
)
from moorage_core.names import check_identifier, check_text
from moorage_core.quantities import check_duration
from moorage_core.rights import Rights
from moorage_wire import access_pb2 as access
from moorage_wire import log_pb2 as log
from moorage_wire.model_pb2 import RIGHT_NODES, RIGHT_USERS

_INVITATIONS = ("executor", "")


def shown(token: access.Token) -> access.Token:
    token = copy.deepcopy(token)
    token.ClearField("sha256")
    return token


def may_manage(rights: Rights, token: access.Token) -> bool:
    return token.user == rights.name or _right_over(token) in rights.held


def create(draft: Draft, request: access.CreateTokenRequest, own_expiry_us: int) -> access.Token:
    directory, now_us, token = draft.state.directory, draft.state.time_us, copy.deepcopy(request.token)
    if not token.WhichOneof("holder"):
        token.user = draft.actor
    if not may_manage(draft.rights, token):
        draft.rights.require_right(_right_over(token))
    if len(token.sha256) != hashlib.sha256().digest_size:
        raise InvalidInput("sha256: it is no SHA-256 hash. Send the 32 bytes of the secret's.")
    check_text(token.description, "description")
    if token.executor:
        check_identifier(token.executor, "executor")
    token.id, token.created_by, token.created_us = token_id(token.sha256), draft.actor, now_us
    if token.id in directory.tokens:
        raise AlreadyExists("A token with this id exists. Make another secret.")

    is_invitation, is_admin = holder_of(token) == _INVITATIONS, _right_over(token) in draft.rights.held
    seconds = check_duration(request.seconds, "seconds") or is_invitation * limits.INVITATION_SECONDS
    ends = [seconds and now_us + round(seconds * 1e6), 0 if is_admin else own_expiry_us]
    token.expires_us = min(map(int, filter(None, ends)), default=0)

    held = directory.tokens_of(holder_of(token))
    expired = [one for one in held if 0 < one.expires_us <= now_us]
    most = limits.OPEN_INVITATIONS if is_invitation else limits.TOKENS_PER_HOLDER
    if len(held) - len(expired) >= most or len(directory.tokens) - len(expired) >= limits.TOKENS:
        raise LimitExceeded(
            f"There may be {most:,} such tokens, and {limits.TOKENS:,} in all. Revoke some first."
        )
    if token.HasField("user") and token.user not in directory.users:
        # The first admin is known only from the settings.
        if not (is_admin and token.user == draft.actor):
            raise NotFound(
                f"Tokens are for stored users, and {quoted(token.user)} is none. "
                "An admin makes one with `moorage user create`."
            )
        draft.emit(log.Event(user_saved=access.User(name=token.user)))
    for one in expired[: limits.TOKENS_PER_HOLDER]:
        draft.emit(log.Event(token_revoked=shown(one)))
    draft.emit(log.Event(token_saved=token))
    return token


def revoke(draft: Draft, key: str) -> access.Token:
    token = draft.state.directory.tokens.get(key)
    if token is None or not may_manage(draft.rights, token):
        raise NotFound(
            "There is no token with this id. `moorage token list` shows those that you can revoke."
        )
    draft.emit(log.Event(token_revoked=shown(token)))
    return token


def claim(draft: Draft, claimed: access.Token) -> access.Token:
    state, name = draft.state, claimed.executor
    check_identifier(name, "executor")
    if (token := copy.deepcopy(state.directory.tokens.get(claimed.id))) is None:
        raise Unauthenticated("The token was revoked. Ask for another with `moorage executor invite`.")
    if holder_of(token) == _INVITATIONS:
        if name in state.nodes.executors or state.directory.tokens_of(("executor", name)):
            raise name_taken(name)
        token.executor, token.expires_us = name, 0
        draft.emit(log.Event(token_saved=token))
    return token


def name_taken(executor: str) -> PermissionDenied:
    return PermissionDenied(
        f"There is an executor {executor!r} already, and an open invitation is for a new one. Choose "
        f"another --name, or get a token for this one with: moorage executor invite {executor}"
    )


def _right_over(token: access.Token) -> int:
    return RIGHT_NODES if token.HasField("executor") else RIGHT_USERS
