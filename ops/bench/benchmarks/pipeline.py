"""Pipeline files through `moorage submit`, and then run to their end on a simulated executor."""

import time
from collections.abc import Callable, Iterable, Iterator

from ops.bench.figures import Sample, Target, require
from ops.bench.installations import with_simulated_executors
from ops.bench.options import Options

# The parents of job `number` among `count`. Each shape has one edge fewer than it has jobs.
_SHAPES: dict[str, Callable[[int, int], Iterable[int]]] = {
    "chain": lambda number, count: range(number)[-1:],
    "fan-out": lambda number, count: range(number)[:1],
    "fan-in": lambda number, count: range(number) if number == count - 1 else (),
}


def measure(options: Options) -> Iterator[Sample]:
    small, large = options.size((10_000, 100_000), quick=(2_000, 20_000))
    for shape in _SHAPES:
        for _ in range(options.repeats):
            seconds = {count: _run(shape, count) for count in (small, large)}
            for step, name in enumerate(("submitted", "resolved")):
                per_edge = {count: seconds[count][step] / (count - 1) for count in seconds}
                for count in seconds:
                    yield Sample(f"{shape} of {count:,} {name}, per edge", per_edge[count] * 1e6, "µs")
                growth = per_edge[large] / per_edge[small]
                yield Sample(f"{shape} {name}: cost per edge, large over small", growth, "x", Target("<=", 2))


def _run(shape: str, count: int) -> tuple[float, float]:
    """Seconds to submit it, and from then until all its jobs have ended."""
    # A chain runs one job at a time, so it is ended by the cancelling of its head, down every edge.
    chain = shape == "chain"
    lines = ["defaults: {set: pipeline}", "jobs:"]
    for number in reversed(range(count)):
        parents = ", ".join(f"job{parent}" for parent in _SHAPES[shape](number, count))
        lines += [f"  job{number}:", f"    command: step --number {number}"]
        lines += [f"    after-ok: [{parents}]" if parents else "    hold: true"]
    with with_simulated_executors(1) as (installation, client):
        (file := installation.folder / "pipeline.yaml").write_text("\n".join(lines))
        started = time.perf_counter()
        installation.cli("submit", file)
        submitted = time.perf_counter()
        if chain:
            client.cancel("job0")
        else:
            client.release(job_set="pipeline")
        progress = client.wait(job_set="pipeline")
        ended = time.perf_counter()
    require(
        (progress.cancelled if chain else progress.succeeded) == count, f"The {shape} ended as {progress}."
    )
    return submitted - started, ended - submitted
