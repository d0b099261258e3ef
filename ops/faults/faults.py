"""The faults. Each strikes, lasts for a while, is mended, and returns what it did."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random

from moorage_cli.installation_commands import SERVICES
from moorage_core import limits
from ops.faults.cluster import EXECUTORS, NATS_SERVERS, POSTGRES, Cluster, Member, copies
from ops.faults.disks import filled
from ops.faults.load import Load

_SERVICE_COPIES = [name for service in SERVICES for name in copies(service)]


@contextmanager
def frozen(member: Member) -> Iterator[None]:
    member.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        member.process.send_signal(signal.SIGCONT)


class Faults:
    def __init__(self, cluster: Cluster, load: Load, random: Random, own_disks: bool) -> None:
        self._cluster, self._load, self._random = cluster, load, random
        self.weights: dict[Callable[[], str], float] = {
            self.kill_service: 5,
            self.kill_both_copies: 1,
            self.kill_leader: 2,
            self.kill_nats: 2,
            self.kill_all_nats: 1,
            self.kill_executor: 1,
            self.stop_service: 2,
            self.freeze_leader: 3,
            self.freeze_other: 2,
            self.cut_off_leader: 2,
            self.cut_off_other: 2,
            self.cut_off_nats: 2,
            self.strand_executors: 0.3,
            self.postgres_outage: 2,
            self.stall_watcher: 1,
            **({self.full_disk: 2} if own_disks else {}),
        }

    def kill_service(self) -> str:
        return self._kill(self._random.choice(_SERVICE_COPIES))

    def kill_both_copies(self) -> str:
        return self._kill(*copies(self._random.choice(SERVICES)))

    def kill_leader(self) -> str:
        return self._kill(self._cluster.leading_scheduler().name)

    def kill_nats(self) -> str:
        return self._kill(self._a_nats_server())

    def kill_all_nats(self) -> str:
        return self._kill(*NATS_SERVERS)

    def kill_executor(self) -> str:
        return self._kill(self._random.choice(EXECUTORS))

    def stop_service(self) -> str:
        member = self._cluster.members[self._random.choice(_SERVICE_COPIES)]
        member.ask_to_stop()
        member.process.wait()
        member.start()
        return member.name

    def freeze_leader(self) -> str:
        with frozen(leader := self._cluster.leading_scheduler()):
            self._outlast_lease()
        return leader.name

    def freeze_other(self) -> str:
        name = self._random.choice([*_SERVICE_COPIES, *EXECUTORS, *NATS_SERVERS, *NATS_SERVERS])
        with frozen(self._cluster.members[name]):
            self._outlast_lease()
        return name

    def cut_off_leader(self) -> str:
        return self._cut_off(self._cluster.leading_scheduler().name)

    def cut_off_other(self) -> str:
        return self._cut_off(self._random.choice([*_SERVICE_COPIES, *EXECUTORS]))

    def cut_off_nats(self) -> str:
        """From everyone; or only from the other two, so that its clients are left with a minority."""
        name, from_those = self._a_nats_server(), self._random.choice(["", "nats"])
        with self._cluster.network.cut(name, from_those):
            self._sleep(4, 12)
        return f"{name} from {from_those or 'all'}"

    def strand_executors(self) -> str:
        """One executor-api loses NATS for longer than its executors may be silent."""
        name = self._random.choice(copies("executor-api"))
        with self._cluster.network.cut(name):
            self._sleep(limits.EXECUTOR_LOSS_SECONDS + 10, limits.EXECUTOR_LOSS_SECONDS + 15)
        return name

    def postgres_outage(self) -> str:
        """Jobs must be accepted and run before it is back."""
        postgres = self._cluster.members.pop(POSTGRES)
        postgres.kill()
        ran = self._load.marks.stat().st_size
        try:
            self._sleep(1, 4)
            self._cluster.wait(lambda: self._load.marks.stat().st_size > ran)
        finally:
            postgres.start()
            self._cluster.members[POSTGRES] = postgres
        return POSTGRES

    def stall_watcher(self) -> str:
        """It stops reading, and the api that it reads from may die meanwhile."""
        self._load.slow_watcher_reads.clear()
        self._sleep(2, 5)
        killed = self._kill(self._random.choice(copies("api")))
        self._load.slow_watcher_reads.set()
        return killed

    def full_disk(self) -> str:
        name = self._random.choice([POSTGRES, self._a_nats_server(), self._a_nats_server()])
        with filled(self._cluster.folder / name):
            self._sleep(2, 6)
        # NATS gives JetStream up when its disk is full. The runbook says to restart it.
        return name if name == POSTGRES else self._kill(name)

    def _kill(self, *names: str) -> str:
        members = [self._cluster.members[name] for name in names]
        for member in members:
            member.kill()
        time.sleep(self._random.uniform(0, 1))
        for member in members:
            member.start()
        return ", ".join(names)

    def _cut_off(self, name: str) -> str:
        with self._cluster.network.cut(name):
            self._outlast_lease()
        return name

    def _a_nats_server(self) -> str:
        """Mostly the one that leads the log."""
        leader = self._cluster.wait(self._cluster.log_leader).name
        return self._random.choice([leader, leader, *NATS_SERVERS])

    def _outlast_lease(self) -> None:
        self._sleep(limits.LEADER_LEASE_SECONDS + 0.5, 3 * limits.LEADER_LEASE_SECONDS)

    def _sleep(self, least: float, most: float) -> None:
        until = time.monotonic() + self._random.uniform(least, most)
        self._cluster.wait(lambda: time.monotonic() > until)
