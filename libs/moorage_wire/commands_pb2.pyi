from moorage_wire import access_pb2 as _access_pb2
from moorage_wire import api_pb2 as _api_pb2
from moorage_wire import data_pb2 as _data_pb2
from moorage_wire import executor_pb2 as _executor_pb2
from moorage_wire import health_pb2 as _health_pb2
from moorage_wire import load_pb2 as _load_pb2
from moorage_wire import log_pb2 as _log_pb2
from moorage_wire import model_pb2 as _model_pb2
from moorage_wire import web_pb2 as _web_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Command(_message.Message):
    __slots__ = ("id", "actor", "traceparent", "submit", "change_jobs", "save_application", "switch_application", "get_applications", "register_data", "remove_data", "list_data", "list_chunks", "cancel", "preempt", "create_retry_policy", "update_retry_policy", "delete_retry_policy", "get_retry_policies", "create_queue", "update_queue", "delete_queue", "register", "report", "change_nodes", "inspect", "explain", "get_status", "list_nodes", "get_policy", "apply_policy", "cordon", "forget_executor", "pause", "explain_job", "get_report", "name_nodes", "map_fleet", "get_job_loads", "find_idle_gpus", "create_user", "update_user", "delete_user", "create_group", "update_group", "delete_group", "token", "grant", "claim_token", "release_nodes", "lose_executor", "tidy", "expire", "policy_file", "waits", "resume_from", "reason", "standing", "brief")
    ID_FIELD_NUMBER: _ClassVar[int]
    ACTOR_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    SUBMIT_FIELD_NUMBER: _ClassVar[int]
    CHANGE_JOBS_FIELD_NUMBER: _ClassVar[int]
    SAVE_APPLICATION_FIELD_NUMBER: _ClassVar[int]
    SWITCH_APPLICATION_FIELD_NUMBER: _ClassVar[int]
    GET_APPLICATIONS_FIELD_NUMBER: _ClassVar[int]
    REGISTER_DATA_FIELD_NUMBER: _ClassVar[int]
    REMOVE_DATA_FIELD_NUMBER: _ClassVar[int]
    LIST_DATA_FIELD_NUMBER: _ClassVar[int]
    LIST_CHUNKS_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    PREEMPT_FIELD_NUMBER: _ClassVar[int]
    CREATE_RETRY_POLICY_FIELD_NUMBER: _ClassVar[int]
    UPDATE_RETRY_POLICY_FIELD_NUMBER: _ClassVar[int]
    DELETE_RETRY_POLICY_FIELD_NUMBER: _ClassVar[int]
    GET_RETRY_POLICIES_FIELD_NUMBER: _ClassVar[int]
    CREATE_QUEUE_FIELD_NUMBER: _ClassVar[int]
    UPDATE_QUEUE_FIELD_NUMBER: _ClassVar[int]
    DELETE_QUEUE_FIELD_NUMBER: _ClassVar[int]
    REGISTER_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    CHANGE_NODES_FIELD_NUMBER: _ClassVar[int]
    INSPECT_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    GET_STATUS_FIELD_NUMBER: _ClassVar[int]
    LIST_NODES_FIELD_NUMBER: _ClassVar[int]
    GET_POLICY_FIELD_NUMBER: _ClassVar[int]
    APPLY_POLICY_FIELD_NUMBER: _ClassVar[int]
    CORDON_FIELD_NUMBER: _ClassVar[int]
    FORGET_EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    PAUSE_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_JOB_FIELD_NUMBER: _ClassVar[int]
    GET_REPORT_FIELD_NUMBER: _ClassVar[int]
    NAME_NODES_FIELD_NUMBER: _ClassVar[int]
    MAP_FLEET_FIELD_NUMBER: _ClassVar[int]
    GET_JOB_LOADS_FIELD_NUMBER: _ClassVar[int]
    FIND_IDLE_GPUS_FIELD_NUMBER: _ClassVar[int]
    CREATE_USER_FIELD_NUMBER: _ClassVar[int]
    UPDATE_USER_FIELD_NUMBER: _ClassVar[int]
    DELETE_USER_FIELD_NUMBER: _ClassVar[int]
    CREATE_GROUP_FIELD_NUMBER: _ClassVar[int]
    UPDATE_GROUP_FIELD_NUMBER: _ClassVar[int]
    DELETE_GROUP_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    GRANT_FIELD_NUMBER: _ClassVar[int]
    CLAIM_TOKEN_FIELD_NUMBER: _ClassVar[int]
    RELEASE_NODES_FIELD_NUMBER: _ClassVar[int]
    LOSE_EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    TIDY_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_FIELD_NUMBER: _ClassVar[int]
    POLICY_FILE_FIELD_NUMBER: _ClassVar[int]
    WAITS_FIELD_NUMBER: _ClassVar[int]
    RESUME_FROM_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    STANDING_FIELD_NUMBER: _ClassVar[int]
    BRIEF_FIELD_NUMBER: _ClassVar[int]
    id: bytes
    actor: str
    traceparent: str
    submit: _log_pb2.Submitted
    change_jobs: _api_pb2.ChangeJobsRequest
    save_application: _model_pb2.Application
    switch_application: _model_pb2.Application
    get_applications: _model_pb2.Application
    register_data: _data_pb2.RegisterDataRequest
    remove_data: _data_pb2.RemoveDataRequest
    list_data: _data_pb2.ListDataRequest
    list_chunks: _data_pb2.ListChunksRequest
    cancel: _model_pb2.Selection
    preempt: _model_pb2.Selection
    create_retry_policy: _model_pb2.RetryPolicy
    update_retry_policy: _model_pb2.RetryPolicy
    delete_retry_policy: str
    get_retry_policies: str
    create_queue: _model_pb2.Queue
    update_queue: _model_pb2.Queue
    delete_queue: _model_pb2.Queue
    register: _executor_pb2.Hello
    report: Report
    change_nodes: ChangeNodes
    inspect: Inspect
    explain: Explain
    get_status: _api_pb2.GetStatusRequest
    list_nodes: _api_pb2.ListNodesRequest
    get_policy: _api_pb2.GetPolicyRequest
    apply_policy: _api_pb2.ApplyPolicyRequest
    cordon: _api_pb2.CordonRequest
    forget_executor: _api_pb2.ForgetExecutorRequest
    pause: _api_pb2.PauseRequest
    explain_job: _api_pb2.ExplainJobRequest
    get_report: _api_pb2.GetReportRequest
    name_nodes: NameNodes
    map_fleet: _web_pb2.MapFleet
    get_job_loads: Explain
    find_idle_gpus: FindIdleGpus
    create_user: _access_pb2.AccountChange
    update_user: _access_pb2.AccountChange
    delete_user: str
    create_group: _access_pb2.AccountChange
    update_group: _access_pb2.AccountChange
    delete_group: str
    token: TokenOrder
    grant: _access_pb2.GrantRequest
    claim_token: _access_pb2.Token
    release_nodes: _health_pb2.ReleaseNodesRequest
    lose_executor: LoseExecutor
    tidy: Tidy
    expire: Expire
    policy_file: _api_pb2.ApplyPolicyRequest
    waits: _containers.RepeatedCompositeFieldContainer[Waits]
    resume_from: int
    reason: str
    standing: Standing
    brief: bool
    def __init__(self, id: _Optional[bytes] = ..., actor: _Optional[str] = ..., traceparent: _Optional[str] = ..., submit: _Optional[_Union[_log_pb2.Submitted, _Mapping]] = ..., change_jobs: _Optional[_Union[_api_pb2.ChangeJobsRequest, _Mapping]] = ..., save_application: _Optional[_Union[_model_pb2.Application, _Mapping]] = ..., switch_application: _Optional[_Union[_model_pb2.Application, _Mapping]] = ..., get_applications: _Optional[_Union[_model_pb2.Application, _Mapping]] = ..., register_data: _Optional[_Union[_data_pb2.RegisterDataRequest, _Mapping]] = ..., remove_data: _Optional[_Union[_data_pb2.RemoveDataRequest, _Mapping]] = ..., list_data: _Optional[_Union[_data_pb2.ListDataRequest, _Mapping]] = ..., list_chunks: _Optional[_Union[_data_pb2.ListChunksRequest, _Mapping]] = ..., cancel: _Optional[_Union[_model_pb2.Selection, _Mapping]] = ..., preempt: _Optional[_Union[_model_pb2.Selection, _Mapping]] = ..., create_retry_policy: _Optional[_Union[_model_pb2.RetryPolicy, _Mapping]] = ..., update_retry_policy: _Optional[_Union[_model_pb2.RetryPolicy, _Mapping]] = ..., delete_retry_policy: _Optional[str] = ..., get_retry_policies: _Optional[str] = ..., create_queue: _Optional[_Union[_model_pb2.Queue, _Mapping]] = ..., update_queue: _Optional[_Union[_model_pb2.Queue, _Mapping]] = ..., delete_queue: _Optional[_Union[_model_pb2.Queue, _Mapping]] = ..., register: _Optional[_Union[_executor_pb2.Hello, _Mapping]] = ..., report: _Optional[_Union[Report, _Mapping]] = ..., change_nodes: _Optional[_Union[ChangeNodes, _Mapping]] = ..., inspect: _Optional[_Union[Inspect, _Mapping]] = ..., explain: _Optional[_Union[Explain, _Mapping]] = ..., get_status: _Optional[_Union[_api_pb2.GetStatusRequest, _Mapping]] = ..., list_nodes: _Optional[_Union[_api_pb2.ListNodesRequest, _Mapping]] = ..., get_policy: _Optional[_Union[_api_pb2.GetPolicyRequest, _Mapping]] = ..., apply_policy: _Optional[_Union[_api_pb2.ApplyPolicyRequest, _Mapping]] = ..., cordon: _Optional[_Union[_api_pb2.CordonRequest, _Mapping]] = ..., forget_executor: _Optional[_Union[_api_pb2.ForgetExecutorRequest, _Mapping]] = ..., pause: _Optional[_Union[_api_pb2.PauseRequest, _Mapping]] = ..., explain_job: _Optional[_Union[_api_pb2.ExplainJobRequest, _Mapping]] = ..., get_report: _Optional[_Union[_api_pb2.GetReportRequest, _Mapping]] = ..., name_nodes: _Optional[_Union[NameNodes, _Mapping]] = ..., map_fleet: _Optional[_Union[_web_pb2.MapFleet, _Mapping]] = ..., get_job_loads: _Optional[_Union[Explain, _Mapping]] = ..., find_idle_gpus: _Optional[_Union[FindIdleGpus, _Mapping]] = ..., create_user: _Optional[_Union[_access_pb2.AccountChange, _Mapping]] = ..., update_user: _Optional[_Union[_access_pb2.AccountChange, _Mapping]] = ..., delete_user: _Optional[str] = ..., create_group: _Optional[_Union[_access_pb2.AccountChange, _Mapping]] = ..., update_group: _Optional[_Union[_access_pb2.AccountChange, _Mapping]] = ..., delete_group: _Optional[str] = ..., token: _Optional[_Union[TokenOrder, _Mapping]] = ..., grant: _Optional[_Union[_access_pb2.GrantRequest, _Mapping]] = ..., claim_token: _Optional[_Union[_access_pb2.Token, _Mapping]] = ..., release_nodes: _Optional[_Union[_health_pb2.ReleaseNodesRequest, _Mapping]] = ..., lose_executor: _Optional[_Union[LoseExecutor, _Mapping]] = ..., tidy: _Optional[_Union[Tidy, _Mapping]] = ..., expire: _Optional[_Union[Expire, _Mapping]] = ..., policy_file: _Optional[_Union[_api_pb2.ApplyPolicyRequest, _Mapping]] = ..., waits: _Optional[_Iterable[_Union[Waits, _Mapping]]] = ..., resume_from: _Optional[int] = ..., reason: _Optional[str] = ..., standing: _Optional[_Union[Standing, _Mapping]] = ..., brief: _Optional[bool] = ...) -> None: ...

class Standing(_message.Message):
    __slots__ = ("groups", "rights", "expires_us")
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    RIGHTS_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_US_FIELD_NUMBER: _ClassVar[int]
    groups: _containers.RepeatedScalarFieldContainer[str]
    rights: _containers.RepeatedScalarFieldContainer[_model_pb2.Right]
    expires_us: int
    def __init__(self, groups: _Optional[_Iterable[str]] = ..., rights: _Optional[_Iterable[_Union[_model_pb2.Right, str]]] = ..., expires_us: _Optional[int] = ...) -> None: ...

class TokenOrder(_message.Message):
    __slots__ = ("create", "revoke")
    CREATE_FIELD_NUMBER: _ClassVar[int]
    REVOKE_FIELD_NUMBER: _ClassVar[int]
    create: _access_pb2.CreateTokenRequest
    revoke: str
    def __init__(self, create: _Optional[_Union[_access_pb2.CreateTokenRequest, _Mapping]] = ..., revoke: _Optional[str] = ...) -> None: ...

class Waits(_message.Message):
    __slots__ = ("entry", "held", "after", "data")
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    entry: int
    held: bool
    after: _containers.RepeatedCompositeFieldContainer[_model_pb2.Dependency]
    data: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, entry: _Optional[int] = ..., held: _Optional[bool] = ..., after: _Optional[_Iterable[_Union[_model_pb2.Dependency, _Mapping]]] = ..., data: _Optional[_Iterable[str]] = ...) -> None: ...

class Applications(_message.Message):
    __slots__ = ("applications",)
    APPLICATIONS_FIELD_NUMBER: _ClassVar[int]
    applications: _containers.RepeatedCompositeFieldContainer[_model_pb2.Application]
    def __init__(self, applications: _Optional[_Iterable[_Union[_model_pb2.Application, _Mapping]]] = ...) -> None: ...

class RetryPolicies(_message.Message):
    __slots__ = ("policies",)
    POLICIES_FIELD_NUMBER: _ClassVar[int]
    policies: _containers.RepeatedCompositeFieldContainer[_model_pb2.RetryPolicy]
    def __init__(self, policies: _Optional[_Iterable[_Union[_model_pb2.RetryPolicy, _Mapping]]] = ...) -> None: ...

class ChangeStep(_message.Message):
    __slots__ = ("counts", "more_from")
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    MORE_FROM_FIELD_NUMBER: _ClassVar[int]
    counts: _api_pb2.ChangeJobsResponse
    more_from: int
    def __init__(self, counts: _Optional[_Union[_api_pb2.ChangeJobsResponse, _Mapping]] = ..., more_from: _Optional[int] = ...) -> None: ...

class Report(_message.Message):
    __slots__ = ("executor", "session", "reports", "cleared")
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    CLEARED_FIELD_NUMBER: _ClassVar[int]
    executor: str
    session: int
    reports: _executor_pb2.Reports
    cleared: bool
    def __init__(self, executor: _Optional[str] = ..., session: _Optional[int] = ..., reports: _Optional[_Union[_executor_pb2.Reports, _Mapping]] = ..., cleared: _Optional[bool] = ...) -> None: ...

class ChangeNodes(_message.Message):
    __slots__ = ("executor", "session", "changes")
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    executor: str
    session: int
    changes: _executor_pb2.NodeChanges
    def __init__(self, executor: _Optional[str] = ..., session: _Optional[int] = ..., changes: _Optional[_Union[_executor_pb2.NodeChanges, _Mapping]] = ...) -> None: ...

class Inspect(_message.Message):
    __slots__ = ("selection", "allow_empty", "verb", "everything", "with_gangs")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    ALLOW_EMPTY_FIELD_NUMBER: _ClassVar[int]
    VERB_FIELD_NUMBER: _ClassVar[int]
    EVERYTHING_FIELD_NUMBER: _ClassVar[int]
    WITH_GANGS_FIELD_NUMBER: _ClassVar[int]
    selection: _model_pb2.Selection
    allow_empty: bool
    verb: _model_pb2.Verb
    everything: bool
    with_gangs: bool
    def __init__(self, selection: _Optional[_Union[_model_pb2.Selection, _Mapping]] = ..., allow_empty: _Optional[bool] = ..., verb: _Optional[_Union[_model_pb2.Verb, str]] = ..., everything: _Optional[bool] = ..., with_gangs: _Optional[bool] = ...) -> None: ...

class Explain(_message.Message):
    __slots__ = ("jobs",)
    JOBS_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, jobs: _Optional[_Iterable[int]] = ...) -> None: ...

class FindIdleGpus(_message.Message):
    __slots__ = ("least_us",)
    LEAST_US_FIELD_NUMBER: _ClassVar[int]
    least_us: int
    def __init__(self, least_us: _Optional[int] = ...) -> None: ...

class NameNodes(_message.Message):
    __slots__ = ("first",)
    FIRST_FIELD_NUMBER: _ClassVar[int]
    first: int
    def __init__(self, first: _Optional[int] = ...) -> None: ...

class LoseExecutor(_message.Message):
    __slots__ = ("executor", "session")
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    executor: str
    session: int
    def __init__(self, executor: _Optional[str] = ..., session: _Optional[int] = ...) -> None: ...

class Expire(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Tidy(_message.Message):
    __slots__ = ("spec_floor", "finished_us")
    SPEC_FLOOR_FIELD_NUMBER: _ClassVar[int]
    FINISHED_US_FIELD_NUMBER: _ClassVar[int]
    spec_floor: int
    finished_us: int
    def __init__(self, spec_floor: _Optional[int] = ..., finished_us: _Optional[int] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("position", "refusal", "admitted", "cancel", "queue", "registered", "inspection", "explanation", "status", "node_names", "fleet_map", "queue_table", "policy", "policy_applied", "nodes", "cordoned", "paused", "executor", "why", "report", "changed", "applications", "job_loads", "jobs", "released", "retry_policies", "data_set", "data_sets", "chunks", "user", "group", "token")
    POSITION_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    ADMITTED_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    REGISTERED_FIELD_NUMBER: _ClassVar[int]
    INSPECTION_FIELD_NUMBER: _ClassVar[int]
    EXPLANATION_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    NODE_NAMES_FIELD_NUMBER: _ClassVar[int]
    FLEET_MAP_FIELD_NUMBER: _ClassVar[int]
    QUEUE_TABLE_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    POLICY_APPLIED_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    CORDONED_FIELD_NUMBER: _ClassVar[int]
    PAUSED_FIELD_NUMBER: _ClassVar[int]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    WHY_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    CHANGED_FIELD_NUMBER: _ClassVar[int]
    APPLICATIONS_FIELD_NUMBER: _ClassVar[int]
    JOB_LOADS_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    RELEASED_FIELD_NUMBER: _ClassVar[int]
    RETRY_POLICIES_FIELD_NUMBER: _ClassVar[int]
    DATA_SET_FIELD_NUMBER: _ClassVar[int]
    DATA_SETS_FIELD_NUMBER: _ClassVar[int]
    CHUNKS_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    position: int
    refusal: Refusal
    admitted: Admitted
    cancel: CancelStep
    queue: _model_pb2.Queue
    registered: Registered
    inspection: Inspection
    explanation: Explanation
    status: _api_pb2.Status
    node_names: NodeNames
    fleet_map: _web_pb2.FleetMap
    queue_table: _web_pb2.QueueTable
    policy: _api_pb2.Policy
    policy_applied: _api_pb2.ApplyPolicyResponse
    nodes: _api_pb2.ListNodesResponse
    cordoned: _api_pb2.CordonResponse
    paused: _api_pb2.PauseResponse
    executor: _api_pb2.ExecutorStatus
    why: _api_pb2.Why
    report: _api_pb2.SchedulingReport
    changed: ChangeStep
    applications: Applications
    job_loads: _load_pb2.JobLoads
    jobs: Ranges
    released: _health_pb2.ReleaseNodesResponse
    retry_policies: RetryPolicies
    data_set: _data_pb2.DataSet
    data_sets: _data_pb2.ListDataResponse
    chunks: _data_pb2.ListChunksResponse
    user: _access_pb2.User
    group: _access_pb2.Group
    token: _access_pb2.Token
    def __init__(self, position: _Optional[int] = ..., refusal: _Optional[_Union[Refusal, _Mapping]] = ..., admitted: _Optional[_Union[Admitted, _Mapping]] = ..., cancel: _Optional[_Union[CancelStep, _Mapping]] = ..., queue: _Optional[_Union[_model_pb2.Queue, _Mapping]] = ..., registered: _Optional[_Union[Registered, _Mapping]] = ..., inspection: _Optional[_Union[Inspection, _Mapping]] = ..., explanation: _Optional[_Union[Explanation, _Mapping]] = ..., status: _Optional[_Union[_api_pb2.Status, _Mapping]] = ..., node_names: _Optional[_Union[NodeNames, _Mapping]] = ..., fleet_map: _Optional[_Union[_web_pb2.FleetMap, _Mapping]] = ..., queue_table: _Optional[_Union[_web_pb2.QueueTable, _Mapping]] = ..., policy: _Optional[_Union[_api_pb2.Policy, _Mapping]] = ..., policy_applied: _Optional[_Union[_api_pb2.ApplyPolicyResponse, _Mapping]] = ..., nodes: _Optional[_Union[_api_pb2.ListNodesResponse, _Mapping]] = ..., cordoned: _Optional[_Union[_api_pb2.CordonResponse, _Mapping]] = ..., paused: _Optional[_Union[_api_pb2.PauseResponse, _Mapping]] = ..., executor: _Optional[_Union[_api_pb2.ExecutorStatus, _Mapping]] = ..., why: _Optional[_Union[_api_pb2.Why, _Mapping]] = ..., report: _Optional[_Union[_api_pb2.SchedulingReport, _Mapping]] = ..., changed: _Optional[_Union[ChangeStep, _Mapping]] = ..., applications: _Optional[_Union[Applications, _Mapping]] = ..., job_loads: _Optional[_Union[_load_pb2.JobLoads, _Mapping]] = ..., jobs: _Optional[_Union[Ranges, _Mapping]] = ..., released: _Optional[_Union[_health_pb2.ReleaseNodesResponse, _Mapping]] = ..., retry_policies: _Optional[_Union[RetryPolicies, _Mapping]] = ..., data_set: _Optional[_Union[_data_pb2.DataSet, _Mapping]] = ..., data_sets: _Optional[_Union[_data_pb2.ListDataResponse, _Mapping]] = ..., chunks: _Optional[_Union[_data_pb2.ListChunksResponse, _Mapping]] = ..., user: _Optional[_Union[_access_pb2.User, _Mapping]] = ..., group: _Optional[_Union[_access_pb2.Group, _Mapping]] = ..., token: _Optional[_Union[_access_pb2.Token, _Mapping]] = ...) -> None: ...

class Refusal(_message.Message):
    __slots__ = ("code", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: str
    message: str
    def __init__(self, code: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class Admitted(_message.Message):
    __slots__ = ("first_job", "duplicate_entry", "duplicate_first", "duplicate_count", "member_entry", "member_job")
    FIRST_JOB_FIELD_NUMBER: _ClassVar[int]
    DUPLICATE_ENTRY_FIELD_NUMBER: _ClassVar[int]
    DUPLICATE_FIRST_FIELD_NUMBER: _ClassVar[int]
    DUPLICATE_COUNT_FIELD_NUMBER: _ClassVar[int]
    MEMBER_ENTRY_FIELD_NUMBER: _ClassVar[int]
    MEMBER_JOB_FIELD_NUMBER: _ClassVar[int]
    first_job: int
    duplicate_entry: _containers.RepeatedScalarFieldContainer[int]
    duplicate_first: _containers.RepeatedScalarFieldContainer[int]
    duplicate_count: _containers.RepeatedScalarFieldContainer[int]
    member_entry: _containers.RepeatedScalarFieldContainer[int]
    member_job: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, first_job: _Optional[int] = ..., duplicate_entry: _Optional[_Iterable[int]] = ..., duplicate_first: _Optional[_Iterable[int]] = ..., duplicate_count: _Optional[_Iterable[int]] = ..., member_entry: _Optional[_Iterable[int]] = ..., member_job: _Optional[_Iterable[int]] = ...) -> None: ...

class CancelStep(_message.Message):
    __slots__ = ("counts", "more_from")
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    MORE_FROM_FIELD_NUMBER: _ClassVar[int]
    counts: _api_pb2.CancelResponse
    more_from: int
    def __init__(self, counts: _Optional[_Union[_api_pb2.CancelResponse, _Mapping]] = ..., more_from: _Optional[int] = ...) -> None: ...

class Registered(_message.Message):
    __slots__ = ("session", "stale")
    SESSION_FIELD_NUMBER: _ClassVar[int]
    STALE_FIELD_NUMBER: _ClassVar[int]
    session: int
    stale: _executor_pb2.Stops
    def __init__(self, session: _Optional[int] = ..., stale: _Optional[_Union[_executor_pb2.Stops, _Mapping]] = ...) -> None: ...

class Ranges(_message.Message):
    __slots__ = ("first", "count")
    FIRST_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    first: bytes
    count: bytes
    def __init__(self, first: _Optional[bytes] = ..., count: _Optional[bytes] = ...) -> None: ...

class Inspection(_message.Message):
    __slots__ = ("jobs", "unfinished", "progress", "forgotten", "unknown_names", "first_position", "first")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    UNFINISHED_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    FORGOTTEN_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_NAMES_FIELD_NUMBER: _ClassVar[int]
    FIRST_POSITION_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    jobs: Ranges
    unfinished: Ranges
    progress: _api_pb2.Progress
    forgotten: Ranges
    unknown_names: _containers.RepeatedScalarFieldContainer[str]
    first_position: int
    first: Whereabouts
    def __init__(self, jobs: _Optional[_Union[Ranges, _Mapping]] = ..., unfinished: _Optional[_Union[Ranges, _Mapping]] = ..., progress: _Optional[_Union[_api_pb2.Progress, _Mapping]] = ..., forgotten: _Optional[_Union[Ranges, _Mapping]] = ..., unknown_names: _Optional[_Iterable[str]] = ..., first_position: _Optional[int] = ..., first: _Optional[_Union[Whereabouts, _Mapping]] = ...) -> None: ...

class Whereabouts(_message.Message):
    __slots__ = ("job", "state", "attempt", "executor", "group_first", "group_size", "in_gang")
    JOB_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIRST_FIELD_NUMBER: _ClassVar[int]
    GROUP_SIZE_FIELD_NUMBER: _ClassVar[int]
    IN_GANG_FIELD_NUMBER: _ClassVar[int]
    job: int
    state: _model_pb2.JobState
    attempt: int
    executor: str
    group_first: int
    group_size: int
    in_gang: bool
    def __init__(self, job: _Optional[int] = ..., state: _Optional[_Union[_model_pb2.JobState, str]] = ..., attempt: _Optional[int] = ..., executor: _Optional[str] = ..., group_first: _Optional[int] = ..., group_size: _Optional[int] = ..., in_gang: _Optional[bool] = ...) -> None: ...

class Explanation(_message.Message):
    __slots__ = ("reasons", "reason")
    REASONS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    reasons: _containers.RepeatedScalarFieldContainer[str]
    reason: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, reasons: _Optional[_Iterable[str]] = ..., reason: _Optional[_Iterable[int]] = ...) -> None: ...

class NodeNames(_message.Message):
    __slots__ = ("executor", "node")
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    executor: _containers.RepeatedScalarFieldContainer[str]
    node: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, executor: _Optional[_Iterable[str]] = ..., node: _Optional[_Iterable[str]] = ...) -> None: ...

class Heartbeat(_message.Message):
    __slots__ = ("executors", "departed")
    EXECUTORS_FIELD_NUMBER: _ClassVar[int]
    DEPARTED_FIELD_NUMBER: _ClassVar[int]
    executors: _containers.RepeatedScalarFieldContainer[str]
    departed: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, executors: _Optional[_Iterable[str]] = ..., departed: _Optional[_Iterable[str]] = ...) -> None: ...

class Pulse(_message.Message):
    __slots__ = ("epoch", "leader", "position", "round_seconds", "commit_seconds", "step_seconds", "expiry_paused", "silent_executors", "action_seconds", "policy_revision", "policy_refused", "deserved")
    class ActionSecondsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    LEADER_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    ROUND_SECONDS_FIELD_NUMBER: _ClassVar[int]
    COMMIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    STEP_SECONDS_FIELD_NUMBER: _ClassVar[int]
    EXPIRY_PAUSED_FIELD_NUMBER: _ClassVar[int]
    SILENT_EXECUTORS_FIELD_NUMBER: _ClassVar[int]
    ACTION_SECONDS_FIELD_NUMBER: _ClassVar[int]
    POLICY_REVISION_FIELD_NUMBER: _ClassVar[int]
    POLICY_REFUSED_FIELD_NUMBER: _ClassVar[int]
    DESERVED_FIELD_NUMBER: _ClassVar[int]
    epoch: int
    leader: str
    position: int
    round_seconds: _containers.RepeatedScalarFieldContainer[float]
    commit_seconds: _containers.RepeatedScalarFieldContainer[float]
    step_seconds: _containers.RepeatedScalarFieldContainer[float]
    expiry_paused: bool
    silent_executors: int
    action_seconds: _containers.ScalarMap[str, float]
    policy_revision: int
    policy_refused: bool
    deserved: Shares
    def __init__(self, epoch: _Optional[int] = ..., leader: _Optional[str] = ..., position: _Optional[int] = ..., round_seconds: _Optional[_Iterable[float]] = ..., commit_seconds: _Optional[_Iterable[float]] = ..., step_seconds: _Optional[_Iterable[float]] = ..., expiry_paused: _Optional[bool] = ..., silent_executors: _Optional[int] = ..., action_seconds: _Optional[_Mapping[str, float]] = ..., policy_revision: _Optional[int] = ..., policy_refused: _Optional[bool] = ..., deserved: _Optional[_Union[Shares, _Mapping]] = ...) -> None: ...

class Shares(_message.Message):
    __slots__ = ("by_queue",)
    class ByQueueEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    BY_QUEUE_FIELD_NUMBER: _ClassVar[int]
    by_queue: _containers.ScalarMap[str, float]
    def __init__(self, by_queue: _Optional[_Mapping[str, float]] = ...) -> None: ...
