"""Schedulers, users and executors on a bad network. The seed decides everything that happens."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from random import Random

from moorage_wire import commands_pb2 as commands
from tests.simulation.actors import EXECUTORS, Attempt, Executor, Users
from tests.simulation.control_plane import FencedLog, Request, Scheduler

_START_SECONDS = 1_800_000_000
# Most runs are short, since many beginnings find more than a few long runs do.
_STEPS_OF_FAULTS = (250, 250, 250, 250, 500, 500, 500, 1_000, 1_000, 2_000)
_STEPS_TO_HEAL = 20_000
_PAST_RETENTION_SECONDS = 9 * 86_400


class Simulation:
    def __init__(self, seed: int) -> None:
        self._random = random = Random(seed)
        self._seconds = _START_SECONDS
        self._in_flight: list[Callable[[], None]] = []
        self._faulty = False
        self.log = FencedLog()
        self._schedulers = [Scheduler(name, self.log, random) for name in ("a", "b")]
        self._users = Users(self.log.checker, self._send, random)
        started: set[Attempt] = set()
        self._executors = [
            Executor(name, self.log.checker, self._send, random, started) for name in EXECUTORS
        ]

    def run(self) -> None:
        """Twice, so that the second half works on a job DB that has forgotten the first half's jobs."""
        for _ in range(2):
            self._suffer()
            self._heal()
            # No repeat outlives its receipt.
            self._in_flight.clear()
            for scheduler in self._schedulers:
                scheduler.restart()
            self._seconds += _PAST_RETENTION_SECONDS
            self._users.tidy()
            self._heal()
            for scheduler in self._schedulers:
                scheduler.compare_with_replay()

    def _suffer(self) -> None:
        self._faulty, users = True, self._users
        actions = self._routine() | {
            users.submit: 3,
            users.cancel: 0.7,
            users.change: 0.7,
            users.edit_queue: 0.3,
            users.hold: 0.2,
            users.pause: 0.2,
            users.cordon: 0.2,
            users.apply_policy: 0.15,
            users.tidy: 0.1,
            self._toggle_partition: 0.5,
            lambda: self._a_scheduler().restart(): 0.3,
            lambda: self._a_scheduler().take_over(self._now_us()): 0.3,
            lambda: self._an_executor().disconnect(): 0.4,
            lambda: self._an_executor().lose_disk(): 0.05,
        }
        steps = self._random.choice(_STEPS_OF_FAULTS)
        for action in self._random.choices(list(actions), list(actions.values()), k=steps):
            action()

    def _heal(self) -> None:
        self._faulty = False
        for executor in self._executors:
            executor.cut_off = False
        actions = self._routine()
        choices, cumulative = list(actions), list(accumulate(actions.values()))
        for _ in range(_STEPS_TO_HEAL):
            self._random.choices(choices, cum_weights=cumulative)[0]()
            if not self._users.unanswered:
                self._users.let_everything_run()
            holding = any(executor.held for executor in self._executors)
            if not (self._users.unanswered or self.log.checker.unfinished or holding):
                return
        raise AssertionError(f"no progress after the faults: jobs {list(self.log.checker.unfinished)} remain")

    def _routine(self) -> dict[Callable[[], None], float]:
        """Actions and their weights."""
        return {
            self._deliver: 45,
            self._advance_scheduler: 35,
            self._tick: 7,
            self._users.repeat: 3,
            lambda: self._an_executor().advance(self._now_us()): 14,
            lambda: self._an_executor().finish_one(): 5,
        }

    def _tick(self) -> None:
        self._seconds += 1
        heard = [one.name for one in self._executors if one.session and not one.cut_off]
        for scheduler in self._schedulers:
            scheduler.hear(commands.Heartbeat(executors=heard), self._seconds)
        if not any(scheduler.leader for scheduler in self._schedulers):
            self._a_scheduler().take_over(self._now_us())

    def _advance_scheduler(self) -> None:
        for request, reply in self._a_scheduler().advance(self._now_us()):
            self._transmit(partial(request.on_reply, commands.Reply.FromString(reply)))

    def _send(self, request: Request) -> None:
        def arrive() -> None:
            if leading := [scheduler for scheduler in self._schedulers if scheduler.leader]:
                self._random.choice(leading).inbox.append(request)

        self._transmit(arrive)

    def _transmit(self, arrive: Callable[[], None]) -> None:
        self._in_flight += [arrive] * (self._random.choice([0, 2, *[1] * 10]) if self._faulty else 1)

    def _deliver(self) -> None:
        if self._in_flight:
            self._in_flight.pop(self._random.randrange(len(self._in_flight)) if self._faulty else 0)()

    def _toggle_partition(self) -> None:
        executor = self._an_executor()
        executor.cut_off = not executor.cut_off

    def _a_scheduler(self) -> Scheduler:
        return self._random.choice(self._schedulers)

    def _an_executor(self) -> Executor:
        return self._random.choice(self._executors)

    def _now_us(self) -> int:
        """By a clock that is up to a second off."""
        return self._seconds * 1_000_000 + self._random.randrange(1_000_000)
