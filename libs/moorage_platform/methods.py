"""Who may call each method of each service. What is missing here is refused.

A right is checked at the door. A verb depends on the queue, so the layers under the method check it:
the scheduler for each command (moorage_core.decide.permissions), and Lookup, ReadModel and Events for
what they return. A method that reaches jobs in another way calls `moorage_platform.auth.require`.
"""

from typing import Literal, NamedTuple

from moorage_core.errors import PermissionDenied
from moorage_wire import model_pb2 as model


class Rule(NamedTuple):
    who: Literal["anyone", "user", "executor"]
    # A user needs one of these.
    rights: tuple[int, ...] = ()
    # For the jobs that it names or returns.
    verb: int = 0
    # A call without credentials is that of the user "anonymous", if an admin has created one.
    admits_anonymous: bool = False


ANYONE = Rule("anyone")
# It concerns no queue, or answers only of those that the user sees.
USER = Rule("user")
# The method must call `caller.get().speak_for(NAME)` before it acts as an executor.
EXECUTOR = Rule("executor")

SUBMIT = Rule("user", verb=model.VERB_SUBMIT)
CANCEL = Rule("user", verb=model.VERB_CANCEL)
PREEMPT = Rule("user", verb=model.VERB_PREEMPT)
REPRIORITIZE = Rule("user", verb=model.VERB_REPRIORITIZE)
WATCH = Rule("user", verb=model.VERB_WATCH)
READ = Rule("user", verb=model.VERB_READ)

QUEUES = Rule("user", (model.RIGHT_QUEUES,))
POLICY = Rule("user", (model.RIGHT_POLICY,))
NODES = Rule("user", (model.RIGHT_NODES,))
USERS = Rule("user", (model.RIGHT_USERS,))
_EVERY_JOB = Rule("user", (model.RIGHT_JOBS,))

_ARMADA_QUEUES = {
    **dict.fromkeys(("CreateQueue", "CreateQueues", "UpdateQueue", "UpdateQueues", "DeleteQueue"), QUEUES),
    **dict.fromkeys(("GetQueue", "GetQueues"), USER),
}

HTTP = "http"

SERVICES: dict[str, dict[str, Rule]] = {
    # They tell only that the port is alive and what the published protos say.
    "grpc.health.v1.Health": {"Check": ANYONE, "Watch": ANYONE},
    "grpc.reflection.v1.ServerReflection": {"ServerReflectionInfo": ANYONE},
    "grpc.reflection.v1alpha.ServerReflection": {"ServerReflectionInfo": ANYONE},
    # By path. The metrics name every queue.
    HTTP: {
        **dict.fromkeys(("/health", "/livez", "/readyz"), ANYONE),
        "/metrics": Rule("user", (model.RIGHT_WATCH, model.RIGHT_JOBS)),
    },
    "moorage.v1.Moorage": {
        "Submit": SUBMIT,
        "Cancel": CANCEL,
        "ChangeJobs": REPRIORITIZE,
        "Wait": WATCH,
        "ListJobs": WATCH,
        "CountJobs": WATCH,
        "FindJobs": WATCH,
        "GetPipeline": WATCH,
        "GetHistory": WATCH,
        "WatchEvents": WATCH,
        "ExplainJob": WATCH,
        "GetUsage": WATCH,
        "ReadOutput": READ,
        "ListFiles": READ,
        "ReadFile": READ,
        "PutUploadPart": USER,
        "KeepUpload": USER,
        "SaveApplication": USER,
        "SwitchApplication": USER,
        "ListApplications": USER,
        "RegisterData": USER,
        "RemoveData": USER,
        "ListData": USER,
        "ListChunks": USER,
        "GetStatus": USER,
        "GetReport": USER,
        "ListNodes": USER,
        "CreateQueue": QUEUES,
        "UpdateQueue": QUEUES,
        "DeleteQueue": QUEUES,
        "Grant": QUEUES,
        "CreateUser": USERS,
        "UpdateUser": USERS,
        "DeleteUser": USERS,
        "ListUsers": USERS,
        "CreateGroup": USERS,
        "UpdateGroup": USERS,
        "DeleteGroup": USERS,
        "ListGroups": USERS,
        # One's own. Other users' need the right "users", and executors' the right "nodes".
        "CreateToken": USER,
        "RevokeToken": USER,
        "ListTokens": USER,
        "GetCaller": USER,
        # A policy may name any queue.
        **dict.fromkeys(
            ("GetPolicy", "ListPolicies"),
            Rule("user", (model.RIGHT_POLICY, model.RIGHT_QUEUES, model.RIGHT_WATCH)),
        ),
        "ApplyPolicy": POLICY,
        "CordonNodes": NODES,
        "ReleaseNodes": NODES,
        "ForgetExecutor": NODES,
        "Profile": Rule("user", (model.RIGHT_PROFILE,)),
        "Pause": NODES,
    },
    # The pages call the methods above, each under its rule.
    "moorage.v1.Web": {"CreateSignInLink": USER},
    "api.Submit": {
        "SubmitJobs": SUBMIT,
        "CancelJobs": CANCEL,
        "CancelJobSet": CANCEL,
        "PreemptJobs": PREEMPT,
        "ReprioritizeJobs": REPRIORITIZE,
        "Health": USER,
        **_ARMADA_QUEUES,
    },
    "api.QueueService": {
        "CordonQueue": QUEUES,
        "UncordonQueue": QUEUES,
        "PreemptOnQueue": PREEMPT,
        "CancelOnQueue": CANCEL,
        **_ARMADA_QUEUES,
    },
    "api.RetryPolicyService": {
        **dict.fromkeys(("CreateRetryPolicy", "UpdateRetryPolicy", "DeleteRetryPolicy"), QUEUES),
        **dict.fromkeys(("GetRetryPolicy", "GetRetryPolicies"), USER),
    },
    "api.Event": {"GetJobSetEvents": WATCH, "Watch": WATCH, "Health": USER},
    "api.Jobs": {
        "GetJobStatus": WATCH,
        "GetJobStatusUsingExternalJobUri": WATCH,
        "GetJobDetails": WATCH,
        "GetJobErrors": WATCH,
        "GetJobRunDetails": WATCH,
        "GetActiveQueues": USER,
    },
    "api.Executor": {
        **dict.fromkeys(("UpsertExecutorSettings", "DeleteExecutorSettings", "DeleteExecutor"), NODES),
        **dict.fromkeys(("PreemptOnExecutor", "CancelOnExecutor"), _EVERY_JOB),
    },
    "api.Node": {"PreemptOnNode": _EVERY_JOB, "CancelOnNode": _EVERY_JOB},
    "schedulerobjects.SchedulerReporting": {
        "GetSchedulingReport": USER,
        "GetQueueReport": USER,
        "GetJobReport": WATCH,
    },
    # armada-client's JobLogClient cannot send credentials.
    "binoculars.Binoculars": {"Logs": READ._replace(admits_anonymous=True), "Cordon": NODES},
    "moorage.v1.Executors": {
        "Connect": EXECUTOR,
        "ReadUpload": EXECUTOR,
        "Guests": EXECUTOR,
        "ReportLoad": EXECUTOR,
    },
    "executorapi.ExecutorApi": {
        "LeaseJobRuns": EXECUTOR,
        "ReportEvents": EXECUTOR,
    },
}


def rule_for(service: str, method: str) -> Rule:
    if (rule := SERVICES.get(service, {}).get(method)) is None:
        raise PermissionDenied(
            f"Nobody may call {method} of {service}, since no rule says who may. Add {method!r} under "
            f"{service!r} to SERVICES, in moorage_platform/methods.py."
        )
    return rule
