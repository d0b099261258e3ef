"""The stored users, groups and tokens."""

import copy

from moorage_wire import access_pb2 as access
from moorage_wire import log_pb2 as log

FACTS = frozenset(
    {"user_saved", "user_deleted", "group_saved", "group_deleted", "token_saved", "token_revoked"}
)


def token_id(sha256: bytes) -> str:
    return sha256[:6].hex()


def holder_of(token: access.Token) -> tuple[str | None, str]:
    return token.WhichOneof("holder"), token.user or token.executor


class Directory:
    """It keeps copies, since a part of a message holds all of that message in memory."""

    def __init__(self) -> None:
        self.users: dict[str, access.User] = {}
        self.groups: dict[str, access.Group] = {}
        self.tokens: dict[str, access.Token] = {}
        self._token_ids: dict[tuple[str | None, str], set[str]] = {}
        self.edits = 0

    def tokens_of(self, holder: tuple[str | None, str]) -> list[access.Token]:
        return [self.tokens[key] for key in sorted(self._token_ids.get(holder, ()))]

    def restore(self, head: log.SnapshotHead) -> None:
        self.users = {user.name: copy.deepcopy(user) for user in head.users}
        self.groups = {group.name: copy.deepcopy(group) for group in head.groups}
        for token in head.tokens:
            self._save_token(token)

    def apply(self, event: log.Event) -> None:
        self.edits += 1
        match event.WhichOneof("fact"):
            case "user_saved":
                self.users[event.user_saved.name] = copy.deepcopy(event.user_saved)
            case "user_deleted":
                del self.users[event.user_deleted.name]
                for token in self.tokens_of(("user", event.user_deleted.name)):
                    self._drop_token(token.id)
            case "group_saved":
                self.groups[event.group_saved.name] = copy.deepcopy(event.group_saved)
            case "group_deleted":
                del self.groups[name := event.group_deleted.name]
                for user in self.users.values():
                    if name in user.groups:
                        user.groups.remove(name)
            case "token_saved":
                self._save_token(event.token_saved)
            case "token_revoked":
                self._drop_token(event.token_revoked.id)

    def _save_token(self, token: access.Token) -> None:
        if token.id in self.tokens:
            self._drop_token(token.id)
        self.tokens[token.id] = copy.deepcopy(token)
        self._token_ids.setdefault(holder_of(token), set()).add(token.id)

    def _drop_token(self, key: str) -> None:
        holder = holder_of(self.tokens.pop(key))
        self._token_ids[holder].remove(key)
        if not self._token_ids[holder]:
            del self._token_ids[holder]
