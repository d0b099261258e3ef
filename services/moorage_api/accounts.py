"""The api's methods for users, groups, tokens and the permissions of queues."""

import heapq
from collections.abc import Callable, Mapping
from typing import TypeVar

from grpclib.server import Stream

from moorage_api.requests import sole_request
from moorage_api.scheduler import Scheduler
from moorage_core.decide.tokens import may_manage, shown
from moorage_core.directory import Directory
from moorage_platform.auth import caller
from moorage_wire import access_pb2 as access
from moorage_wire import model_pb2 as model
from moorage_wire.commands_pb2 import Command, TokenOrder

T = TypeVar("T")
Listing = Stream[access.PageRequest, access.DirectoryPage]

# Users in as many groups as there may be still fit a response.
_PAGE = 250
_TOKENS_PER_PAGE = 2_000


class AccountMethods:
    _scheduler: Scheduler

    async def Grant(self, stream: Stream[access.GrantRequest, model.Queue]) -> None:
        request = await sole_request(stream)
        reply = await self._scheduler.order(Command(grant=request), request.request_id)
        await stream.send_message(reply.queue)

    async def CreateUser(self, stream: Stream[access.AccountChange, access.User]) -> None:
        request = await sole_request(stream)
        reply = await self._scheduler.order(Command(create_user=request), request.request_id)
        await stream.send_message(reply.user)

    async def UpdateUser(self, stream: Stream[access.AccountChange, access.User]) -> None:
        request = await sole_request(stream)
        reply = await self._scheduler.order(Command(update_user=request), request.request_id)
        await stream.send_message(reply.user)

    async def DeleteUser(self, stream: Stream[access.DeleteRequest, access.User]) -> None:
        request = await sole_request(stream)
        reply = await self._scheduler.order(Command(delete_user=request.name), request.request_id)
        await stream.send_message(reply.user)

    async def CreateGroup(self, stream: Stream[access.AccountChange, access.Group]) -> None:
        request = await sole_request(stream)
        reply = await self._scheduler.order(Command(create_group=request), request.request_id)
        await stream.send_message(reply.group)

    async def UpdateGroup(self, stream: Stream[access.AccountChange, access.Group]) -> None:
        request = await sole_request(stream)
        reply = await self._scheduler.order(Command(update_group=request), request.request_id)
        await stream.send_message(reply.group)

    async def DeleteGroup(self, stream: Stream[access.DeleteRequest, access.Group]) -> None:
        request = await sole_request(stream)
        reply = await self._scheduler.order(Command(delete_group=request.name), request.request_id)
        await stream.send_message(reply.group)

    async def CreateToken(self, stream: Stream[access.CreateTokenRequest, access.Token]) -> None:
        request = await sole_request(stream)
        reply = await self._scheduler.order(Command(token=TokenOrder(create=request)), request.request_id)
        await stream.send_message(reply.token)

    async def RevokeToken(self, stream: Stream[access.DeleteRequest, access.Token]) -> None:
        request = await sole_request(stream)
        reply = await self._scheduler.order(
            Command(token=TokenOrder(revoke=request.name)), request.request_id
        )
        await stream.send_message(reply.token)

    async def ListUsers(self, stream: Listing) -> None:
        users, after = await _page(stream, lambda directory: directory.users, _PAGE)
        await stream.send_message(access.DirectoryPage(users=users, next=after))

    async def ListGroups(self, stream: Listing) -> None:
        groups, after = await _page(stream, lambda directory: directory.groups, _PAGE)
        await stream.send_message(access.DirectoryPage(groups=groups, next=after))

    async def ListTokens(self, stream: Listing) -> None:
        tokens, after = await _page(stream, _manageable_tokens, _TOKENS_PER_PAGE)
        await stream.send_message(access.DirectoryPage(tokens=map(shown, tokens), next=after))

    async def GetCaller(self, stream: Stream[access.GetCallerRequest, access.User]) -> None:
        await sole_request(stream)
        standing = caller.get().standing()
        await stream.send_message(
            access.User(
                name=caller.get().name, groups=sorted(standing.groups), rights=sorted(standing.rights)
            )
        )


def _manageable_tokens(directory: Directory) -> Mapping[str, access.Token]:
    asking = caller.get()
    if asking.held.isdisjoint((model.RIGHT_USERS, model.RIGHT_NODES)):
        return {token.id: token for token in directory.tokens_of(("user", asking.name))}
    if asking.held.issuperset((model.RIGHT_USERS, model.RIGHT_NODES)):
        return directory.tokens
    return {key: token for key, token in directory.tokens.items() if may_manage(asking, token)}


async def _page(
    stream: Listing, pick: Callable[[Directory], Mapping[str, T]], size: int
) -> tuple[list[T], str]:
    after = (await sole_request(stream)).after
    await caller.get().catch_up()
    known = pick(caller.get().follower.state.directory)
    keys = heapq.nsmallest(size, filter(after.__lt__, known))
    return [known[key] for key in keys], keys[-1] if len(keys) == size else ""
