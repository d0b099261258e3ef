"""Real /bin/true processes on 8 slots, from building the jobs to the last end, beside xargs and HyperQueue.

Moorage syncs its log and gives each job output files. HyperQueue keeps no journal here. The contenders take
turns within each repeat, so that each ratio compares like load with like.
"""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from ops.bench.figures import Sample, Skipped, Target, require
from ops.bench.installations import with_host_executor
from ops.bench.options import Options
from ops.bench.usage import metered
from ops.bench.workload import PATIENCE_SECONDS, await_success, distinct_jobs, submit_new

_SLOTS = 8
_PEER_SCRIPT = Path(__file__).parents[1] / "hyperqueue_peer.py"
_HYPERQUEUE_MODES = {"no output files": [], "with output files": ["--output-files"]}
# HyperQueue listens on every interface. The user namespace lets anyone make the network one.
_ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def measure(options: Options) -> Iterator[Sample]:
    count = options.size(5_000, quick=500)
    with with_host_executor(f"--cpu={_SLOTS}") as (installation, client):
        await_success(client, *submit_new(client, distinct_jobs(1, "first")))
        for repeat in range(options.repeats):
            with metered(installation) as usage:
                await_success(client, *submit_new(client, distinct_jobs(count, f"repeat-{repeat}")))
            yield Sample(f"Moorage, {count:,} jobs", count / usage.seconds, "/s")
            yield Sample(f"xargs -P{_SLOTS} -n1", count / _xargs_seconds(count), "/s")
            if options.hyperqueue:
                for mode, flags in _HYPERQUEUE_MODES.items():
                    seconds = _hyperqueue_seconds(options.hyperqueue, count, flags)
                    yield Sample(f"HyperQueue, {mode}", count / seconds, "/s")
                    yield Sample(
                        f"Moorage to HyperQueue, {mode}", seconds / usage.seconds, "times", Target(">", 1)
                    )
            yield from usage.per_job(count)
    if not options.hyperqueue:
        raise Skipped("the comparison with HyperQueue, which is the target. Give --hyperqueue.")


def _xargs_seconds(count: int) -> float:
    arguments = "\n".join(str(spec.command[1]) for spec in distinct_jobs(count))
    started = time.perf_counter()
    subprocess.run(["xargs", f"-P{_SLOTS}", "-n1", "/bin/true"], input=arguments, text=True, check=True)
    return time.perf_counter() - started


def _hyperqueue_seconds(python: Path, count: int, flags: list[str]) -> float:
    with tempfile.TemporaryDirectory(prefix="moorage-bench-") as folder:
        done = subprocess.run(
            [*_ISOLATED, python.absolute(), "-I", _PEER_SCRIPT, str(count), str(_SLOTS), *flags],
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
    require(not done.returncode, f"HyperQueue did not run: {done.stderr[-1000:]}")
    return float(done.stdout.split()[-1])
