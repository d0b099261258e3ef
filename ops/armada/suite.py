"""Armada's test suite, with its case files as they are."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor

from ops.armada.cluster import EXECUTOR_SETTINGS, ingress_stand_in, prepare_cluster
from ops.armada.stage import HOST_EXECUTOR, Peer, Result, Stage, attempt, staged

# By the start of their names, the cases that each executor cannot serve.
_NEED_A_CLUSTER = ("basic/ingress", "basic/service_", "basic/failure_errimagepull", "basic/failure_namespace")
_NEED_IMAGES = ("gpu/", "performance/submit_load", "basic/gang", "basic/service_")
# A fake pod succeeds after a second, whatever it is told to do.
_NOT_FAKE = (
    *_NEED_A_CLUSTER,
    *("node/", "basic/failure_", "categorization/", "preemption/", "reprioritization/", "queue/active_"),
)
_NOT_LOCAL = (*_NEED_A_CLUSTER, *_NEED_IMAGES, "node/", "basic/submit_fileshare")
# One kubelet would take longer than these allow.
_NOT_KUBELET = (*_NEED_IMAGES, "performance/")
_AT_ONCE = 6


def with_fake_executor(peer: Peer) -> Iterator[Result]:
    with staged(peer, "--no-executor") as stage:
        stage.start_fake_executor()
        yield from _run_cases(stage, _cases(peer, _NOT_FAKE))


def with_host_executor(peer: Peer) -> Iterator[Result]:
    with staged(peer, *HOST_EXECUTOR) as stage:
        # These two allocate until something stops them.
        unsafe = () if _limits_memory(stage) else ("basic/failure_oom", "categorization/oom")
        yield from (Result(name, "The host executor cannot limit memory here.") for name in unsafe)
        yield from _run_cases(stage, _cases(peer, (*_NOT_LOCAL, *unsafe)))


def with_kubelet(peer: Peer) -> Iterator[Result]:
    prepare_cluster()
    with staged(peer, "--no-executor") as stage, ingress_stand_in() as port:
        stage.env |= {"ARMADA_EXECUTOR_INGRESS_URL": "http://127.0.0.1", "ARMADA_EXECUTOR_INGRESS_PORT": port}
        stage.start_executor("executor", EXECUTOR_SETTINGS)
        cases = _cases(peer, _NOT_KUBELET)
        yield from _run_cases(stage, [case for case in cases if not case.startswith("node/")])
        # They act on every job of the queue on the one node.
        for case in cases:
            if case.startswith("node/"):
                yield from _run_cases(stage, [case])


def _cases(peer: Peer, left_out: tuple[str, ...]) -> list[str]:
    folder = peer.source / "testsuite" / "testcases"
    names = sorted(str(file.relative_to(folder).with_suffix("")) for file in folder.glob("*/*.yaml"))
    return [name for name in names if not name.startswith(left_out) and peer.only in name]


def _run_cases(stage: Stage, cases: Collection[str]) -> Iterator[Result]:
    def run(case: str) -> Result:
        file = stage.peer.source / "testsuite" / "testcases" / f"{case}.yaml"

        def check() -> None:
            output = stage.run("testsuite", "test", "--tests", file, seconds=2000)
            assert "Success: 1\n" in output, output

        return attempt(case, check)

    stage.run("armadactl", "create", "queue", "e2e-test-queue")
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        yield from threads.map(run, [case for case in cases if not case.startswith("performance/")])
    yield from map(run, [case for case in cases if case.startswith("performance/")])


def _limits_memory(stage: Stage) -> bool:
    allocate = ("python3", "-c", "b'x' * (200 << 20)")
    return stage.installation.cli("run", "--memory", "30Mi", "--", *allocate, check=False).returncode == 137
