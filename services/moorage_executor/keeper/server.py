"""The keeper's event loop: orders from the executor, exits of children, and timers."""

import fcntl
import os
import select
import signal
import socket
from contextlib import suppress
from pathlib import Path

import msgspec

from moorage_core import limits
from moorage_core.errors import Conflict
from moorage_executor.keeper.journal import Journal
from moorage_executor.keeper.messages import FORMAT, Greeting, Orders, Update
from moorage_executor.keeper.processes import become_subreaper
from moorage_executor.keeper.supervisor import Supervisor, now_us

# Longer ones overflow epoll's count of milliseconds.
_LONGEST_POLL_SECONDS = 86_400.0

_encode = msgspec.json.Encoder().encode_lines
_decode_orders = msgspec.json.Decoder(Orders).decode_lines


def keep(state: Path, listener: socket.socket) -> None:
    """Returns once there is neither an executor nor a job. An executor is already waiting on `listener`."""
    # A keeper that is on its way out, or its half-spawned child, holds this for a moment longer.
    fcntl.flock(os.open(state / "keeper.lock", os.O_WRONLY | os.O_CREAT, 0o600), fcntl.LOCK_EX)
    become_subreaper()
    try:
        keeper = _Keeper(state, listener)
    except (Conflict, OSError) as error:
        refusal = str(error) if isinstance(error, Conflict) else f"Cannot keep a journal in {state}: {error}."
        listener.accept()[0].sendall(_encode([Greeting(FORMAT, refusal)]))
    else:
        keeper.serve()


class _Keeper:
    def __init__(self, state: Path, listener: socket.socket) -> None:
        self._listener = listener
        self._poller = select.epoll()
        self._journal = Journal(state / "journal")
        self._supervisor = Supervisor(state, self._journal, self._poller)
        self._supervisor.recover()
        self._executor: _Connection | None = None
        self._joining: str | None = None

    def serve(self) -> None:
        child_signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        self._poller.register(child_signals, select.EPOLLIN)
        self._poller.register(self._listener, select.EPOLLIN)
        self._accept()
        while self._executor or not self._supervisor.idle:
            ready = dict(self._poller.poll(min(self._supervisor.seconds_left(), _LONGEST_POLL_SECONDS)))
            if child_signals in ready:
                os.read(child_signals, 4096)
                self._tell_of_exits()  # Before any launch, which waits for the disk.
            for descriptor in ready:
                self._supervisor.notice_exit(descriptor)
            if self._executor and self._executor.socket.fileno() in ready:
                self._listen_to(self._executor)
            if self._listener.fileno() in ready:
                self._accept()
            self._supervisor.tend()
            self._tell()
            if self._joining is not None and self._supervisor.idle:
                self._supervisor.join(self._joining)
                self._joining = None
                self._tell_everything()

    def _accept(self) -> None:
        # The state folder's lock admits one executor at a time, so the last one is gone.
        self._hang_up()
        self._executor = _Connection(self._listener.accept()[0], self._poller)
        self._executor.send(Greeting(FORMAT))
        self._joining = None
        self._supervisor.renew_limits()
        self._tell_everything()

    def _hang_up(self) -> None:
        if self._executor:
            self._executor.socket.close()
            self._executor = None

    def _listen_to(self, executor: "_Connection") -> None:
        executor.flush()
        if (received := executor.receive()) is None:
            self._hang_up()
            return
        launches = []
        for orders in received:
            if orders.environment is not None:
                self._supervisor.environment = {os.fsdecode(k): os.fsdecode(v) for k, v in orders.environment}
            if orders.forget:
                self._journal.forget(orders.forget)
            launches += orders.launch
        if launches:
            # A slot that is free is reported at once, so that its next job is on the way while these start.
            self._supervisor.launch(launches, between=self._tell_of_exits)
        for orders in received:
            self._supervisor.stop(orders.stop)
            self._supervisor.kill(orders.kill)
            if orders.join is not None:
                self._joining = orders.join
                self._supervisor.stop(self._journal.attempts)

    def _tell_of_exits(self) -> None:
        self._supervisor.reap()
        self._tell()

    def _tell(self) -> None:
        if (changed := self._supervisor.news.take(now_us())) and self._executor:
            self._executor.send(Update(changed))

    def _tell_everything(self) -> None:
        self._supervisor.news.clear()
        if self._executor:
            self._executor.send(Update(list(self._journal.attempts.values()), self._journal.header))


class _Connection:
    """It never blocks, so that time limits hold while the executor is stuck."""

    def __init__(self, connected: socket.socket, poller: select.epoll) -> None:
        self.socket = connected
        self._poller = poller
        self._incoming = b""
        self._outgoing = bytearray()
        self._congested = False
        connected.setblocking(False)
        poller.register(connected, select.EPOLLIN)

    def send(self, message: Greeting | Update) -> None:
        self._outgoing += _encode((message,))
        self.flush()

    def flush(self) -> None:
        if self._outgoing:
            # `receive` notices a broken connection.
            with suppress(BlockingIOError, ConnectionError):
                del self._outgoing[: self.socket.send(self._outgoing)]
        if self._congested != bool(self._outgoing):
            self._congested = not self._congested
            self._poller.modify(self.socket, select.EPOLLIN | (select.EPOLLOUT if self._congested else 0))

    def receive(self) -> list[Orders] | None:
        """None once the executor is gone."""
        try:
            data = self.socket.recv(64 * limits.KIB)
        except BlockingIOError:
            return []
        except ConnectionError:
            return None
        lines, _, self._incoming = (self._incoming + data).rpartition(b"\n")
        return _decode_orders(lines) if data else None
