from moorage_wire import access_pb2 as _access_pb2
from moorage_wire import data_pb2 as _data_pb2
from moorage_wire import files_pb2 as _files_pb2
from moorage_wire import health_pb2 as _health_pb2
from moorage_wire import load_pb2 as _load_pb2
from moorage_wire import model_pb2 as _model_pb2
from moorage_wire import telemetry_pb2 as _telemetry_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class JobOrder(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    BY_NUMBER: _ClassVar[JobOrder]
    BY_NAME: _ClassVar[JobOrder]
    BY_QUEUE: _ClassVar[JobOrder]
    BY_SET: _ClassVar[JobOrder]
    BY_USER: _ClassVar[JobOrder]
    BY_STATE: _ClassVar[JobOrder]
    BY_STARTED: _ClassVar[JobOrder]
    BY_ENDED: _ClassVar[JobOrder]
    BY_RUN_TIME: _ClassVar[JobOrder]

class CountOrder(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    COUNTS_BY_JOBS: _ClassVar[CountOrder]
    COUNTS_BY_NEWEST: _ClassVar[CountOrder]
    COUNTS_BY_VALUE: _ClassVar[CountOrder]
BY_NUMBER: JobOrder
BY_NAME: JobOrder
BY_QUEUE: JobOrder
BY_SET: JobOrder
BY_USER: JobOrder
BY_STATE: JobOrder
BY_STARTED: JobOrder
BY_ENDED: JobOrder
BY_RUN_TIME: JobOrder
COUNTS_BY_JOBS: CountOrder
COUNTS_BY_NEWEST: CountOrder
COUNTS_BY_VALUE: CountOrder

class SubmitRequest(_message.Message):
    __slots__ = ("request_id", "specs", "dry_run")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SPECS_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    specs: _containers.RepeatedCompositeFieldContainer[_model_pb2.JobSpec]
    dry_run: bool
    def __init__(self, request_id: _Optional[str] = ..., specs: _Optional[_Iterable[_Union[_model_pb2.JobSpec, _Mapping]]] = ..., dry_run: _Optional[bool] = ...) -> None: ...

class SubmitResponse(_message.Message):
    __slots__ = ("first_job", "job_count", "duplicate")
    FIRST_JOB_FIELD_NUMBER: _ClassVar[int]
    JOB_COUNT_FIELD_NUMBER: _ClassVar[int]
    DUPLICATE_FIELD_NUMBER: _ClassVar[int]
    first_job: _containers.RepeatedScalarFieldContainer[int]
    job_count: _containers.RepeatedScalarFieldContainer[int]
    duplicate: _containers.RepeatedScalarFieldContainer[bool]
    def __init__(self, first_job: _Optional[_Iterable[int]] = ..., job_count: _Optional[_Iterable[int]] = ..., duplicate: _Optional[_Iterable[bool]] = ...) -> None: ...

class CancelRequest(_message.Message):
    __slots__ = ("request_id", "selection")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    selection: _model_pb2.Selection
    def __init__(self, request_id: _Optional[str] = ..., selection: _Optional[_Union[_model_pb2.Selection, _Mapping]] = ...) -> None: ...

class CancelResponse(_message.Message):
    __slots__ = ("cancelled", "stopping", "already_ended")
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    STOPPING_FIELD_NUMBER: _ClassVar[int]
    ALREADY_ENDED_FIELD_NUMBER: _ClassVar[int]
    cancelled: int
    stopping: int
    already_ended: int
    def __init__(self, cancelled: _Optional[int] = ..., stopping: _Optional[int] = ..., already_ended: _Optional[int] = ...) -> None: ...

class ChangeJobsRequest(_message.Message):
    __slots__ = ("request_id", "selection", "hold", "priority", "rerun")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    HOLD_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    RERUN_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    selection: _model_pb2.Selection
    hold: bool
    priority: int
    rerun: Rerun
    def __init__(self, request_id: _Optional[str] = ..., selection: _Optional[_Union[_model_pb2.Selection, _Mapping]] = ..., hold: _Optional[bool] = ..., priority: _Optional[int] = ..., rerun: _Optional[_Union[Rerun, _Mapping]] = ...) -> None: ...

class Rerun(_message.Message):
    __slots__ = ("states", "resources", "time_limit_seconds")
    class ResourcesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    STATES_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    TIME_LIMIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    states: _containers.RepeatedScalarFieldContainer[_model_pb2.JobState]
    resources: _containers.ScalarMap[str, str]
    time_limit_seconds: float
    def __init__(self, states: _Optional[_Iterable[_Union[_model_pb2.JobState, str]]] = ..., resources: _Optional[_Mapping[str, str]] = ..., time_limit_seconds: _Optional[float] = ...) -> None: ...

class ChangeJobsResponse(_message.Message):
    __slots__ = ("changed", "unchanged")
    CHANGED_FIELD_NUMBER: _ClassVar[int]
    UNCHANGED_FIELD_NUMBER: _ClassVar[int]
    changed: int
    unchanged: int
    def __init__(self, changed: _Optional[int] = ..., unchanged: _Optional[int] = ...) -> None: ...

class WaitRequest(_message.Message):
    __slots__ = ("selection",)
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    selection: _model_pb2.Selection
    def __init__(self, selection: _Optional[_Union[_model_pb2.Selection, _Mapping]] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ("total", "succeeded", "failed", "cancelled", "preempted", "unsuccessful", "not_needed")
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    SUCCEEDED_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    PREEMPTED_FIELD_NUMBER: _ClassVar[int]
    UNSUCCESSFUL_FIELD_NUMBER: _ClassVar[int]
    NOT_NEEDED_FIELD_NUMBER: _ClassVar[int]
    total: int
    succeeded: int
    failed: int
    cancelled: int
    preempted: int
    unsuccessful: _containers.RepeatedCompositeFieldContainer[Outcome]
    not_needed: int
    def __init__(self, total: _Optional[int] = ..., succeeded: _Optional[int] = ..., failed: _Optional[int] = ..., cancelled: _Optional[int] = ..., preempted: _Optional[int] = ..., unsuccessful: _Optional[_Iterable[_Union[Outcome, _Mapping]]] = ..., not_needed: _Optional[int] = ...) -> None: ...

class Outcome(_message.Message):
    __slots__ = ("job", "state", "exit_code", "reason", "cause")
    JOB_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    job: int
    state: _model_pb2.JobState
    exit_code: int
    reason: str
    cause: _model_pb2.Cause
    def __init__(self, job: _Optional[int] = ..., state: _Optional[_Union[_model_pb2.JobState, str]] = ..., exit_code: _Optional[int] = ..., reason: _Optional[str] = ..., cause: _Optional[_Union[_model_pb2.Cause, str]] = ...) -> None: ...

class JobQuery(_message.Message):
    __slots__ = ("jobs", "queue", "job_set", "states", "user", "labels", "executor", "node", "since_us", "until_us", "search", "gpus_idle_us")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    JOB_SET_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    SINCE_US_FIELD_NUMBER: _ClassVar[int]
    UNTIL_US_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    GPUS_IDLE_US_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedScalarFieldContainer[str]
    queue: str
    job_set: str
    states: _containers.RepeatedScalarFieldContainer[_model_pb2.JobState]
    user: str
    labels: _containers.RepeatedScalarFieldContainer[str]
    executor: str
    node: str
    since_us: int
    until_us: int
    search: str
    gpus_idle_us: int
    def __init__(self, jobs: _Optional[_Iterable[str]] = ..., queue: _Optional[str] = ..., job_set: _Optional[str] = ..., states: _Optional[_Iterable[_Union[_model_pb2.JobState, str]]] = ..., user: _Optional[str] = ..., labels: _Optional[_Iterable[str]] = ..., executor: _Optional[str] = ..., node: _Optional[str] = ..., since_us: _Optional[int] = ..., until_us: _Optional[int] = ..., search: _Optional[str] = ..., gpus_idle_us: _Optional[int] = ...) -> None: ...

class CountJobsRequest(_message.Message):
    __slots__ = ("query", "by", "order", "ascending", "limit", "cursor")
    QUERY_FIELD_NUMBER: _ClassVar[int]
    BY_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    ASCENDING_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    query: JobQuery
    by: str
    order: CountOrder
    ascending: bool
    limit: int
    cursor: str
    def __init__(self, query: _Optional[_Union[JobQuery, _Mapping]] = ..., by: _Optional[str] = ..., order: _Optional[_Union[CountOrder, str]] = ..., ascending: _Optional[bool] = ..., limit: _Optional[int] = ..., cursor: _Optional[str] = ...) -> None: ...

class CountJobsResponse(_message.Message):
    __slots__ = ("counts", "next_cursor", "total", "values")
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_CURSOR_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    counts: _containers.RepeatedCompositeFieldContainer[JobCount]
    next_cursor: str
    total: StateCounts
    values: int
    def __init__(self, counts: _Optional[_Iterable[_Union[JobCount, _Mapping]]] = ..., next_cursor: _Optional[str] = ..., total: _Optional[_Union[StateCounts, _Mapping]] = ..., values: _Optional[int] = ...) -> None: ...

class JobCount(_message.Message):
    __slots__ = ("value", "states", "newest_job")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    NEWEST_JOB_FIELD_NUMBER: _ClassVar[int]
    value: str
    states: StateCounts
    newest_job: int
    def __init__(self, value: _Optional[str] = ..., states: _Optional[_Union[StateCounts, _Mapping]] = ..., newest_job: _Optional[int] = ...) -> None: ...

class StateCounts(_message.Message):
    __slots__ = ("total", "queued", "leased", "running", "succeeded", "failed", "cancelled", "preempted")
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    QUEUED_FIELD_NUMBER: _ClassVar[int]
    LEASED_FIELD_NUMBER: _ClassVar[int]
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    SUCCEEDED_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    PREEMPTED_FIELD_NUMBER: _ClassVar[int]
    total: int
    queued: int
    leased: int
    running: int
    succeeded: int
    failed: int
    cancelled: int
    preempted: int
    def __init__(self, total: _Optional[int] = ..., queued: _Optional[int] = ..., leased: _Optional[int] = ..., running: _Optional[int] = ..., succeeded: _Optional[int] = ..., failed: _Optional[int] = ..., cancelled: _Optional[int] = ..., preempted: _Optional[int] = ...) -> None: ...

class FoundJobs(_message.Message):
    __slots__ = ("jobs", "count")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedScalarFieldContainer[str]
    count: int
    def __init__(self, jobs: _Optional[_Iterable[str]] = ..., count: _Optional[int] = ...) -> None: ...

class GetPipelineRequest(_message.Message):
    __slots__ = ("job", "limit")
    JOB_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    job: str
    limit: int
    def __init__(self, job: _Optional[str] = ..., limit: _Optional[int] = ...) -> None: ...

class Pipeline(_message.Message):
    __slots__ = ("steps", "edges", "more")
    STEPS_FIELD_NUMBER: _ClassVar[int]
    EDGES_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    steps: _containers.RepeatedCompositeFieldContainer[Job]
    edges: _containers.RepeatedCompositeFieldContainer[PipelineEdge]
    more: bool
    def __init__(self, steps: _Optional[_Iterable[_Union[Job, _Mapping]]] = ..., edges: _Optional[_Iterable[_Union[PipelineEdge, _Mapping]]] = ..., more: _Optional[bool] = ...) -> None: ...

class PipelineEdge(_message.Message):
    __slots__ = ("parent", "dependant", "condition")
    PARENT_FIELD_NUMBER: _ClassVar[int]
    DEPENDANT_FIELD_NUMBER: _ClassVar[int]
    CONDITION_FIELD_NUMBER: _ClassVar[int]
    parent: int
    dependant: int
    condition: _model_pb2.Condition
    def __init__(self, parent: _Optional[int] = ..., dependant: _Optional[int] = ..., condition: _Optional[_Union[_model_pb2.Condition, str]] = ...) -> None: ...

class GetHistoryRequest(_message.Message):
    __slots__ = ("span_seconds", "queue")
    SPAN_SECONDS_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    span_seconds: float
    queue: str
    def __init__(self, span_seconds: _Optional[float] = ..., queue: _Optional[str] = ...) -> None: ...

class History(_message.Message):
    __slots__ = ("start_us", "step_us", "resources")
    START_US_FIELD_NUMBER: _ClassVar[int]
    STEP_US_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    start_us: int
    step_us: int
    resources: _containers.RepeatedCompositeFieldContainer[ResourceHistory]
    def __init__(self, start_us: _Optional[int] = ..., step_us: _Optional[int] = ..., resources: _Optional[_Iterable[_Union[ResourceHistory, _Mapping]]] = ...) -> None: ...

class ResourceHistory(_message.Message):
    __slots__ = ("pool", "resource", "capacity", "allocated", "queued")
    POOL_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    ALLOCATED_FIELD_NUMBER: _ClassVar[int]
    QUEUED_FIELD_NUMBER: _ClassVar[int]
    pool: str
    resource: str
    capacity: _containers.RepeatedScalarFieldContainer[float]
    allocated: _containers.RepeatedScalarFieldContainer[float]
    queued: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, pool: _Optional[str] = ..., resource: _Optional[str] = ..., capacity: _Optional[_Iterable[float]] = ..., allocated: _Optional[_Iterable[float]] = ..., queued: _Optional[_Iterable[float]] = ...) -> None: ...

class ListJobsRequest(_message.Message):
    __slots__ = ("query", "order", "ascending", "fold", "limit", "cursor", "details", "without_reasons")
    QUERY_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    ASCENDING_FIELD_NUMBER: _ClassVar[int]
    FOLD_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    CURSOR_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    WITHOUT_REASONS_FIELD_NUMBER: _ClassVar[int]
    query: JobQuery
    order: JobOrder
    ascending: bool
    fold: bool
    limit: int
    cursor: str
    details: bool
    without_reasons: bool
    def __init__(self, query: _Optional[_Union[JobQuery, _Mapping]] = ..., order: _Optional[_Union[JobOrder, str]] = ..., ascending: _Optional[bool] = ..., fold: _Optional[bool] = ..., limit: _Optional[int] = ..., cursor: _Optional[str] = ..., details: _Optional[bool] = ..., without_reasons: _Optional[bool] = ...) -> None: ...

class ListJobsResponse(_message.Message):
    __slots__ = ("jobs", "next_cursor")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    NEXT_CURSOR_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[Job]
    next_cursor: str
    def __init__(self, jobs: _Optional[_Iterable[_Union[Job, _Mapping]]] = ..., next_cursor: _Optional[str] = ...) -> None: ...

class Job(_message.Message):
    __slots__ = ("id", "name", "state", "queue", "job_set", "user", "reason", "exit_code", "attempt", "node", "submitted_us", "started_us", "ended_us", "group_first", "group_size", "command", "spec", "attempts", "cause", "requests", "priority", "time_limit_us", "priority_class", "held", "parameters", "used", "labels", "executor", "gpus", "group_states", "trace_id", "load", "spec_withheld")
    class RequestsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class ParametersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    JOB_SET_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    SUBMITTED_US_FIELD_NUMBER: _ClassVar[int]
    STARTED_US_FIELD_NUMBER: _ClassVar[int]
    ENDED_US_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIRST_FIELD_NUMBER: _ClassVar[int]
    GROUP_SIZE_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    TIME_LIMIT_US_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_CLASS_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    USED_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    GROUP_STATES_FIELD_NUMBER: _ClassVar[int]
    TRACE_ID_FIELD_NUMBER: _ClassVar[int]
    LOAD_FIELD_NUMBER: _ClassVar[int]
    SPEC_WITHHELD_FIELD_NUMBER: _ClassVar[int]
    id: int
    name: str
    state: _model_pb2.JobState
    queue: str
    job_set: str
    user: str
    reason: str
    exit_code: int
    attempt: int
    node: str
    submitted_us: int
    started_us: int
    ended_us: int
    group_first: int
    group_size: int
    command: str
    spec: _model_pb2.JobSpec
    attempts: _containers.RepeatedCompositeFieldContainer[Attempt]
    cause: _model_pb2.Cause
    requests: _containers.ScalarMap[str, int]
    priority: int
    time_limit_us: int
    priority_class: str
    held: bool
    parameters: _containers.ScalarMap[str, str]
    used: Used
    labels: _containers.ScalarMap[str, str]
    executor: str
    gpus: _containers.RepeatedScalarFieldContainer[int]
    group_states: StateCounts
    trace_id: str
    load: _load_pb2.JobLoad
    spec_withheld: bool
    def __init__(self, id: _Optional[int] = ..., name: _Optional[str] = ..., state: _Optional[_Union[_model_pb2.JobState, str]] = ..., queue: _Optional[str] = ..., job_set: _Optional[str] = ..., user: _Optional[str] = ..., reason: _Optional[str] = ..., exit_code: _Optional[int] = ..., attempt: _Optional[int] = ..., node: _Optional[str] = ..., submitted_us: _Optional[int] = ..., started_us: _Optional[int] = ..., ended_us: _Optional[int] = ..., group_first: _Optional[int] = ..., group_size: _Optional[int] = ..., command: _Optional[str] = ..., spec: _Optional[_Union[_model_pb2.JobSpec, _Mapping]] = ..., attempts: _Optional[_Iterable[_Union[Attempt, _Mapping]]] = ..., cause: _Optional[_Union[_model_pb2.Cause, str]] = ..., requests: _Optional[_Mapping[str, int]] = ..., priority: _Optional[int] = ..., time_limit_us: _Optional[int] = ..., priority_class: _Optional[str] = ..., held: _Optional[bool] = ..., parameters: _Optional[_Mapping[str, str]] = ..., used: _Optional[_Union[Used, _Mapping]] = ..., labels: _Optional[_Mapping[str, str]] = ..., executor: _Optional[str] = ..., gpus: _Optional[_Iterable[int]] = ..., group_states: _Optional[_Union[StateCounts, _Mapping]] = ..., trace_id: _Optional[str] = ..., load: _Optional[_Union[_load_pb2.JobLoad, _Mapping]] = ..., spec_withheld: _Optional[bool] = ...) -> None: ...

class Attempt(_message.Message):
    __slots__ = ("number", "executor", "node", "gpus", "leased_us", "started_us", "ended_us", "cause", "exit_code", "reason", "requests", "time_limit_us", "used")
    class RequestsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    LEASED_US_FIELD_NUMBER: _ClassVar[int]
    STARTED_US_FIELD_NUMBER: _ClassVar[int]
    ENDED_US_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    TIME_LIMIT_US_FIELD_NUMBER: _ClassVar[int]
    USED_FIELD_NUMBER: _ClassVar[int]
    number: int
    executor: str
    node: str
    gpus: _containers.RepeatedScalarFieldContainer[int]
    leased_us: int
    started_us: int
    ended_us: int
    cause: _model_pb2.Cause
    exit_code: int
    reason: str
    requests: _containers.ScalarMap[str, int]
    time_limit_us: int
    used: Used
    def __init__(self, number: _Optional[int] = ..., executor: _Optional[str] = ..., node: _Optional[str] = ..., gpus: _Optional[_Iterable[int]] = ..., leased_us: _Optional[int] = ..., started_us: _Optional[int] = ..., ended_us: _Optional[int] = ..., cause: _Optional[_Union[_model_pb2.Cause, str]] = ..., exit_code: _Optional[int] = ..., reason: _Optional[str] = ..., requests: _Optional[_Mapping[str, int]] = ..., time_limit_us: _Optional[int] = ..., used: _Optional[_Union[Used, _Mapping]] = ...) -> None: ...

class Used(_message.Message):
    __slots__ = ("cpu_us", "peak_memory", "gpu_us")
    CPU_US_FIELD_NUMBER: _ClassVar[int]
    PEAK_MEMORY_FIELD_NUMBER: _ClassVar[int]
    GPU_US_FIELD_NUMBER: _ClassVar[int]
    cpu_us: int
    peak_memory: int
    gpu_us: int
    def __init__(self, cpu_us: _Optional[int] = ..., peak_memory: _Optional[int] = ..., gpu_us: _Optional[int] = ...) -> None: ...

class GetUsageRequest(_message.Message):
    __slots__ = ("by", "since_us", "until_us", "cuts_us", "queue", "user")
    BY_FIELD_NUMBER: _ClassVar[int]
    SINCE_US_FIELD_NUMBER: _ClassVar[int]
    UNTIL_US_FIELD_NUMBER: _ClassVar[int]
    CUTS_US_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    by: _containers.RepeatedScalarFieldContainer[str]
    since_us: int
    until_us: int
    cuts_us: _containers.RepeatedScalarFieldContainer[int]
    queue: str
    user: str
    def __init__(self, by: _Optional[_Iterable[str]] = ..., since_us: _Optional[int] = ..., until_us: _Optional[int] = ..., cuts_us: _Optional[_Iterable[int]] = ..., queue: _Optional[str] = ..., user: _Optional[str] = ...) -> None: ...

class UsageReport(_message.Message):
    __slots__ = ("rows",)
    ROWS_FIELD_NUMBER: _ClassVar[int]
    rows: _containers.RepeatedCompositeFieldContainer[UsageRow]
    def __init__(self, rows: _Optional[_Iterable[_Union[UsageRow, _Mapping]]] = ...) -> None: ...

class UsageRow(_message.Message):
    __slots__ = ("keys", "period", "jobs", "attempts", "cpu", "gpu", "memory")
    KEYS_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    CPU_FIELD_NUMBER: _ClassVar[int]
    GPU_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    keys: _containers.RepeatedScalarFieldContainer[str]
    period: int
    jobs: int
    attempts: int
    cpu: Hours
    gpu: Hours
    memory: Hours
    def __init__(self, keys: _Optional[_Iterable[str]] = ..., period: _Optional[int] = ..., jobs: _Optional[int] = ..., attempts: _Optional[int] = ..., cpu: _Optional[_Union[Hours, _Mapping]] = ..., gpu: _Optional[_Union[Hours, _Mapping]] = ..., memory: _Optional[_Union[Hours, _Mapping]] = ...) -> None: ...

class Hours(_message.Message):
    __slots__ = ("requested", "measured", "used")
    REQUESTED_FIELD_NUMBER: _ClassVar[int]
    MEASURED_FIELD_NUMBER: _ClassVar[int]
    USED_FIELD_NUMBER: _ClassVar[int]
    requested: float
    measured: float
    used: float
    def __init__(self, requested: _Optional[float] = ..., measured: _Optional[float] = ..., used: _Optional[float] = ...) -> None: ...

class ReadOutputRequest(_message.Message):
    __slots__ = ("job", "rank", "attempt", "stream", "offset", "follow", "later_attempts")
    JOB_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    STREAM_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    FOLLOW_FIELD_NUMBER: _ClassVar[int]
    LATER_ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    job: str
    rank: int
    attempt: int
    stream: _model_pb2.OutputStream
    offset: int
    follow: bool
    later_attempts: bool
    def __init__(self, job: _Optional[str] = ..., rank: _Optional[int] = ..., attempt: _Optional[int] = ..., stream: _Optional[_Union[_model_pb2.OutputStream, str]] = ..., offset: _Optional[int] = ..., follow: _Optional[bool] = ..., later_attempts: _Optional[bool] = ...) -> None: ...

class OutputPiece(_message.Message):
    __slots__ = ("attempt", "offset", "data")
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    attempt: int
    offset: int
    data: bytes
    def __init__(self, attempt: _Optional[int] = ..., offset: _Optional[int] = ..., data: _Optional[bytes] = ...) -> None: ...

class ApplicationRequest(_message.Message):
    __slots__ = ("request_id", "application")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    application: _model_pb2.Application
    def __init__(self, request_id: _Optional[str] = ..., application: _Optional[_Union[_model_pb2.Application, _Mapping]] = ...) -> None: ...

class ListApplicationsRequest(_message.Message):
    __slots__ = ("reference",)
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    reference: str
    def __init__(self, reference: _Optional[str] = ...) -> None: ...

class ListApplicationsResponse(_message.Message):
    __slots__ = ("applications",)
    APPLICATIONS_FIELD_NUMBER: _ClassVar[int]
    applications: _containers.RepeatedCompositeFieldContainer[_model_pb2.Application]
    def __init__(self, applications: _Optional[_Iterable[_Union[_model_pb2.Application, _Mapping]]] = ...) -> None: ...

class WatchEventsRequest(_message.Message):
    __slots__ = ("selection", "start", "follow", "until_idle")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    FOLLOW_FIELD_NUMBER: _ClassVar[int]
    UNTIL_IDLE_FIELD_NUMBER: _ClassVar[int]
    selection: _model_pb2.Selection
    start: str
    follow: bool
    until_idle: bool
    def __init__(self, selection: _Optional[_Union[_model_pb2.Selection, _Mapping]] = ..., start: _Optional[str] = ..., follow: _Optional[bool] = ..., until_idle: _Optional[bool] = ...) -> None: ...

class EventRecords(_message.Message):
    __slots__ = ("records",)
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    records: _containers.RepeatedCompositeFieldContainer[EventRecord]
    def __init__(self, records: _Optional[_Iterable[_Union[EventRecord, _Mapping]]] = ...) -> None: ...

class EventRecord(_message.Message):
    __slots__ = ("era", "position", "index", "time_us", "type", "actor", "job", "attempt", "queue", "job_set", "executor", "node", "gpus", "exit_code", "reason")
    ERA_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    TIME_US_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    ACTOR_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    JOB_SET_FIELD_NUMBER: _ClassVar[int]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    GPUS_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    era: str
    position: int
    index: int
    time_us: int
    type: str
    actor: str
    job: int
    attempt: int
    queue: str
    job_set: str
    executor: str
    node: str
    gpus: _containers.RepeatedScalarFieldContainer[int]
    exit_code: int
    reason: str
    def __init__(self, era: _Optional[str] = ..., position: _Optional[int] = ..., index: _Optional[int] = ..., time_us: _Optional[int] = ..., type: _Optional[str] = ..., actor: _Optional[str] = ..., job: _Optional[int] = ..., attempt: _Optional[int] = ..., queue: _Optional[str] = ..., job_set: _Optional[str] = ..., executor: _Optional[str] = ..., node: _Optional[str] = ..., gpus: _Optional[_Iterable[int]] = ..., exit_code: _Optional[int] = ..., reason: _Optional[str] = ...) -> None: ...

class SaveQueueRequest(_message.Message):
    __slots__ = ("request_id", "queue")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    queue: _model_pb2.Queue
    def __init__(self, request_id: _Optional[str] = ..., queue: _Optional[_Union[_model_pb2.Queue, _Mapping]] = ...) -> None: ...

class DeleteQueueRequest(_message.Message):
    __slots__ = ("request_id", "name")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    name: str
    def __init__(self, request_id: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class GetStatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Status(_message.Message):
    __slots__ = ("incarnation", "leader", "epoch", "position", "queues", "executors", "capacity", "allocated", "alerts", "user", "policy_revision", "policy_error")
    class CapacityEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class AllocatedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    INCARNATION_FIELD_NUMBER: _ClassVar[int]
    LEADER_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    QUEUES_FIELD_NUMBER: _ClassVar[int]
    EXECUTORS_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    ALLOCATED_FIELD_NUMBER: _ClassVar[int]
    ALERTS_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    POLICY_REVISION_FIELD_NUMBER: _ClassVar[int]
    POLICY_ERROR_FIELD_NUMBER: _ClassVar[int]
    incarnation: str
    leader: str
    epoch: int
    position: int
    queues: _containers.RepeatedCompositeFieldContainer[QueueStatus]
    executors: _containers.RepeatedCompositeFieldContainer[ExecutorStatus]
    capacity: _containers.ScalarMap[str, int]
    allocated: _containers.ScalarMap[str, int]
    alerts: _containers.RepeatedScalarFieldContainer[str]
    user: str
    policy_revision: int
    policy_error: str
    def __init__(self, incarnation: _Optional[str] = ..., leader: _Optional[str] = ..., epoch: _Optional[int] = ..., position: _Optional[int] = ..., queues: _Optional[_Iterable[_Union[QueueStatus, _Mapping]]] = ..., executors: _Optional[_Iterable[_Union[ExecutorStatus, _Mapping]]] = ..., capacity: _Optional[_Mapping[str, int]] = ..., allocated: _Optional[_Mapping[str, int]] = ..., alerts: _Optional[_Iterable[str]] = ..., user: _Optional[str] = ..., policy_revision: _Optional[int] = ..., policy_error: _Optional[str] = ...) -> None: ...

class QueueStatus(_message.Message):
    __slots__ = ("queue", "queued", "leased", "running", "allocated", "dominant_share", "success")
    class AllocatedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    QUEUED_FIELD_NUMBER: _ClassVar[int]
    LEASED_FIELD_NUMBER: _ClassVar[int]
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    ALLOCATED_FIELD_NUMBER: _ClassVar[int]
    DOMINANT_SHARE_FIELD_NUMBER: _ClassVar[int]
    SUCCESS_FIELD_NUMBER: _ClassVar[int]
    queue: _model_pb2.Queue
    queued: int
    leased: int
    running: int
    allocated: _containers.ScalarMap[str, int]
    dominant_share: float
    success: float
    def __init__(self, queue: _Optional[_Union[_model_pb2.Queue, _Mapping]] = ..., queued: _Optional[int] = ..., leased: _Optional[int] = ..., running: _Optional[int] = ..., allocated: _Optional[_Mapping[str, int]] = ..., dominant_share: _Optional[float] = ..., success: _Optional[float] = ...) -> None: ...

class ExecutorStatus(_message.Message):
    __slots__ = ("name", "state", "nodes", "jobs", "capacity", "allocated", "cordon")
    class CapacityEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class AllocatedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    ALLOCATED_FIELD_NUMBER: _ClassVar[int]
    CORDON_FIELD_NUMBER: _ClassVar[int]
    name: str
    state: str
    nodes: int
    jobs: int
    capacity: _containers.ScalarMap[str, int]
    allocated: _containers.ScalarMap[str, int]
    cordon: _model_pb2.Cordon
    def __init__(self, name: _Optional[str] = ..., state: _Optional[str] = ..., nodes: _Optional[int] = ..., jobs: _Optional[int] = ..., capacity: _Optional[_Mapping[str, int]] = ..., allocated: _Optional[_Mapping[str, int]] = ..., cordon: _Optional[_Union[_model_pb2.Cordon, str]] = ...) -> None: ...

class GetPolicyRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Policy(_message.Message):
    __slots__ = ("revision", "source", "origin", "actor", "time_us")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    ACTOR_FIELD_NUMBER: _ClassVar[int]
    TIME_US_FIELD_NUMBER: _ClassVar[int]
    revision: int
    source: str
    origin: str
    actor: str
    time_us: int
    def __init__(self, revision: _Optional[int] = ..., source: _Optional[str] = ..., origin: _Optional[str] = ..., actor: _Optional[str] = ..., time_us: _Optional[int] = ...) -> None: ...

class ListPoliciesRequest(_message.Message):
    __slots__ = ("before_revision", "limit")
    BEFORE_REVISION_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    before_revision: int
    limit: int
    def __init__(self, before_revision: _Optional[int] = ..., limit: _Optional[int] = ...) -> None: ...

class ListPoliciesResponse(_message.Message):
    __slots__ = ("policies",)
    POLICIES_FIELD_NUMBER: _ClassVar[int]
    policies: _containers.RepeatedCompositeFieldContainer[Policy]
    def __init__(self, policies: _Optional[_Iterable[_Union[Policy, _Mapping]]] = ...) -> None: ...

class ApplyPolicyRequest(_message.Message):
    __slots__ = ("request_id", "source", "origin", "dry_run")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    source: str
    origin: str
    dry_run: bool
    def __init__(self, request_id: _Optional[str] = ..., source: _Optional[str] = ..., origin: _Optional[str] = ..., dry_run: _Optional[bool] = ...) -> None: ...

class ApplyPolicyResponse(_message.Message):
    __slots__ = ("revision", "changed", "starts", "preemptions", "would_start", "would_preempt", "moves", "would_move")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    CHANGED_FIELD_NUMBER: _ClassVar[int]
    STARTS_FIELD_NUMBER: _ClassVar[int]
    PREEMPTIONS_FIELD_NUMBER: _ClassVar[int]
    WOULD_START_FIELD_NUMBER: _ClassVar[int]
    WOULD_PREEMPT_FIELD_NUMBER: _ClassVar[int]
    MOVES_FIELD_NUMBER: _ClassVar[int]
    WOULD_MOVE_FIELD_NUMBER: _ClassVar[int]
    revision: int
    changed: bool
    starts: int
    preemptions: int
    would_start: _containers.RepeatedCompositeFieldContainer[Move]
    would_preempt: _containers.RepeatedCompositeFieldContainer[Move]
    moves: int
    would_move: _containers.RepeatedCompositeFieldContainer[Move]
    def __init__(self, revision: _Optional[int] = ..., changed: _Optional[bool] = ..., starts: _Optional[int] = ..., preemptions: _Optional[int] = ..., would_start: _Optional[_Iterable[_Union[Move, _Mapping]]] = ..., would_preempt: _Optional[_Iterable[_Union[Move, _Mapping]]] = ..., moves: _Optional[int] = ..., would_move: _Optional[_Iterable[_Union[Move, _Mapping]]] = ...) -> None: ...

class Move(_message.Message):
    __slots__ = ("job", "queue", "node", "after_preemption", "claimant", "source", "reason")
    JOB_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    AFTER_PREEMPTION_FIELD_NUMBER: _ClassVar[int]
    CLAIMANT_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    job: int
    queue: str
    node: str
    after_preemption: bool
    claimant: int
    source: str
    reason: str
    def __init__(self, job: _Optional[int] = ..., queue: _Optional[str] = ..., node: _Optional[str] = ..., after_preemption: _Optional[bool] = ..., claimant: _Optional[int] = ..., source: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...

class ListNodesRequest(_message.Message):
    __slots__ = ("executor", "start", "cordoned")
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    CORDONED_FIELD_NUMBER: _ClassVar[int]
    executor: str
    start: int
    cordoned: bool
    def __init__(self, executor: _Optional[str] = ..., start: _Optional[int] = ..., cordoned: _Optional[bool] = ...) -> None: ...

class ListNodesResponse(_message.Message):
    __slots__ = ("nodes", "next")
    NODES_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedCompositeFieldContainer[NodeStatus]
    next: int
    def __init__(self, nodes: _Optional[_Iterable[_Union[NodeStatus, _Mapping]]] = ..., next: _Optional[int] = ...) -> None: ...

class NodeStatus(_message.Message):
    __slots__ = ("node", "executor", "state", "cordon", "jobs", "allocated", "load", "hot", "health", "success", "probe_us")
    class AllocatedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class LoadEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    NODE_FIELD_NUMBER: _ClassVar[int]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    CORDON_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    ALLOCATED_FIELD_NUMBER: _ClassVar[int]
    LOAD_FIELD_NUMBER: _ClassVar[int]
    HOT_FIELD_NUMBER: _ClassVar[int]
    HEALTH_FIELD_NUMBER: _ClassVar[int]
    SUCCESS_FIELD_NUMBER: _ClassVar[int]
    PROBE_US_FIELD_NUMBER: _ClassVar[int]
    node: _model_pb2.Node
    executor: str
    state: str
    cordon: _model_pb2.Cordon
    jobs: int
    allocated: _containers.ScalarMap[str, int]
    load: _containers.ScalarMap[str, float]
    hot: bool
    health: _health_pb2.Health
    success: float
    probe_us: int
    def __init__(self, node: _Optional[_Union[_model_pb2.Node, _Mapping]] = ..., executor: _Optional[str] = ..., state: _Optional[str] = ..., cordon: _Optional[_Union[_model_pb2.Cordon, str]] = ..., jobs: _Optional[int] = ..., allocated: _Optional[_Mapping[str, int]] = ..., load: _Optional[_Mapping[str, float]] = ..., hot: _Optional[bool] = ..., health: _Optional[_Union[_health_pb2.Health, str]] = ..., success: _Optional[float] = ..., probe_us: _Optional[int] = ...) -> None: ...

class PauseRequest(_message.Message):
    __slots__ = ("request_id", "paused", "reason")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    PAUSED_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    paused: bool
    reason: str
    def __init__(self, request_id: _Optional[str] = ..., paused: _Optional[bool] = ..., reason: _Optional[str] = ...) -> None: ...

class PauseResponse(_message.Message):
    __slots__ = ("changed",)
    CHANGED_FIELD_NUMBER: _ClassVar[int]
    changed: bool
    def __init__(self, changed: _Optional[bool] = ...) -> None: ...

class CordonRequest(_message.Message):
    __slots__ = ("request_id", "executor", "nodes", "cordon", "force")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    CORDON_FIELD_NUMBER: _ClassVar[int]
    FORCE_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    executor: str
    nodes: _containers.RepeatedScalarFieldContainer[str]
    cordon: _model_pb2.Cordon
    force: bool
    def __init__(self, request_id: _Optional[str] = ..., executor: _Optional[str] = ..., nodes: _Optional[_Iterable[str]] = ..., cordon: _Optional[_Union[_model_pb2.Cordon, str]] = ..., force: _Optional[bool] = ...) -> None: ...

class CordonResponse(_message.Message):
    __slots__ = ("nodes", "stopping", "running")
    NODES_FIELD_NUMBER: _ClassVar[int]
    STOPPING_FIELD_NUMBER: _ClassVar[int]
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    nodes: int
    stopping: int
    running: int
    def __init__(self, nodes: _Optional[int] = ..., stopping: _Optional[int] = ..., running: _Optional[int] = ...) -> None: ...

class ForgetExecutorRequest(_message.Message):
    __slots__ = ("request_id", "executor")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    executor: str
    def __init__(self, request_id: _Optional[str] = ..., executor: _Optional[str] = ...) -> None: ...

class ExplainJobRequest(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: str
    def __init__(self, job: _Optional[str] = ...) -> None: ...

class Why(_message.Message):
    __slots__ = ("job", "state", "reason", "held_by", "nodes", "ruled_out", "place_in_queue", "queue_length", "holders", "estimated_start_us", "estimate_basis", "remedy", "moving")
    JOB_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    HELD_BY_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    RULED_OUT_FIELD_NUMBER: _ClassVar[int]
    PLACE_IN_QUEUE_FIELD_NUMBER: _ClassVar[int]
    QUEUE_LENGTH_FIELD_NUMBER: _ClassVar[int]
    HOLDERS_FIELD_NUMBER: _ClassVar[int]
    ESTIMATED_START_US_FIELD_NUMBER: _ClassVar[int]
    ESTIMATE_BASIS_FIELD_NUMBER: _ClassVar[int]
    REMEDY_FIELD_NUMBER: _ClassVar[int]
    MOVING_FIELD_NUMBER: _ClassVar[int]
    job: int
    state: _model_pb2.JobState
    reason: str
    held_by: str
    nodes: int
    ruled_out: _containers.RepeatedCompositeFieldContainer[RuledOut]
    place_in_queue: int
    queue_length: int
    holders: _containers.RepeatedCompositeFieldContainer[Holder]
    estimated_start_us: int
    estimate_basis: str
    remedy: str
    moving: bool
    def __init__(self, job: _Optional[int] = ..., state: _Optional[_Union[_model_pb2.JobState, str]] = ..., reason: _Optional[str] = ..., held_by: _Optional[str] = ..., nodes: _Optional[int] = ..., ruled_out: _Optional[_Iterable[_Union[RuledOut, _Mapping]]] = ..., place_in_queue: _Optional[int] = ..., queue_length: _Optional[int] = ..., holders: _Optional[_Iterable[_Union[Holder, _Mapping]]] = ..., estimated_start_us: _Optional[int] = ..., estimate_basis: _Optional[str] = ..., remedy: _Optional[str] = ..., moving: _Optional[bool] = ...) -> None: ...

class RuledOut(_message.Message):
    __slots__ = ("cause", "nodes")
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    cause: str
    nodes: int
    def __init__(self, cause: _Optional[str] = ..., nodes: _Optional[int] = ...) -> None: ...

class Holder(_message.Message):
    __slots__ = ("queue", "user", "jobs", "allocated")
    class AllocatedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    ALLOCATED_FIELD_NUMBER: _ClassVar[int]
    queue: str
    user: str
    jobs: int
    allocated: _containers.ScalarMap[str, int]
    def __init__(self, queue: _Optional[str] = ..., user: _Optional[str] = ..., jobs: _Optional[int] = ..., allocated: _Optional[_Mapping[str, int]] = ...) -> None: ...

class GetReportRequest(_message.Message):
    __slots__ = ("queue",)
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    queue: str
    def __init__(self, queue: _Optional[str] = ...) -> None: ...

class SchedulingReport(_message.Message):
    __slots__ = ("round", "queues")
    ROUND_FIELD_NUMBER: _ClassVar[int]
    QUEUES_FIELD_NUMBER: _ClassVar[int]
    round: RoundReport
    queues: _containers.RepeatedCompositeFieldContainer[QueueReport]
    def __init__(self, round: _Optional[_Union[RoundReport, _Mapping]] = ..., queues: _Optional[_Iterable[_Union[QueueReport, _Mapping]]] = ...) -> None: ...

class RoundReport(_message.Message):
    __slots__ = ("position", "time_us", "policy_revision", "seconds", "action_seconds", "placed", "preempted", "claims", "reservations", "cut_short", "optimised", "moving", "moved_last_hour")
    class ActionSecondsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    POSITION_FIELD_NUMBER: _ClassVar[int]
    TIME_US_FIELD_NUMBER: _ClassVar[int]
    POLICY_REVISION_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    ACTION_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PLACED_FIELD_NUMBER: _ClassVar[int]
    PREEMPTED_FIELD_NUMBER: _ClassVar[int]
    CLAIMS_FIELD_NUMBER: _ClassVar[int]
    RESERVATIONS_FIELD_NUMBER: _ClassVar[int]
    CUT_SHORT_FIELD_NUMBER: _ClassVar[int]
    OPTIMISED_FIELD_NUMBER: _ClassVar[int]
    MOVING_FIELD_NUMBER: _ClassVar[int]
    MOVED_LAST_HOUR_FIELD_NUMBER: _ClassVar[int]
    position: int
    time_us: int
    policy_revision: int
    seconds: float
    action_seconds: _containers.ScalarMap[str, float]
    placed: int
    preempted: int
    claims: int
    reservations: _containers.RepeatedCompositeFieldContainer[Reservation]
    cut_short: bool
    optimised: int
    moving: int
    moved_last_hour: int
    def __init__(self, position: _Optional[int] = ..., time_us: _Optional[int] = ..., policy_revision: _Optional[int] = ..., seconds: _Optional[float] = ..., action_seconds: _Optional[_Mapping[str, float]] = ..., placed: _Optional[int] = ..., preempted: _Optional[int] = ..., claims: _Optional[int] = ..., reservations: _Optional[_Iterable[_Union[Reservation, _Mapping]]] = ..., cut_short: _Optional[bool] = ..., optimised: _Optional[int] = ..., moving: _Optional[int] = ..., moved_last_hour: _Optional[int] = ...) -> None: ...

class Reservation(_message.Message):
    __slots__ = ("job", "queue", "nodes", "start_us")
    JOB_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    START_US_FIELD_NUMBER: _ClassVar[int]
    job: int
    queue: str
    nodes: int
    start_us: int
    def __init__(self, job: _Optional[int] = ..., queue: _Optional[str] = ..., nodes: _Optional[int] = ..., start_us: _Optional[int] = ...) -> None: ...

class QueueReport(_message.Message):
    __slots__ = ("name", "parent", "pool", "state", "queued", "running", "used", "demand", "guarantee", "deserved", "cap", "share", "past_share", "held_by")
    class UsedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class DemandEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class GuaranteeEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class DeservedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class CapEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class HeldByEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    QUEUED_FIELD_NUMBER: _ClassVar[int]
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    USED_FIELD_NUMBER: _ClassVar[int]
    DEMAND_FIELD_NUMBER: _ClassVar[int]
    GUARANTEE_FIELD_NUMBER: _ClassVar[int]
    DESERVED_FIELD_NUMBER: _ClassVar[int]
    CAP_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    PAST_SHARE_FIELD_NUMBER: _ClassVar[int]
    HELD_BY_FIELD_NUMBER: _ClassVar[int]
    name: str
    parent: str
    pool: str
    state: str
    queued: int
    running: int
    used: _containers.ScalarMap[str, float]
    demand: _containers.ScalarMap[str, float]
    guarantee: _containers.ScalarMap[str, float]
    deserved: _containers.ScalarMap[str, float]
    cap: _containers.ScalarMap[str, float]
    share: float
    past_share: float
    held_by: _containers.ScalarMap[str, int]
    def __init__(self, name: _Optional[str] = ..., parent: _Optional[str] = ..., pool: _Optional[str] = ..., state: _Optional[str] = ..., queued: _Optional[int] = ..., running: _Optional[int] = ..., used: _Optional[_Mapping[str, float]] = ..., demand: _Optional[_Mapping[str, float]] = ..., guarantee: _Optional[_Mapping[str, float]] = ..., deserved: _Optional[_Mapping[str, float]] = ..., cap: _Optional[_Mapping[str, float]] = ..., share: _Optional[float] = ..., past_share: _Optional[float] = ..., held_by: _Optional[_Mapping[str, int]] = ...) -> None: ...
