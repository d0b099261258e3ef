"""The Moorage SDK.

from moorage import Client, JobSpec

with Client() as client:
    job = client.run(JobSpec(["python", "train.py"], gpus=1, time_limit="2h"))
    print(job.state, job.exit_code)
"""

from moorage.async_client import AsyncClient
from moorage.client import Client
from moorage.records import (
    Attempt,
    Cancellation,
    Event,
    ExecutorStatus,
    Job,
    JobGroup,
    Outcome,
    Progress,
    Queue,
    QueueStatus,
    Request,
    State,
    Status,
    Submission,
    WaitTimeout,
)
from moorage.selection import JobReference
from moorage.specs import JobSpec
from moorage_core.errors import (
    AlreadyExists,
    Conflict,
    InvalidInput,
    LimitExceeded,
    MoorageError,
    NotFound,
    Unauthenticated,
    Unavailable,
)

__all__ = [
    "AlreadyExists",
    "AsyncClient",
    "Attempt",
    "Cancellation",
    "Client",
    "Conflict",
    "Event",
    "ExecutorStatus",
    "InvalidInput",
    "Job",
    "JobGroup",
    "JobReference",
    "JobSpec",
    "LimitExceeded",
    "MoorageError",
    "NotFound",
    "Outcome",
    "Progress",
    "Queue",
    "QueueStatus",
    "Request",
    "State",
    "Status",
    "Submission",
    "Unauthenticated",
    "Unavailable",
    "WaitTimeout",
]
