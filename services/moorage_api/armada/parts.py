"""What Armada's methods stand on."""

from dataclasses import dataclass

from moorage_api.events import Events
from moorage_api.lookup import Lookup
from moorage_api.scheduler import Scheduler
from moorage_api.submitting import Submitter
from moorage_api.tail import Tail
from moorage_armada.ids import Ids
from moorage_core.errors import InvalidInput, NotFound, quoted
from moorage_core.queues import Queues
from moorage_platform.auth import Follower, caller
from moorage_platform.bus import Bus
from moorage_platform.specs import SpecStore
from moorage_wire import model_pb2 as model


@dataclass(frozen=True)
class Parts:
    bus: Bus
    ids: Ids
    tail: Tail
    access: Follower
    scheduler: Scheduler
    lookup: Lookup
    submitter: Submitter
    specs: SpecStore
    events: Events

    async def queues(self) -> Queues:
        """As of now, so that a new queue works at once on every copy of the api."""
        await self.access.catch_up()
        return self.access.state.queues

    async def queue(self, name: str) -> model.Queue:
        """A queue that the caller may not see does not exist for it."""
        if not name:
            raise InvalidInput("queue: it is empty. Name one.")
        queue = (await self.queues()).saved.get(name)
        if queue is None or not caller.get().sees_queue(name):
            raise NotFound(f"could not find queue {quoted(name)}. `armadactl get queues` lists them.")
        return queue

    def number_of(self, job_id: str) -> int:
        if not (number := self.ids.number_of(job_id)):
            raise NotFound(f"There is no job {quoted(job_id)}. Check the id, and the server's address.")
        return number
