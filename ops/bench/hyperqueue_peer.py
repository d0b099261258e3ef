"""Prints HyperQueue's seconds for COUNT tasks on SLOTS slots. A script for a Python that has that package.

Its server listens on every interface, so this refuses to start where there is any but the loopback.
"""

import argparse
import importlib
import socket
import sys
import time
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("slots", type=int)
    parser.add_argument("--output-files", action="store_true")
    arguments = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("HyperQueue must run in a network namespace that holds only lo.")

    # By name, because Moorage's own environment, where types are checked, does not have it.
    hyperqueue, local = importlib.import_module("hyperqueue"), importlib.import_module("hyperqueue.cluster")
    clock = Path.cwd() / "clock"
    outputs = {} if arguments.output_files else {"stdout": None, "stderr": None}
    with local.LocalCluster(str(Path.cwd() / "server"), local.WorkerConfig(cores=arguments.slots)) as cluster:
        client = cluster.client()
        # The worker joins in the background, and that must not be timed.
        first = hyperqueue.Job()
        first.program(["/bin/true"], **outputs)
        client.wait_for_jobs([client.submit(first)])

        started_ns, job = time.time_ns(), hyperqueue.Job()
        tasks = [job.program(["/bin/true", f"--seed={n}"], **outputs) for n in range(arguments.count)]
        # wait_for_jobs returns in steps of a second, so a last task reads the clock instead.
        job.program(["date", "+%s%N"], deps=tasks, stdout=str(clock), stderr=None)
        submitted = client.submit(job)
        # Asking for progress would take CPU from the tasks.
        while not clock.exists() and time.time_ns() - started_ns < 60e9:
            time.sleep(0.1)
        client.wait_for_jobs([submitted])
    print((int(clock.read_text()) - started_ns) / 1e9)


if __name__ == "__main__":
    main()
