"""Questions to the leader about the whole installation. All open pages share each answer."""

from dataclasses import dataclass, field

import anyio

from moorage_api.access_copy import AccessCopy
from moorage_api.web.pacing import Budget
from moorage_api.web.seen_queues import SeenQueues
from moorage_core.decide.permissions import narrow
from moorage_core.errors import Unavailable
from moorage_platform.auth import caller
from moorage_platform.bus import Bus
from moorage_platform.commands import CommandSender
from moorage_wire import api_pb2 as api
from moorage_wire import model_pb2 as model
from moorage_wire import web_pb2 as web
from moorage_wire.commands_pb2 import Command, Reply

# Load and silence are not in the log, so even without a change an answer grows old.
_FRESH_SECONDS = 4.0
_PATIENCE_SECONDS = 5.0
_KEPT = 256


@dataclass
class _Shared:
    lock: anyio.Lock = field(default_factory=anyio.Lock)
    reply: Reply = field(default_factory=Reply)
    time: float = -_FRESH_SECONDS


class Questions:
    """They are asked with a service's rights. What the caller may not see is taken out afterwards."""

    def __init__(self, bus: Bus, access: AccessCopy) -> None:
        self._sender, self._access = CommandSender(bus), access
        self._shared: dict[bytes, _Shared] = {}
        self._budget = Budget(0.05, 0.4)
        # Of the latest commit that changed anything. Those that only answer a question do not.
        self.changed_at = access.state.position

    async def status(self, is_live: bool) -> api.Status:
        """Without its queues."""
        reply = await self._ask(Command(get_status=api.GetStatusRequest(), brief=True), is_live)
        narrow(self._access.state, reply, caller.get())
        return reply.status

    async def queues(self, is_live: bool) -> SeenQueues:
        reply = await self._ask(Command(get_report=api.GetReportRequest(), brief=True), is_live)
        return SeenQueues(reply.queue_table)

    async def fleet(self, question: web.MapFleet, is_live: bool) -> web.FleetMap:
        fleet, asking = (await self._ask(Command(map_fleet=question), is_live)).fleet_map, caller.get()
        if not asking.everywhere(model.VERB_WATCH):
            tenants = [one for rack in fleet.racks for node in rack.nodes for one in node.tenants]
            holders: list[api.Holder | web.Tenant] = [*fleet.holders, *tenants]
            pairs = {(one.queue, one.user) for one in holders}
            hidden = {pair for pair in pairs if not asking.may(model.VERB_WATCH, *pair)}
            for one in holders:
                if (one.queue, one.user) in hidden:
                    one.queue = one.user = ""
            for tenant in tenants:
                tenant.job *= bool(tenant.queue)
        return fleet

    async def _ask(self, question: Command, is_live: bool) -> Reply:
        """A copy, as of the latest change or later."""
        question.actor, needed = "api", self.changed_at
        key = question.SerializeToString(deterministic=True)
        shared = self._shared[key] = self._shared.pop(key, _Shared())
        if len(self._shared) > _KEPT:
            del self._shared[next(iter(self._shared))]

        def will_do() -> bool:
            return shared.reply.position >= needed and anyio.current_time() < shared.time + _FRESH_SECONDS

        if is_live and not will_do():
            await anyio.sleep(max(0, self._budget.seconds_until_free))
        with anyio.move_on_after(_PATIENCE_SECONDS):
            async with shared.lock:
                if not will_do():
                    with self._budget.spending():
                        shared.reply = await self._sender.send(question)
                    shared.time = anyio.current_time()
            copy = Reply()
            copy.CopyFrom(shared.reply)
            return copy
        raise Unavailable(
            "No scheduler answers. Running jobs go on, but none starts. `moorage status` tells more."
        )
