"""The Moorage SDK.

from moorage import Client, JobSpec

with Client() as client:
    job = client.run(JobSpec(["python", "train.py"], gpus=1, time_limit="2h"))
    print(job.state, job.exit_code)
"""

from typing import TYPE_CHECKING

from moorage.access_records import Group, Permission, Token, User
from moorage.async_client import AsyncClient
from moorage.chunks import Chunk, DataSet, declare_chunk, own_chunks
from moorage.client import Client
from moorage.cluster_records import (
    CordonChange,
    ExecutorStatus,
    Holder,
    Migration,
    Move,
    NodeStatus,
    Policy,
    PolicyChange,
    Queue,
    QueueReport,
    QueueStatus,
    Quota,
    Report,
    Reservation,
    RoundReport,
    RuledOut,
    Status,
    Why,
)
from moorage.file_records import Application, Download, FileEntry, FileListing
from moorage.functions.errors import JobFailed, RemoteTraceback
from moorage.history import History, ResourceHistory
from moorage.input_files import InputFile
from moorage.parameter_files import read_parameters
from moorage.profiles import Profile
from moorage.queries import JobFilters
from moorage.queue_settings import QueueSettings
from moorage.records import (
    Attempt,
    Cancellation,
    Change,
    Event,
    Job,
    JobCount,
    JobGroup,
    Load,
    Outcome,
    Progress,
    Request,
    State,
    Submission,
    Used,
    WaitTimeout,
)
from moorage.selection import JobReference
from moorage.specs import Gang, JobSpec
from moorage.usage import Usage
from moorage_core.errors import (
    AlreadyExists,
    Conflict,
    InvalidInput,
    LimitExceeded,
    MoorageError,
    NotFound,
    PermissionDenied,
    Unauthenticated,
    Unavailable,
)

if TYPE_CHECKING:
    from moorage.functions.executor import Executor
else:

    def __getattr__(name: str) -> object:
        """Commands start sooner without cloudpickle."""
        if name != "Executor":
            raise AttributeError(f"module 'moorage' has no attribute {name!r}")
        from moorage.functions.executor import Executor

        return Executor


__all__ = [
    "AlreadyExists",
    "Application",
    "AsyncClient",
    "Attempt",
    "Cancellation",
    "Change",
    "Chunk",
    "Client",
    "Conflict",
    "CordonChange",
    "DataSet",
    "Download",
    "Event",
    "Executor",
    "ExecutorStatus",
    "FileEntry",
    "FileListing",
    "Gang",
    "Group",
    "History",
    "Holder",
    "InputFile",
    "InvalidInput",
    "Job",
    "JobCount",
    "JobFailed",
    "JobFilters",
    "JobGroup",
    "JobReference",
    "JobSpec",
    "LimitExceeded",
    "Load",
    "Migration",
    "MoorageError",
    "Move",
    "NodeStatus",
    "NotFound",
    "Outcome",
    "Permission",
    "PermissionDenied",
    "Policy",
    "PolicyChange",
    "Profile",
    "Progress",
    "Queue",
    "QueueReport",
    "QueueSettings",
    "QueueStatus",
    "Quota",
    "RemoteTraceback",
    "Report",
    "Request",
    "Reservation",
    "ResourceHistory",
    "RoundReport",
    "RuledOut",
    "State",
    "Status",
    "Submission",
    "Token",
    "Unauthenticated",
    "Unavailable",
    "Usage",
    "Used",
    "User",
    "WaitTimeout",
    "Why",
    "declare_chunk",
    "own_chunks",
    "read_parameters",
]
