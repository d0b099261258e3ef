"""Gangs whose members are submitted one by one, under an id."""

from typing import NamedTuple

from moorage_wire import log_pb2 as log


class Gathering(NamedTuple):
    first_job: int
    # The members so far hold its first ranks.
    present: int


class Gatherings(dict[tuple[str, str], Gathering]):
    """By queue and id, the latest gang that had it, for as long as its jobs are remembered."""

    def record(self, message: log.Gathering) -> None:
        self[message.queue, message.gang_id] = Gathering(message.first_job, message.present)

    def messages(self) -> list[log.Gathering]:
        return [
            log.Gathering(queue=queue, gang_id=gang_id, first_job=first_job, present=present)
            for (queue, gang_id), (first_job, present) in self.items()
        ]
