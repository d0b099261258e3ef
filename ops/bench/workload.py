"""Jobs that share no work between them, and waiting for their success."""

from moorage import Client, JobSpec, Submission
from ops.bench.figures import require

# Only keeps a broken installation from hanging the run.
PATIENCE_SECONDS = 300


def distinct_jobs(count: int, prefix: str = "job") -> list[JobSpec]:
    """Each has its own name, key and argument, so none is an array in disguise."""
    return [
        JobSpec(["/bin/true", f"--seed={number}"], name=f"{prefix}-{number}", key=f"{prefix}-key-{number}")
        for number in range(count)
    ]


def submit_new(client: Client, specs: list[JobSpec]) -> list[Submission]:
    submissions = client.submit_many(specs)
    require(not any(one.duplicate for one in submissions), "A new job was taken for a duplicate.")
    return submissions


def await_success(client: Client, *submissions: Submission) -> None:
    progress = client.wait(*submissions, timeout=PATIENCE_SECONDS)
    require(
        progress.succeeded == len(submissions),
        f"{progress.succeeded} of {len(submissions)} jobs succeeded. One that did not: {progress.culprit}",
    )
