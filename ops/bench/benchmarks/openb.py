"""Every pod of a real trace through the real services onto its simulated nodes, and an audit of the log.

The pods come first at their own times, and then all at once, which fills the cluster. The audit takes each
request and capacity from the trace's files, so that a mistake in reading them cannot hide in the log.
"""

import bisect
import sys
import time
from collections.abc import Iterator

from moorage import Client, JobSpec, Submission
from moorage_core import columns
from moorage_wire import log_pb2 as log
from moorage_wire import model_pb2 as model
from ops.bench.figures import NEVER, Sample, Skipped, require
from ops.bench.installations import with_simulated_executors
from ops.bench.openb_trace import NODE_LIST, POD_LIST, Amounts, Pod, read_capacities, read_pods
from ops.bench.options import Options
from ops.bench.stored_log import stored_commits
from ops.bench.usage import metered
from ops.bench.workload import await_success, submit_new
from tests.support.log_checker import LogChecker, Violation


def measure(options: Options) -> Iterator[Sample]:
    for file in (POD_LIST, NODE_LIST):
        if not (options.traces / file).exists():
            raise Skipped(
                f"there is no {options.traces / file}. Copy it from cluster-trace-gpu-v2023/csv in "
                "GitHub's alibaba/clusterdata, or give --traces."
            )
    pods, capacities = read_pods(options.traces), read_capacities(options.traces)
    # The trace lasts 13 million seconds.
    speed = options.size(1_500_000, quick=5_000_000)
    flags = f"--nodes-file={options.traces / NODE_LIST}", f"--speed={speed}"
    yield Sample("pods", len(pods))
    yield Sample("nodes", len(capacities))
    for case, arrivals in (
        ("as traced", [pod.arrival_seconds / speed for pod in pods]),
        ("at once", [0.0] * len(pods)),
    ):
        with with_simulated_executors(1, *flags) as (installation, client):
            with metered(installation) as usage:
                submissions = _submit_on_time(client, pods, arrivals)
                await_success(client, *submissions)
            shown = sorted(job.name for job in client.jobs(states=["succeeded"]))
            require(shown == sorted(pod.name for pod in pods), "The read model does not show each pod once.")
            commits = stored_commits(installation)
        pod_of = {submission.first: pod for submission, pod in zip(submissions, pods, strict=True)}
        for sample in (
            Sample("first submit to last end", usage.seconds, "s"),
            *_audit(commits, pod_of, capacities),
            *usage.per_job(len(pods)),
        ):
            yield sample._replace(figure=f"{case}: {sample.figure}")


def _submit_on_time(client: Client, pods: list[Pod], arrivals: list[float]) -> list[Submission]:
    """Those that fall due during one request go together in the next."""
    specs, started = [_spec(pod) for pod in pods], time.perf_counter()
    submissions: list[Submission] = []
    while (sent := len(submissions)) < len(specs):
        time.sleep(max(0.0, started + arrivals[sent] - time.perf_counter()))
        due = bisect.bisect_right(arrivals, time.perf_counter() - started)
        submissions += submit_new(client, specs[sent:due])
    return submissions


def _spec(pod: Pod) -> JobSpec:
    requests = pod.requests
    return JobSpec(
        ["sleep", str(pod.run_seconds)],
        name=pod.name,
        key=pod.name,
        cpu=f"{requests['cpu']}m",
        memory=requests["memory"],
        gpus=requests["gpu"] / 1000,
    )


def _audit(commits: list[log.Commit], pod_of: dict[int, Pod], capacities: dict[str, Amounts]) -> list[Sample]:
    checker, most_booked, most_waiting = LogChecker(), 0, 0
    try:
        for commit in commits:
            _restate_from_trace(commit, pod_of, capacities)
            checker.add(commit)
            holding = [job for job in checker.unfinished.values() if job.node]
            most_booked = max(most_booked, sum(pod_of[job.number].requests["gpu"] for job in holding))
            most_waiting = max(most_waiting, len(checker.unfinished) - len(holding))
    except Violation as violation:
        print(f"The log is wrong at {violation}", file=sys.stderr)
        return [Sample("overfills and other faults", 1, target=NEVER)]
    require(len(checker.nodes) == len(capacities), "The log lacks some of the trace's nodes.")
    # The checker refuses a second end, so this leaves too few ends and too many attempts.
    once = sum(job.state == model.SUCCEEDED and job.attempt == 1 for job in checker.jobs.values())
    gpus = sum(capacity["gpu"] for capacity in capacities.values())
    return [
        Sample("commits audited", checker.position),
        Sample("overfills and other faults", 0, target=NEVER),
        Sample("pods that did not end exactly once", len(pod_of) - once, target=NEVER),
        Sample("most of the GPUs booked", 100 * most_booked / gpus, "%"),
        Sample("most pods waiting", most_waiting),
    ]


def _restate_from_trace(commit: log.Commit, pod_of: dict[int, Pod], capacities: dict[str, Amounts]) -> None:
    """Leaves of the log only who went where and when."""
    for event in commit.events:
        for entry in event.executor_changed.nodes:
            entry.node.capacity.clear()
            entry.node.capacity.update(capacities[entry.node.name])
        if event.HasField("submitted"):
            submitted = event.submitted
            rows = range(columns.Submitted.of(submitted).size.size)
            submitted.terms_index = columns.pack(rows, columns.U4)
            del submitted.terms[:]
            for row in rows:
                shape = log.Shape(requests=pod_of[submitted.first_job + row].requests)
                submitted.terms.add(shape=shape, gang_size=1)
