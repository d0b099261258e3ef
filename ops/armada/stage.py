"""A throw-away Moorage, with Armada's programs set up to talk to it."""

import json
import os
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from moorage import Client
from moorage_cli.local.launch import Launch
from moorage_cli.local.ports import reserve_port
from moorage_executor.host.accounts import own_user_name
from moorage_platform.home import Home
from tests.support.installation import Installation
from tests.support.waiting import wait_until

Json = dict[str, Any]

CLUSTER = "local-cluster"
# Its jobs are booked for more than they use, so the host may offer more than it has.
HOST_EXECUTOR = ("--ignore-images", "--cpu", "16", "--memory", "16Gi")
_SHOWN_CHARACTERS = 3000


@dataclass(frozen=True)
class Peer:
    programs: Path
    source: Path
    airflow: Path | None
    only: str


class Result(NamedTuple):
    name: str
    # Empty if it passed.
    fault: str


def attempt(name: str, check: Callable[[], object]) -> Result:
    try:
        check()
    except (AssertionError, TimeoutError, subprocess.TimeoutExpired) as error:
        return Result(name, str(error)[-_SHOWN_CHARACTERS:] or "An assertion failed.")
    return Result(name, "")


class Stage:
    def __init__(self, peer: Peer, installation: Installation, client: Client, held: ExitStack) -> None:
        self.peer, self.installation, self.client, self._held = peer, installation, client, held
        self.home = Home(installation.home)
        self.endpoints = self.home.endpoints()
        # No configuration of the user's is read, and no cluster but the testbed's is found.
        self.env = {"HOME": str(installation.folder), "PATH": os.environ["PATH"]}
        if "EXECUTOR_KUBECONFIG" in os.environ:
            self.env["KUBECONFIG"] = os.environ["KUBECONFIG"]
        connection = self._connection("grpc", own_user_name(), self.home.token("api"))
        connection["armadaRestUrl"] = self.endpoints["http"]
        self.write(".armadactl", {"currentContext": "main", "contexts": {"main": connection}})

    def write(self, name: str, document: Json) -> Path:
        (path := self.installation.folder / f"{name}.yaml").write_text(json.dumps(document))
        return path

    def run(self, program: str, *arguments: object, status: int = 0, seconds: float = 120) -> str:
        """One of Armada's clients. Returns all that it printed."""
        command = [str(word) for word in (self.peer.programs / program, *arguments)]
        return run(command, self.env, status, seconds)

    def submit(self, queue: str, job_set: str, pod: Json) -> str:
        """Returns the job's id."""
        file = {"queue": queue, "jobSetId": job_set, "jobs": [{"namespace": "default", "podSpec": pod}]}
        [job] = re.findall(r"with id (\w+)", self.run("armadactl", "submit", self.write("jobs", file)))
        return str(job)

    def watch(self, queue: str, job_set: str) -> list[tuple[str, Json]]:
        """The kind and the fields of each event, until no job is left."""
        output = self.run("armadactl", "watch", queue, job_set, "--exit-if-inactive", "--raw")
        return [(kind, json.loads(text)) for kind, text in re.findall(r"api\.Job(\w+)Event (.*)", output)]

    def start_executor(self, program: str, settings: Json) -> subprocess.Popen[bytes]:
        """With Armada's defaults, but for the connection and `settings`. Returns once it offers nodes."""
        token = self.installation.cli("token", "create", "--executor", CLUSTER).stdout.strip()
        own = {
            "executorApiConnection": self._connection("executor_grpc", CLUSTER, token),
            "application": {"clusterId": CLUSTER},
            "httpPort": reserve_port(self._held),
            "metric": {"port": reserve_port(self._held)},
        }
        files = [f"--config={self.write(name, part)}" for name, part in (("own", own), (program, settings))]
        log = self.installation.folder / f"{program}.log"
        with log.open("ab") as output:
            process = Launch([self.peer.programs / program, *files], self.env, self.peer.source).start(output)
        self._held.callback(process.wait)
        self._held.callback(process.kill)
        try:
            wait_until(lambda: process.poll() is not None or self.client.nodes(executor=CLUSTER))
        except TimeoutError:
            process.kill()
            process.wait()
        if process.returncode is not None:
            raise SystemExit(f"{program} did not connect:\n{log.read_text()[-_SHOWN_CHARACTERS:]}")
        return process

    def start_fake_executor(self, **settings: object) -> subprocess.Popen[bytes]:
        size = {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "4Ti"}
        nodes = [
            {"name": "cpu", "count": 8, "allocatable": size},
            {"name": "gpu", "count": 2, "allocatable": {**size, "nvidia.com/gpu": "8"}},
        ]
        return self.start_executor(
            "fakeexecutor", {"nodes": nodes, "application": {"maxLeasedJobs": 1000}, **settings}
        )

    def _connection(self, endpoint: str, user: str, token: str) -> Json:
        credentials = {"username": user, "password": token}
        return {"armadaUrl": self.endpoints[endpoint], "forceNoTls": True, "basicAuth": credentials}


@contextmanager
def staged(peer: Peer, *flags: str, env: Mapping[str, str] | None = None) -> Iterator[Stage]:
    """`flags` are for `moorage up`. Fails if a service logged a traceback."""
    with Installation() as installation, ExitStack() as held:
        installation.up(*flags, env=env)
        yield Stage(peer, installation, held.enter_context(Client(home=installation.home)), held)
        for file in installation.home.glob("logs/*.log"):
            if "Traceback" in (text := file.read_text()):
                raise SystemExit(f"{file.stem} failed:\n{text[text.index('Traceback') :][:10_000]}")


def run(command: Sequence[str], env: Mapping[str, str], status: int = 0, seconds: float = 120) -> str:
    done = subprocess.run(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=seconds
    )
    assert done.returncode == status, f"{done.stdout}\n{' '.join(command)} exited with {done.returncode}"
    return done.stdout


def a_pod(script: str, image: str = "busybox", memory: str = "32Mi", **more: object) -> Json:
    amounts = {"cpu": "50m", "memory": memory, "ephemeral-storage": "1Mi"}
    container = {
        "name": "main",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", script],
        "resources": {"requests": amounts, "limits": amounts},
    }
    return {"containers": [container], **more}
