"""The part of AsyncClient that says who may do what."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from grpclib.client import UnaryUnaryMethod

from moorage import cluster_decoding, fields
from moorage.access_records import Group, Token, User
from moorage.cluster_records import Queue
from moorage.connection import Connection, new_request_id
from moorage.decoding import moment
from moorage.specs import Duration
from moorage_core.errors import InvalidInput, quoted
from moorage_core.verbs import RIGHT_NAMES, TOKEN_PREFIX, VERB_NAMES
from moorage_wire import access_pb2 as access
from moorage_wire import model_pb2 as model
from moorage_wire.api_grpc import MoorageStub

# One name, or several.
Names = str | Sequence[str]


class AccessClient:
    _connection: Connection

    async def whoami(self) -> User:
        """With its groups and rights from every source."""
        return _user(await self._connection.call(lambda stub: stub.GetCaller, access.GetCallerRequest()))

    async def grant(self, queue: str, verbs: Names, *, users: Names = (), groups: Names = ()) -> Queue:
        """Verbs are submit, watch, read, cancel, preempt and reprioritize, or "all"."""
        return await self._grant(queue, verbs, users, groups, withdraw=False)

    async def withdraw(self, queue: str, verbs: Names, *, users: Names = (), groups: Names = ()) -> Queue:
        return await self._grant(queue, verbs, users, groups, withdraw=True)

    async def users(self) -> list[User]:
        """The stored ones."""
        return [_user(one) for page in await self._pages(lambda stub: stub.ListUsers) for one in page.users]

    async def create_user(self, name: str, *, groups: Names = (), rights: Names = ()) -> User:
        """Rights are queues, policy, nodes, users, jobs, watch and profile, or "admin" for all of them."""
        request = _change(name, rights, (), groups)
        return _user(await self._connection.call(lambda stub: stub.CreateUser, request))

    async def update_user(
        self,
        name: str,
        *,
        add_groups: Names = (),
        remove_groups: Names = (),
        add_rights: Names = (),
        remove_rights: Names = (),
        disabled: bool | None = None,
    ) -> User:
        request = _change(name, add_rights, remove_rights, add_groups, remove_groups)
        if disabled is not None:
            request.disabled = bool(disabled)
        return _user(await self._connection.call(lambda stub: stub.UpdateUser, request))

    async def delete_user(self, name: str) -> User:
        """With its tokens. Its jobs, and the permissions of queues, stay with the name."""
        return _user(await self._connection.call(lambda stub: stub.DeleteUser, _deletion(name)))

    async def groups(self) -> list[Group]:
        return [
            _group(one) for page in await self._pages(lambda stub: stub.ListGroups) for one in page.groups
        ]

    async def create_group(self, name: str, *, rights: Names = ()) -> Group:
        return _group(await self._connection.call(lambda stub: stub.CreateGroup, _change(name, rights, ())))

    async def update_group(self, name: str, *, add_rights: Names = (), remove_rights: Names = ()) -> Group:
        request = _change(name, add_rights, remove_rights)
        return _group(await self._connection.call(lambda stub: stub.UpdateGroup, request))

    async def delete_group(self, name: str) -> Group:
        return _group(await self._connection.call(lambda stub: stub.DeleteGroup, _deletion(name)))

    async def tokens(self) -> list[Token]:
        """Those that the caller may revoke."""
        return [
            _token(one) for page in await self._pages(lambda stub: stub.ListTokens) for one in page.tokens
        ]

    async def create_token(
        self, user: str = "", *, description: str = "", expires: Duration | None = None
    ) -> Token:
        """By default the caller's. The secret is made here, and only its hash is sent."""
        return await self._create(access.Token(user=fields.text("user", user) or None), description, expires)

    async def invite_executor(
        self, name: str = "", *, description: str = "", expires: Duration | None = None
    ) -> Token:
        """A token for that executor; without a name, for the first new one that uses it, within a day."""
        return await self._create(access.Token(executor=fields.text("name", name)), description, expires)

    async def revoke_token(self, token_id: str) -> Token:
        """Open streams that use it end too."""
        return _token(await self._connection.call(lambda stub: stub.RevokeToken, _deletion(token_id)))

    async def _create(self, token: access.Token, description: str, expires: Duration | None) -> Token:
        secret = TOKEN_PREFIX + os.urandom(24).hex()
        token.sha256 = hashlib.sha256(secret.encode()).digest()
        token.description = fields.text("description", description)
        request = access.CreateTokenRequest(request_id=new_request_id(), token=token)
        if expires is not None:
            request.seconds = fields.seconds("expires", expires)
            if not request.seconds:
                raise InvalidInput("expires: it is 0. Give a duration such as 90d, or none for no end.")
        return _token(await self._connection.call(lambda stub: stub.CreateToken, request), secret)

    async def _grant(self, queue: str, verbs: Names, users: Names, groups: Names, withdraw: bool) -> Queue:
        subjects = [model.Subject(user=name) for name in fields.texts("users", users)]
        subjects += [model.Subject(group=name) for name in fields.texts("groups", groups)]
        if not subjects:
            raise InvalidInput('Name a user or a group. All users are in the group "everyone".')
        request = access.GrantRequest(
            request_id=new_request_id(),
            queue=fields.text("queue", queue),
            permission=model.Permission(subjects=subjects, verbs=_numbers("verb", verbs, VERB_NAMES, "all")),
            withdraw=withdraw,
        )
        return cluster_decoding.queue(await self._connection.call(lambda stub: stub.Grant, request))

    async def _pages(
        self, method: Callable[[MoorageStub], UnaryUnaryMethod[access.PageRequest, access.DirectoryPage]]
    ) -> list[access.DirectoryPage]:
        pages = [await self._connection.call(method, access.PageRequest())]
        while pages[-1].next:
            pages.append(await self._connection.call(method, access.PageRequest(after=pages[-1].next)))
        return pages


def _numbers(field: str, given: Names, names: Mapping[int, str], every: str) -> list[Any]:
    known = {name: [number] for number, name in names.items()} | {every: list(names)}
    words = [word.lower() for word in fields.texts(field, given)]
    if unknown := set(words) - known.keys():
        raise InvalidInput(f"{quoted(min(unknown))} is no {field}. Use {', '.join(known)}.")
    return sorted({number for word in words for number in known[word]})


def _change(
    name: str, add_rights: Names, remove_rights: Names, add_groups: Names = (), remove_groups: Names = ()
) -> access.AccountChange:
    return access.AccountChange(
        request_id=new_request_id(),
        name=fields.text("name", name),
        add_rights=_numbers("right", add_rights, RIGHT_NAMES, "admin"),
        remove_rights=_numbers("right", remove_rights, RIGHT_NAMES, "admin"),
        add_groups=fields.texts("groups", add_groups),
        remove_groups=fields.texts("groups", remove_groups),
    )


def _deletion(name: str) -> access.DeleteRequest:
    return access.DeleteRequest(request_id=new_request_id(), name=fields.text("name", name))


def _rights(numbers: Iterable[int]) -> tuple[str, ...]:
    return tuple(RIGHT_NAMES[number] for number in numbers)


def _user(message: access.User) -> User:
    return User(message.name, tuple(message.groups), _rights(message.rights), message.disabled)


def _group(message: access.Group) -> Group:
    return Group(message.name, _rights(message.rights))


def _token(message: access.Token, secret: str = "") -> Token:
    return Token(
        id=message.id,
        user=message.user,
        executor=message.executor,
        description=message.description,
        created_by=message.created_by,
        created_at=moment(message.created_us),
        expires_at=moment(message.expires_us),
        secret=secret,
    )
