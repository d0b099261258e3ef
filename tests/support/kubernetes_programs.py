"""The programs of the tests on Kubernetes and of deployment. As a script, it installs them all."""

import os
import shutil
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from moorage_cli.local.apt import Archive
from moorage_cli.local.programs import MissingProgram
from tests.support.conda import conda_programs, installed


def kubernetes_programs() -> Path:
    needed = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
    return conda_programs("kubernetes", ("kubernetes-server=1.34", "etcd"), needed)


def deployment_programs() -> Path:
    return conda_programs("deployment", ("kubernetes-helm=4", "docker-compose=5"), ("helm", "docker-compose"))


def prometheus_programs() -> Path:
    """From Debian, because conda-forge's build has no promtool."""
    return installed("prometheus", "usr/bin", ("prometheus", "promtool"), _unpack_prometheus)


def _unpack_prometheus(prefix: Path) -> None:
    if not shutil.which("apt-get"):
        raise MissingProgram("Both are in Prometheus's releases.")
    with tempfile.TemporaryDirectory(dir=prefix.parent) as scratch:
        archive, draft = Archive(Path(scratch)), Path(scratch) / "draft"
        # Since Debian 13, promtool is a package of its own.
        archive.unpack(["prometheus", *["promtool"] * bool(archive.version("promtool"))], draft)
        draft.rename(prefix)


if __name__ == "__main__":
    with ThreadPoolExecutor() as threads:
        # A package manager locks its cache, so only apt runs beside it.
        jobs: list[Future[object]] = [
            threads.submit(lambda: (kubernetes_programs(), deployment_programs())),
            threads.submit(prometheus_programs),
        ]
    for failure in (job.exception() for job in jobs):
        if isinstance(failure, MissingProgram):
            print(failure, file=sys.stderr)
        elif failure:
            raise failure
    sys.exit(bool(os.environ.get("CI")) and any(job.exception() for job in jobs))
