"""What the clients return about users, groups, tokens and the permissions of queues."""

from datetime import datetime

from msgspec import Struct


class User(Struct, frozen=True):
    name: str
    groups: tuple[str, ...]
    rights: tuple[str, ...]
    """Of queues, policy, nodes, users, jobs, watch and profile. An admin has them all."""
    disabled: bool


class Group(Struct, frozen=True):
    name: str
    rights: tuple[str, ...]


class Token(Struct, frozen=True):
    id: str
    user: str
    executor: str
    """With neither, it is an invitation that no executor has taken up yet."""
    description: str
    created_by: str
    created_at: datetime | None
    expires_at: datetime | None
    secret: str = ""
    """Only of one that has just been made. It is stored nowhere."""

    def __repr__(self) -> str:
        return f"Token(id={self.id!r}, user={self.user!r}, executor={self.executor!r})"


class Permission(Struct, frozen=True):
    users: tuple[str, ...]
    groups: tuple[str, ...]
    verbs: tuple[str, ...]

    def __str__(self) -> str:
        subjects = ", ".join([*self.users, *(f"group {name}" for name in self.groups)])
        return f"{subjects or 'nobody'} may {', '.join(self.verbs) or 'do nothing'}"
