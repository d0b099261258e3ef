"""A million tasks through the CLI, start-up included: accepted, shown and cancelled."""

import time
from collections.abc import Iterator

from ops.bench.figures import Sample, Target, require
from ops.bench.installations import without_executor
from ops.bench.options import Options

_TASKS = 1_000_000
_FORMS = {
    "array": ("run", "--detach", "--array", f"0-{_TASKS - 1}", "--", "true"),
    "sweep": ("sweep", "--detach", "--grid", "a=0..999", "--grid", "b=0..999", "--", "echo", "{a}", "{b}"),
}


def measure(options: Options) -> Iterator[Sample]:
    with without_executor() as (installation, client):

        def timed(*arguments: str) -> tuple[str, float]:
            started = time.perf_counter()
            return installation.cli(*arguments).stdout.strip(), time.perf_counter() - started

        for _ in range(options.repeats):
            for form, arguments in _FORMS.items():
                tasks, seconds = timed(*arguments)
                yield Sample(f"{_TASKS:,}-task {form} accepted", seconds, "s", Target("<", 1))
                yield Sample(f"{_TASKS:,}-task {form} shown by `job`", timed("job", tasks)[1], "s")
                answer, seconds = timed("cancel", tasks)
                require(answer == f"{_TASKS:,} cancelled.", f"`moorage cancel` said: {answer}")
                yield Sample(f"{_TASKS:,}-task {form} cancelled", seconds, "s", Target("<", 2))
                client.jobs(limit=1)  # The read model catches up outside the next measurement.
