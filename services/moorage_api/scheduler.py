"""The api's commands to the scheduler, sent in the caller's name."""

import hashlib
import itertools
import secrets

from google.protobuf.message import Message

from moorage_core import limits
from moorage_core.columns import I8, Column, unpack
from moorage_core.errors import InvalidInput
from moorage_platform.auth import caller
from moorage_platform.bus import Bus
from moorage_platform.commands import CommandSender
from moorage_wire import api_pb2 as api
from moorage_wire import commands_pb2 as commands
from moorage_wire import model_pb2 as model

# This api obeys such a change from the moment that it confirms it.
_CHANGING_ACCESS = frozenset({"queue", "user", "group", "token"})


class Scheduler:
    def __init__(self, bus: Bus) -> None:
        self._sender = CommandSender(bus)

    async def ask(self, command: commands.Command) -> commands.Reply:
        """The scheduler holds the command to the caller's rights."""
        sender = caller.get()
        command.actor = sender.name
        command.standing.CopyFrom(sender.standing())
        if command.HasField("get_report") or command.apply_policy.dry_run:
            # They may outlast a try, and the next then waits for the same answer.
            command.id = secrets.token_bytes(16)
        reply = await self._sender.send(command)
        if reply.WhichOneof("answer") in _CHANGING_ACCESS:
            await sender.catch_up(reply.position)
        return reply

    async def order(
        self, command: commands.Command, request_id: str, step: int = 0, request: Message | None = None
    ) -> commands.Reply:
        """For commands that change something. Those without an id get one, for the api's own repeats.

        `request` stands for the command if that differs from one repeat to the next.
        """
        if len(request_id) > limits.NAME_LENGTH:
            raise InvalidInput(f"request_id: it is too long. Use at most {limits.NAME_LENGTH} characters.")
        # The same id on another request makes another command, not a repeat with the wrong reply.
        scope = f"{caller.get().name}\0{request_id or secrets.token_hex(16)}\0{step}\0".encode()
        content = (request or command).SerializeToString(deterministic=True)
        command.id = hashlib.blake2b(scope + content, digest_size=16).digest()
        return await self.ask(command)

    async def cancel(
        self, selection: model.Selection, request_id: str = "", reason: str | None = None
    ) -> api.CancelResponse:
        """In as many commits as it takes. With a reason, the request is noted."""
        counts, resume_from = api.CancelResponse(), 0
        for number in itertools.count():
            command = commands.Command(cancel=selection, reason=reason, resume_from=resume_from)
            step = (await self.order(command, request_id, number)).cancel
            counts.cancelled += step.counts.cancelled
            counts.stopping += step.counts.stopping
            counts.already_ended += step.counts.already_ended
            if not (resume_from := step.more_from):
                break
        return counts

    async def change(
        self, request: api.ChangeJobsRequest, reason: str | None = None
    ) -> api.ChangeJobsResponse:
        counts, resume_from = api.ChangeJobsResponse(), 0
        while True:
            # Each step differs in resume_from, and so has an id of its own.
            command = commands.Command(change_jobs=request, resume_from=resume_from, reason=reason)
            step = (await self.order(command, request.request_id)).changed
            counts.changed += step.counts.changed
            counts.unchanged += step.counts.unchanged
            if not (resume_from := step.more_from):
                return counts

    async def inspect(
        self, selection: model.Selection, allow_empty: bool = False, verb: model.Verb = model.VERB_WATCH
    ) -> tuple[int, commands.Inspection]:
        """The log position, and the selected jobs as of it."""
        reply = await self.ask(
            commands.Command(
                inspect=commands.Inspect(selection=selection, allow_empty=allow_empty, verb=verb)
            )
        )
        return reply.position, reply.inspection

    async def status(self) -> api.Status:
        return (await self.ask(commands.Command(get_status=api.GetStatusRequest()))).status


def range_columns(ranges: commands.Ranges) -> tuple[Column, Column]:
    return unpack(ranges.first, I8), unpack(ranges.count, I8)


def range_list(ranges: commands.Ranges) -> list[tuple[int, int]]:
    first, count = range_columns(ranges)
    return list(zip(first.tolist(), count.tolist(), strict=True))
