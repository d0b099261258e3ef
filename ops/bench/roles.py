"""Says what each process of an installation is."""

from contextlib import suppress

import psutil

from tests.support.installation import Installation

KEEPER = "keeper"
JOBS = "jobs"

_BY_ARGUMENT = {
    "moorage_executor.keeper": KEEPER,
    "moorage_cli.local.supervisor": "supervisor",
    "simulated": "executor",
}


def roles(installation: Installation) -> dict[psutil.Process, str]:
    supervised = {pid: name for name, pid in installation.pids().items()}
    found = {}
    for process in installation.all_processes():
        with suppress(psutil.NoSuchProcess):
            found[process] = supervised.get(process.pid) or _unsupervised_role(process)
    return found


def _unsupervised_role(process: psutil.Process) -> str:
    if process.name() == "postgres":
        return "postgres"
    return next((_BY_ARGUMENT[word] for word in process.cmdline() if word in _BY_ARGUMENT), JOBS)
