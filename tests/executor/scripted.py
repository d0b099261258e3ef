"""A scripted control plane, and real executor processes that dial it."""

import asyncio
import os
import secrets
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import anyio
import psutil
from anyio.from_thread import BlockingPortal

from moorage_core.errors import MoorageError, NotFound
from moorage_executor.host.accounts import own_user_name
from moorage_executor.keeper.journal import Journal
from moorage_platform.auth import Unfollowed
from moorage_platform.gates import ExecutorsGate
from moorage_platform.listener import Listener
from moorage_platform.rpc_server import serve_grpc
from moorage_platform.settings import Settings
from moorage_wire.executor_grpc import ExecutorsBase
from moorage_wire.executor_pb2 import Grant, Leases, OutputReply, OutputRequest, Stops, ToExecutor, Welcome
from moorage_wire.model_pb2 import JobSpec
from tests.support.waiting import wait_until

PATIENCE_SECONDS = 30
ME = own_user_name()


class End(NamedTuple):
    cause: int
    exit_code: int
    detail: str
    started_us: int
    ended_us: int
    # cpu_us, peak_memory and gpu_us, if they were measured.
    usage: list[int]


class ControlPlane(ExecutorsBase):
    """Serves the lease stream in another thread. Tests send orders and wait for what comes back."""

    def __init__(self, portal: BlockingPortal) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.token = secrets.token_hex(16)
        self.incarnation = "first"
        self.acknowledging = True
        # Raised at the next connections, one each.
        self.refusals: list[MoorageError] = []
        self.hellos, self.messages = [], []
        self.starts, self.ends, self.replies = {}, {}, {}
        self.credit = 0
        self._portal = portal
        self._stream = None
        self._numbers = count(1)
        self._changed = threading.Condition()

    async def ReportLoad(self, stream) -> None:
        raise NotImplementedError

    async def Guests(self, stream) -> None:
        raise NotImplementedError

    def up(self) -> None:
        self._serving, _ = self._portal.start_task(self._serve)

    def down(self) -> None:
        self._serving.cancel()
        self.until(lambda: self._stream is None)

    def until(self, check):
        with self._changed:
            value = self._changed.wait_for(check, PATIENCE_SECONDS)
        assert value, "the executor did not do what the test waited for"
        return value

    def hello(self, number: int = 1):
        """The Hello of the given welcomed stream, once that has granted credit."""
        self.until(lambda: len(self.hellos) >= number and self.credit)
        return self.hellos[number - 1]

    def send(self, **fields) -> None:
        self.until(lambda: self._stream and self.credit)
        self._portal.call(self._send, ToExecutor(**fields))

    def leases(self, spec: JobSpec, jobs: int = 1, devices: int = 0, grant=None, **columns) -> Leases:
        return Leases(
            job=[next(self._numbers) for _ in range(jobs)],
            attempt=[1] * jobs,
            node=[0] * jobs,
            devices=[devices] * jobs,
            member=range(jobs),
            spec=[0] * jobs,
            specs=[spec],
            grant=[0] * jobs,
            grants=[Grant(**{"user": ME, **(grant or {})})],
            **columns,
        )

    def lease(
        self, *command: str, devices: int = 0, time_limit: float = 0, user=ME, requests=None, **spec
    ) -> int:
        grant = {"user": user, "requests": requests, "time_limit_us": round(time_limit * 1e6)}
        leases = self.leases(JobSpec(command=command, **spec), devices=devices, grant=grant)
        self.send(leases=leases)
        return leases.job[0]

    def shell(self, script: str, **options) -> int:
        return self.lease("sh", "-c", script, **options)

    def stop(self, *jobs: int) -> None:
        self.send(stops=Stops(job=jobs, attempt=[1] * len(jobs)))

    def started(self, job: int) -> int:
        return self.until(lambda: self.starts.get(job))

    def end(self, job: int) -> End:
        return self.until(lambda: self.ends.get(job))

    def ask(self, job: int, **request) -> int:
        number = next(self._numbers)
        self.send(output=[OutputRequest(id=number, job=job, attempt=1, **request)])
        return number

    def reply(self, number: int) -> OutputReply:
        return self.until(lambda: self.replies.get(number))

    def output(self, job: int, **request) -> str:
        """All of it, once the job has ended."""
        self.end(job)
        return self.reply(self.ask(job, **request)).data.decode()

    def first_line(self, job: int) -> str:
        """For jobs that say when they are ready."""
        return self.reply(self.ask(job, wait_seconds=PATIENCE_SECONDS)).data.decode().splitlines()[0]

    async def Connect(self, stream) -> None:
        hello = (await stream.recv_message()).hello
        if self.refusals:
            raise self.refusals.pop(0)
        await stream.send_message(ToExecutor(welcome=Welcome(incarnation=self.incarnation)))
        if hello.incarnation not in ("", self.incarnation):
            return
        with self._changed:
            self._stream, self.credit = stream, 0
            self.hellos.append(hello)
        try:
            async for message in stream:
                self._note(message)
                if self.acknowledging and message.reports.batch:
                    await self._send(ToExecutor(acknowledged=message.reports.batch))
        finally:
            # A server that dies takes its sockets along, whereas grpclib's close leaves them open.
            stream.peer._transport.abort()
            with self._changed:
                if self._stream is stream:
                    self._stream, self.credit = None, 0
                self._changed.notify_all()

    async def ReadUpload(self, stream) -> None:
        raise NotFound("This control plane has no uploads.")

    def _note(self, message) -> None:
        reports = message.reports
        with self._changed:
            self.messages.append(message)
            self.credit += message.credit
            self.replies.update((reply.id, reply) for reply in message.output)
            for entry, job in enumerate(reports.job):
                times = reports.started_us[entry], reports.ended_us[entry]
                if reports.ended_us[entry]:
                    detail = reports.detail.get(entry, "")
                    usage = [c[entry] for c in (reports.cpu_us, reports.peak_memory, reports.gpu_us) if c]
                    self.ends[job] = End(
                        reports.cause[entry], reports.exit_code[entry], detail, *times, usage
                    )
                else:
                    self.starts[job] = reports.started_us[entry]
            self._changed.notify_all()

    async def _send(self, message: ToExecutor) -> None:
        async with self._sending:
            self.credit -= len(message.leases.job)
            await self._stream.send_message(message)

    async def _serve(self, task_status) -> None:
        self._sending = asyncio.Lock()
        async with serve_grpc(
            [self], Listener(self.address), ExecutorsGate(Settings(executor_token=self.token), Unfollowed())
        ):
            task_status.started()
            await anyio.sleep_forever()


class Executor:
    """`moorage executor ARGUMENTS`, which a test may stop and start again."""

    def __init__(self, plane: ControlPlane, home: Path, *arguments: str, env=None) -> None:
        self.state = home / "executor"
        self.log = home.parent / f"{home.name}.log"
        self.command = [sys.executable, "-m", "moorage_cli", "executor", *arguments]
        self.env = {
            **os.environ,
            "MOORAGE_HOME": str(home),
            "MOORAGE_EXECUTOR_URL": plane.address,
            "MOORAGE_EXECUTOR_TOKEN": plane.token,
            **(env or {}),
        }
        self._plane = plane

    def spawn(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, env=self.env, stdout=log, stderr=log)

    def start(self):
        """Returns its Hello."""
        number = len(self._plane.hellos) + 1
        self.spawn()
        return self._plane.hello(number)

    def end(self, how: int = signal.SIGTERM) -> int:
        self.process.send_signal(how)
        return self.process.wait()

    def refusal(self) -> tuple[int, str]:
        """The exit status and last words of one more such executor, which is expected to give up."""
        done = subprocess.run(self.command, env=self.env, capture_output=True, text=True, check=False)
        assert "Traceback" not in done.stderr, done.stderr
        return done.returncode, done.stderr

    def keeper(self) -> psutil.Process | None:
        wanted = ["moorage_executor.keeper", str(self.state)]
        return next(
            (p for p in psutil.process_iter(["cmdline"]) if (p.info["cmdline"] or [])[3:5] == wanted), None
        )

    def close(self) -> None:
        if hasattr(self, "process"):
            self.end(signal.SIGKILL)
        for process in filter(None, [self.keeper(), *self._jobs()]):
            with suppress(psutil.Error):
                for member in [*process.children(recursive=True), process]:
                    member.kill()
        with suppress(MoorageError):
            for attempt in Journal(self.state / "journal").attempts.values():
                if attempt.cgroup:
                    wait_until(lambda cgroup=attempt.cgroup: not cgroup.pids())
                    attempt.cgroup.remove()

    def _jobs(self) -> list[psutil.Process]:
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("MOORAGE_SANDBOX", "").startswith(f"{self.state}/")
        ]


def is_running(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
