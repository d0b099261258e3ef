"""Calls the gRPC methods within this process, under the same rules as over the network."""

from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

from grpclib.server import Stream

from moorage_platform.auth import caller
from moorage_platform.methods import rule_for
from moorage_platform.service import sole_error
from moorage_wire.api_grpc import MoorageBase

Question = TypeVar("Question")
Answer = TypeVar("Answer")
# Such as MoorageBase.GetStatus.
Method = Callable[[MoorageBase, Stream[Question, Answer]], Awaitable[None]]


class _Stream(Generic[Question, Answer]):
    metadata = None

    def __init__(self, request: Question, deliver: Callable[[Answer], Awaitable[None]]) -> None:
        self._request, self.send_message = request, deliver

    async def recv_message(self) -> Question:
        return self._request


def require_rights_for(method: Method[Any, Any]) -> None:
    if rights := rule_for("moorage.v1.Moorage", method.__name__).rights:
        caller.get().require_right(*rights)


def has_rights_for(method: Method[Any, Any]) -> bool:
    rights = rule_for("moorage.v1.Moorage", method.__name__).rights
    return not rights or not caller.get().held.isdisjoint(rights)


class Calls:
    def __init__(self, methods: MoorageBase) -> None:
        self._methods = methods

    async def ask(self, method: Method[Question, Answer], request: Question) -> Answer:
        answers: list[Answer] = []

        async def keep(answer: Answer) -> None:
            answers.append(answer)

        await self.stream(method, request, keep)
        return answers[0]

    async def stream(
        self,
        method: Method[Question, Answer],
        request: Question,
        deliver: Callable[[Answer], Awaitable[None]],
    ) -> None:
        require_rights_for(method)
        try:
            await getattr(self._methods, method.__name__)(_Stream(request, deliver))
        except ExceptionGroup as group:
            raise sole_error(group) from None
