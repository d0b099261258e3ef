"""Runs jobs under Moorage's Kubernetes executor, as the command of `just kubelet`.

Arguments choose cases by name. It exits with 1 unless all pass.
"""

import os
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from moorage import Client
from ops.kubelet import IMAGE
from tests.support.installation import Installation
from tests.support.kubernetes_executor import KubernetesExecutor
from tests.support.waiting import wait_until


@dataclass(frozen=True)
class Bench:
    installation: Installation
    client: Client
    executor: KubernetesExecutor

    def submit(self, script: str, *options: str) -> str:
        command = "run", "--detach", f"--image={IMAGE}", "--cpu=0.1", *options, "--", "sh", "-c", script
        return self.said(*command).strip()

    def said(self, *command: str) -> str:
        return self.installation.cli(*command).stdout

    def ended(self, job: str) -> Any:
        self.installation.cli("wait", job, "--timeout=60s", check=False)
        return self.installation.json("job", job)

    def until_it_prints(self, job: str, text: str) -> None:
        wait_until(lambda: text in self.said("logs", job))


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"Expected {wanted!r}, but found {found!r}.")


def succeeds(bench: Bench) -> None:
    script = 'printf "%s %s %s\\n" "$(echo hello)" "$WORD" "$PORT0"; printf "no newline"'
    options = (
        f"--image={IMAGE}",
        "--cpu=0.1",
        "--setup=export WORD=$GIVEN",
        "--env=GIVEN=$(HOME)$$",
        "--ports=1",
    )
    expect(bench.said("run", *options, "--", "sh", "-c", script), "hello $(HOME)$$ 10000\nno newline")


def fails(bench: Bench) -> None:
    job = bench.ended(number := bench.submit("echo broken >&2; exit 7"))
    expect((job["state"], job["exit_code"], bench.said("logs", number)), ("failed", 7, "broken\n"))


def is_cancelled(bench: Bench) -> None:
    number = bench.submit("trap 'echo goodbye; exit 0' TERM; echo ready; sleep 600 & wait")
    bench.until_it_prints(number, "ready")
    bench.said("cancel", number)
    expect((bench.ended(number)["state"], bench.said("logs", number)), ("cancelled", "ready\ngoodbye\n"))


def is_killed_for_memory(bench: Bench) -> None:
    job = bench.ended(bench.submit("exec tail /dev/zero", "--memory=32Mi"))
    expect((job["state"], job["exit_code"], job["reason"][:17]), ("failed", 137, "ran out of memory"))


def runs_past_its_time_limit(bench: Bench) -> None:
    job = bench.ended(bench.submit("exec sleep 600", "--time=2s"))
    expect((job["state"], job["exit_code"], job["reason"]), ("failed", 143, "ran past its time limit"))


def lacks_its_program(bench: Bench) -> None:
    expect(bench.installation.cli("run", f"--image={IMAGE}", "--", "absent", check=False).returncode, 127)


def lacks_its_image(bench: Bench) -> None:
    job = bench.ended(bench.said("run", "--detach", "--image=localhost/Not An Image", "--", "true").strip())
    expect((job["state"], "InvalidImageName" in job["reason"]), ("failed", True))


def gets_and_leaves_files(bench: Bench) -> None:
    data, folder = os.urandom(3_000_000), bench.installation.folder
    (folder / "data").write_bytes(data)
    script = "mkdir out; cp data 'out/a copy'; trap 'echo saved >checkpoint; exit' TERM"
    script += "; echo ready; sleep 600 & wait"
    number = bench.submit(script, "--file=./data", "--workdir=")
    bench.until_it_prints(number, "ready")
    listed = bench.installation.json("files", "list", number, "--recursive")
    expect("out/a copy" in str(listed), True)
    bench.said("files", "get", number, "out", "-o", "while-running")
    expect((folder / "while-running" / "a copy").read_bytes() == data, True)
    bench.said("cancel", number)
    expect(bench.ended(number)["state"], "cancelled")
    expect(bench.said("files", "cat", number, "checkpoint"), "saved\n")


def is_a_gang(bench: Bench) -> None:
    gang = bench.submit(
        'echo "$(hostname) $MOORAGE_RANK/$MOORAGE_WORLD_SIZE ${MASTER_ADDR%%.*}"', "--nodes=2"
    )
    bench.said("wait", gang, "--timeout=60s")
    expect(bench.said("logs", gang, "--rank=1"), "rank-1 1/2 rank-0\n")


def outlives_its_executor(bench: Bench) -> None:
    number = bench.submit("for line in $(seq 60); do echo $line; sleep 0.1; done; exit 3")
    with closing(bench.client.logs(number, follow=True)) as pieces:
        next(pieces)
    bench.executor.kill()
    bench.executor.start()
    job = bench.ended(number)
    expect((job["exit_code"], len(job["attempts"])), (3, 1))
    expect(bench.said("logs", number).split(), [str(line + 1) for line in range(60)])


_CASES: list[Callable[[Bench], None]] = [
    *(succeeds, fails, is_cancelled, is_killed_for_memory, runs_past_its_time_limit, lacks_its_program),
    *(lacks_its_image, gets_and_leaves_files, is_a_gang, outlives_its_executor),
]


def main(names: list[str]) -> int:
    if "EXECUTOR_KUBECONFIG" not in os.environ:
        sys.exit("Run this inside the testbed. See: just kubelet --help")
    if unknown := set(names) - {case.__name__ for case in _CASES}:
        sys.exit(
            f"There is no case {min(unknown)}. Choose from: {' '.join(case.__name__ for case in _CASES)}"
        )
    kubeconfig, failures = Path(os.environ["EXECUTOR_KUBECONFIG"]), 0
    with (
        Installation() as installation,
        Client(home=installation.up("--no-executor").home) as client,
        KubernetesExecutor(installation, kubeconfig, {"helper-image": IMAGE}) as executor,
    ):
        for case in (case for case in _CASES if case.__name__ in names or not names):
            started, verdict = time.monotonic(), "pass"
            try:
                case(Bench(installation, client, executor))
            except Exception:
                traceback.print_exc()
                verdict, failures = "FAIL", failures + 1
            print(f"{verdict}  {case.__name__}  ({time.monotonic() - started:.1f} s)", flush=True)
        if failures:
            print(executor.log.read_text())
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
