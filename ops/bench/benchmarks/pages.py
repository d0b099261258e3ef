"""The web pages: what fifty open ones cost scheduling, how soon they show a change, and their time at size.

The fifty belong to 25 users who may watch everything, so no two share a view. The time of pages among
2,000,000 stored jobs is in `queries`.
"""

import statistics
import time
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import cycle

from moorage import Client, JobSpec
from moorage_platform.home import Home
from ops.bench.browsing import PAGE_TARGET, Tab, kept_open, page_milliseconds
from ops.bench.figures import Sample, Target
from ops.bench.installations import with_simulated_executors
from ops.bench.options import Options
from ops.bench.usage import metered
from ops.bench.workload import await_success, distinct_jobs, submit_new
from tests.support.installation import Installation
from tests.support.waiting import wait_until

_USERS = 25
_SECOND_PAGES = ("/", "/nodes", "/queues", "/jobs?group=queue", "/jobs/1")
_CHANGES = 5


def measure(options: Options) -> Iterator[Sample]:
    with with_simulated_executors(2, "--nodes=500", "--racks=25") as (installation, admin):
        admin.submit(JobSpec(["sleep", "inf"]))
        users = [admin.create_user(f"user-{number}", rights="watch").name for number in range(_USERS)]
        tokens = [admin.create_token(user).secret for user in users]
        await_success(admin, *submit_new(admin, distinct_jobs(5_000, "warm-up")))
        for repeat in range(options.repeats):
            yield from _scheduling(installation, admin, tokens, repeat, options.size(60_000, quick=15_000))
        yield from _delays(installation, admin, tokens)
    yield from _at_size(options)


def _fifty(tokens: list[str]) -> list[Tab]:
    return [*(Tab(token, "/jobs") for token in tokens), *map(Tab, tokens, cycle(_SECOND_PAGES))]


def _scheduling(
    installation: Installation, admin: Client, tokens: list[str], repeat: int, count: int
) -> Iterator[Sample]:
    rates = {}
    # In turns, since each run leaves more jobs stored for the next.
    for tabs in ([], _fifty(tokens))[:: -1 if repeat % 2 else 1]:
        specs, which = distinct_jobs(count, f"{repeat}-{len(tabs)}"), f"{len(tabs)} open pages"
        with kept_open(installation, tabs) if tabs else nullcontext():
            time.sleep(2)  # For the pages' first refresh.
            with metered(installation, settle_seconds=0) as usage:
                await_success(admin, *submit_new(admin, specs))
        rates[len(tabs)] = count / usage.seconds
        yield Sample(f"jobs run, with {which}", rates[len(tabs)], "/s")
        for name in ("scheduler", "api"):
            yield Sample(f"CPU per job: {name}, with {which}", 1e6 * usage.cpu_seconds[name] / count, "µs")
        yield Sample(f"CPU per job: all, with {which}", 1e6 * sum(usage.cpu_seconds.values()) / count, "µs")
        admin.count_jobs()
    yield Sample("the rate with pages, of that without", 100 * rates[50] / rates[0], "%", Target(">=", 95))


def _delays(installation: Installation, admin: Client, tokens: list[str]) -> Iterator[Sample]:
    """From before a job is released until a list shows it running."""
    tabs = _fifty(tokens)
    lists, delays = [tab for tab in tabs if tab.path == "/jobs"], list[float]()
    with kept_open(installation, tabs):
        for _ in range(_CHANGES):
            job = admin.submit(JobSpec(["sleep", "inf"], hold=True))
            wait_until(lambda: all("badge held" in tab.html for tab in lists))
            time.sleep(1.5)
            started = time.perf_counter()
            admin.release(job)
            shown: dict[int, float] = {}

            def all_show_it(shown: dict[int, float] = shown, row: str = f'id="job-{job.id}"') -> bool:
                for at, tab in enumerate(lists):
                    if "badge running" in tab.html.partition(row)[2].partition("</tr>")[0]:
                        shown.setdefault(at, tab.changed_at)
                return len(shown) == len(lists)

            wait_until(all_show_it)
            delays += [moment - started for moment in shown.values()]
    yield Sample("a change shows, of 50 open pages: median", statistics.median(delays), "s", Target("<=", 1))
    yield Sample("a change shows, of 50 open pages: slowest", max(delays), "s", Target("<=", 1))


def _at_size(options: Options) -> Iterator[Sample]:
    nodes, queues, tasks, steps = options.size(
        (50_000, 5_000, 1_000_000, 100_000), (5_000, 300, 100_000, 5_000)
    )
    flags = f"--nodes={nodes // 4}", f"--racks={nodes // 4 // 32}"
    with with_simulated_executors(4, *flags) as (installation, admin):
        for number in range(queues):
            admin.create_queue(f"queue-{number}", parent=f"queue-{number % 20}" if number >= 20 else None)
        admin.submit_many(JobSpec(["sleep", "inf"], queue=f"queue-{at}", gpus=4) for at in range(20, queues))
        sweep = admin.submit(JobSpec(["sleep", "inf"], gpus=4, array=range(tasks)))
        root = admin.submit(JobSpec(["true"], hold=True))
        leaves = admin.submit_many(JobSpec(["true"], after_ok=root) for _ in range(steps))
        wait_until(lambda: admin.status().allocated.get("gpu") == 8 * nodes, 120)
        wait_until(lambda: not admin.jobs(states=["leased"], limit=1), 120)
        paths = {
            "the overview": "/",
            "the list": "/jobs",
            f"a sweep of {tasks:,}": f"/jobs?within={sweep.id}",
            "its last task": f"/jobs/{root.first - 1}",
            "the question to cancel it": f"/jobs/change?action=cancel&job={sweep.id}",
            f"the root of a pipeline of {steps:,}": f"/jobs/{root.id}",
            "one of its leaves": f"/jobs/{leaves[-1].id}",
            f"the map of {nodes:,} nodes": "/nodes",
            "a search among them": "/nodes?q=-1-77",
            "a rack": "/nodes?cluster=simulated-0&rack=simulated-0-r7",
            "a node": "/node?name=simulated-0-7",
            f"the tree of {queues:,} queues": "/queues",
            "a queue": "/queue?name=queue-20",
            "the policy": "/policy",
        }
        token = Home(installation.home).token("api")
        page_milliseconds(installation, token, list(paths.values()))
        for _ in range(options.repeats):
            for name, path in paths.items():
                # After a change, no earlier answer of the scheduler's is used again.
                admin.submit(JobSpec(["true"], hold=True))
                yield Sample(name, page_milliseconds(installation, token, [path])[0], "ms", PAGE_TARGET)
