from moorage_wire import access_pb2 as _access_pb2
from moorage_wire import data_pb2 as _data_pb2
from moorage_wire import health_pb2 as _health_pb2
from moorage_wire import model_pb2 as _model_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ExecutorState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    EXECUTOR_STATE_UNSPECIFIED: _ClassVar[ExecutorState]
    EXECUTOR_READY: _ClassVar[ExecutorState]
    EXECUTOR_CLEARING: _ClassVar[ExecutorState]
    EXECUTOR_LOST: _ClassVar[ExecutorState]

class Gate(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    GATE_UNSPECIFIED: _ClassVar[Gate]
    GATE_HOLD: _ClassVar[Gate]
    GATE_DEPENDENCIES: _ClassVar[Gate]
    GATE_MEMBERS: _ClassVar[Gate]
EXECUTOR_STATE_UNSPECIFIED: ExecutorState
EXECUTOR_READY: ExecutorState
EXECUTOR_CLEARING: ExecutorState
EXECUTOR_LOST: ExecutorState
GATE_UNSPECIFIED: Gate
GATE_HOLD: Gate
GATE_DEPENDENCIES: Gate
GATE_MEMBERS: Gate

class Commit(_message.Message):
    __slots__ = ("format", "epoch", "time_us", "events", "receipts")
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    TIME_US_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    format: int
    epoch: int
    time_us: int
    events: _containers.RepeatedCompositeFieldContainer[Event]
    receipts: _containers.RepeatedCompositeFieldContainer[Receipt]
    def __init__(self, format: _Optional[int] = ..., epoch: _Optional[int] = ..., time_us: _Optional[int] = ..., events: _Optional[_Iterable[_Union[Event, _Mapping]]] = ..., receipts: _Optional[_Iterable[_Union[Receipt, _Mapping]]] = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ("actor", "traceparent", "leader_elected", "queue_saved", "queue_deleted", "executor_changed", "submitted", "leased", "started", "stopping", "ended", "cancelled", "forgotten", "spec_floor_raised", "policy_applied", "claimed", "unclaimed", "cordoned", "gated", "reopened", "amended", "application_saved", "chunks_declared", "chunks_removed", "inputs_assigned", "health_changed", "noted", "pause_switched", "restored", "joined", "retry_policy_saved", "retry_policy_deleted", "user_saved", "user_deleted", "group_saved", "group_deleted", "token_saved", "token_revoked")
    ACTOR_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    LEADER_ELECTED_FIELD_NUMBER: _ClassVar[int]
    QUEUE_SAVED_FIELD_NUMBER: _ClassVar[int]
    QUEUE_DELETED_FIELD_NUMBER: _ClassVar[int]
    EXECUTOR_CHANGED_FIELD_NUMBER: _ClassVar[int]
    SUBMITTED_FIELD_NUMBER: _ClassVar[int]
    LEASED_FIELD_NUMBER: _ClassVar[int]
    STARTED_FIELD_NUMBER: _ClassVar[int]
    STOPPING_FIELD_NUMBER: _ClassVar[int]
    ENDED_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    FORGOTTEN_FIELD_NUMBER: _ClassVar[int]
    SPEC_FLOOR_RAISED_FIELD_NUMBER: _ClassVar[int]
    POLICY_APPLIED_FIELD_NUMBER: _ClassVar[int]
    CLAIMED_FIELD_NUMBER: _ClassVar[int]
    UNCLAIMED_FIELD_NUMBER: _ClassVar[int]
    CORDONED_FIELD_NUMBER: _ClassVar[int]
    GATED_FIELD_NUMBER: _ClassVar[int]
    REOPENED_FIELD_NUMBER: _ClassVar[int]
    AMENDED_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_SAVED_FIELD_NUMBER: _ClassVar[int]
    CHUNKS_DECLARED_FIELD_NUMBER: _ClassVar[int]
    CHUNKS_REMOVED_FIELD_NUMBER: _ClassVar[int]
    INPUTS_ASSIGNED_FIELD_NUMBER: _ClassVar[int]
    HEALTH_CHANGED_FIELD_NUMBER: _ClassVar[int]
    NOTED_FIELD_NUMBER: _ClassVar[int]
    PAUSE_SWITCHED_FIELD_NUMBER: _ClassVar[int]
    RESTORED_FIELD_NUMBER: _ClassVar[int]
    JOINED_FIELD_NUMBER: _ClassVar[int]
    RETRY_POLICY_SAVED_FIELD_NUMBER: _ClassVar[int]
    RETRY_POLICY_DELETED_FIELD_NUMBER: _ClassVar[int]
    USER_SAVED_FIELD_NUMBER: _ClassVar[int]
    USER_DELETED_FIELD_NUMBER: _ClassVar[int]
    GROUP_SAVED_FIELD_NUMBER: _ClassVar[int]
    GROUP_DELETED_FIELD_NUMBER: _ClassVar[int]
    TOKEN_SAVED_FIELD_NUMBER: _ClassVar[int]
    TOKEN_REVOKED_FIELD_NUMBER: _ClassVar[int]
    actor: str
    traceparent: str
    leader_elected: LeaderElected
    queue_saved: _model_pb2.Queue
    queue_deleted: _model_pb2.Queue
    executor_changed: ExecutorChanged
    submitted: Submitted
    leased: Leased
    started: Started
    stopping: Stopping
    ended: Ended
    cancelled: Cancelled
    forgotten: Forgotten
    spec_floor_raised: SpecFloorRaised
    policy_applied: PolicyApplied
    claimed: Claimed
    unclaimed: Unclaimed
    cordoned: Cordoned
    gated: Gated
    reopened: Reopened
    amended: Amended
    application_saved: _model_pb2.Application
    chunks_declared: _data_pb2.ChunksDeclared
    chunks_removed: _data_pb2.ChunksRemoved
    inputs_assigned: _data_pb2.InputsAssigned
    health_changed: _health_pb2.HealthChanged
    noted: Noted
    pause_switched: PauseSwitched
    restored: Restored
    joined: Joined
    retry_policy_saved: _model_pb2.RetryPolicy
    retry_policy_deleted: str
    user_saved: _access_pb2.User
    user_deleted: _access_pb2.User
    group_saved: _access_pb2.Group
    group_deleted: _access_pb2.Group
    token_saved: _access_pb2.Token
    token_revoked: _access_pb2.Token
    def __init__(self, actor: _Optional[str] = ..., traceparent: _Optional[str] = ..., leader_elected: _Optional[_Union[LeaderElected, _Mapping]] = ..., queue_saved: _Optional[_Union[_model_pb2.Queue, _Mapping]] = ..., queue_deleted: _Optional[_Union[_model_pb2.Queue, _Mapping]] = ..., executor_changed: _Optional[_Union[ExecutorChanged, _Mapping]] = ..., submitted: _Optional[_Union[Submitted, _Mapping]] = ..., leased: _Optional[_Union[Leased, _Mapping]] = ..., started: _Optional[_Union[Started, _Mapping]] = ..., stopping: _Optional[_Union[Stopping, _Mapping]] = ..., ended: _Optional[_Union[Ended, _Mapping]] = ..., cancelled: _Optional[_Union[Cancelled, _Mapping]] = ..., forgotten: _Optional[_Union[Forgotten, _Mapping]] = ..., spec_floor_raised: _Optional[_Union[SpecFloorRaised, _Mapping]] = ..., policy_applied: _Optional[_Union[PolicyApplied, _Mapping]] = ..., claimed: _Optional[_Union[Claimed, _Mapping]] = ..., unclaimed: _Optional[_Union[Unclaimed, _Mapping]] = ..., cordoned: _Optional[_Union[Cordoned, _Mapping]] = ..., gated: _Optional[_Union[Gated, _Mapping]] = ..., reopened: _Optional[_Union[Reopened, _Mapping]] = ..., amended: _Optional[_Union[Amended, _Mapping]] = ..., application_saved: _Optional[_Union[_model_pb2.Application, _Mapping]] = ..., chunks_declared: _Optional[_Union[_data_pb2.ChunksDeclared, _Mapping]] = ..., chunks_removed: _Optional[_Union[_data_pb2.ChunksRemoved, _Mapping]] = ..., inputs_assigned: _Optional[_Union[_data_pb2.InputsAssigned, _Mapping]] = ..., health_changed: _Optional[_Union[_health_pb2.HealthChanged, _Mapping]] = ..., noted: _Optional[_Union[Noted, _Mapping]] = ..., pause_switched: _Optional[_Union[PauseSwitched, _Mapping]] = ..., restored: _Optional[_Union[Restored, _Mapping]] = ..., joined: _Optional[_Union[Joined, _Mapping]] = ..., retry_policy_saved: _Optional[_Union[_model_pb2.RetryPolicy, _Mapping]] = ..., retry_policy_deleted: _Optional[str] = ..., user_saved: _Optional[_Union[_access_pb2.User, _Mapping]] = ..., user_deleted: _Optional[_Union[_access_pb2.User, _Mapping]] = ..., group_saved: _Optional[_Union[_access_pb2.Group, _Mapping]] = ..., group_deleted: _Optional[_Union[_access_pb2.Group, _Mapping]] = ..., token_saved: _Optional[_Union[_access_pb2.Token, _Mapping]] = ..., token_revoked: _Optional[_Union[_access_pb2.Token, _Mapping]] = ...) -> None: ...

class Receipt(_message.Message):
    __slots__ = ("command_id", "reply", "time_us")
    COMMAND_ID_FIELD_NUMBER: _ClassVar[int]
    REPLY_FIELD_NUMBER: _ClassVar[int]
    TIME_US_FIELD_NUMBER: _ClassVar[int]
    command_id: bytes
    reply: bytes
    time_us: int
    def __init__(self, command_id: _Optional[bytes] = ..., reply: _Optional[bytes] = ..., time_us: _Optional[int] = ...) -> None: ...

class LeaderElected(_message.Message):
    __slots__ = ("leader",)
    LEADER_FIELD_NUMBER: _ClassVar[int]
    leader: str
    def __init__(self, leader: _Optional[str] = ...) -> None: ...

class ExecutorChanged(_message.Message):
    __slots__ = ("executor", "state", "session", "instance", "simulated", "nodes", "hello_us", "loss_seconds")
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    INSTANCE_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    HELLO_US_FIELD_NUMBER: _ClassVar[int]
    LOSS_SECONDS_FIELD_NUMBER: _ClassVar[int]
    executor: str
    state: ExecutorState
    session: int
    instance: str
    simulated: bool
    nodes: _containers.RepeatedCompositeFieldContainer[NumberedNode]
    hello_us: int
    loss_seconds: int
    def __init__(self, executor: _Optional[str] = ..., state: _Optional[_Union[ExecutorState, str]] = ..., session: _Optional[int] = ..., instance: _Optional[str] = ..., simulated: _Optional[bool] = ..., nodes: _Optional[_Iterable[_Union[NumberedNode, _Mapping]]] = ..., hello_us: _Optional[int] = ..., loss_seconds: _Optional[int] = ...) -> None: ...

class NumberedNode(_message.Message):
    __slots__ = ("number", "node", "removed")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    REMOVED_FIELD_NUMBER: _ClassVar[int]
    number: int
    node: _model_pb2.Node
    removed: bool
    def __init__(self, number: _Optional[int] = ..., node: _Optional[_Union[_model_pb2.Node, _Mapping]] = ..., removed: _Optional[bool] = ...) -> None: ...

class Shape(_message.Message):
    __slots__ = ("requests", "selectors", "tolerations", "needs_images", "any_of", "pool", "needs_pods", "executor")
    class RequestsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    SELECTORS_FIELD_NUMBER: _ClassVar[int]
    TOLERATIONS_FIELD_NUMBER: _ClassVar[int]
    NEEDS_IMAGES_FIELD_NUMBER: _ClassVar[int]
    ANY_OF_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    NEEDS_PODS_FIELD_NUMBER: _ClassVar[int]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    requests: _containers.ScalarMap[str, int]
    selectors: _containers.RepeatedCompositeFieldContainer[_model_pb2.Selector]
    tolerations: _containers.RepeatedCompositeFieldContainer[_model_pb2.Toleration]
    needs_images: bool
    any_of: _containers.RepeatedCompositeFieldContainer[_model_pb2.Affinity]
    pool: str
    needs_pods: bool
    executor: str
    def __init__(self, requests: _Optional[_Mapping[str, int]] = ..., selectors: _Optional[_Iterable[_Union[_model_pb2.Selector, _Mapping]]] = ..., tolerations: _Optional[_Iterable[_Union[_model_pb2.Toleration, _Mapping]]] = ..., needs_images: _Optional[bool] = ..., any_of: _Optional[_Iterable[_Union[_model_pb2.Affinity, _Mapping]]] = ..., pool: _Optional[str] = ..., needs_pods: _Optional[bool] = ..., executor: _Optional[str] = ...) -> None: ...

class Terms(_message.Message):
    __slots__ = ("queue", "job_set", "shape", "priority", "gang_size", "time_limit_us", "priority_class", "gang_min", "same", "near", "start_timeout_us", "composition", "retry", "gang_rules", "max_running", "max_failures", "avoided_nodes", "never_requeued", "must_fit", "fallback_class", "gang_id", "locality", "movable")
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    JOB_SET_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    GANG_SIZE_FIELD_NUMBER: _ClassVar[int]
    TIME_LIMIT_US_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_CLASS_FIELD_NUMBER: _ClassVar[int]
    GANG_MIN_FIELD_NUMBER: _ClassVar[int]
    SAME_FIELD_NUMBER: _ClassVar[int]
    NEAR_FIELD_NUMBER: _ClassVar[int]
    START_TIMEOUT_US_FIELD_NUMBER: _ClassVar[int]
    COMPOSITION_FIELD_NUMBER: _ClassVar[int]
    RETRY_FIELD_NUMBER: _ClassVar[int]
    GANG_RULES_FIELD_NUMBER: _ClassVar[int]
    MAX_RUNNING_FIELD_NUMBER: _ClassVar[int]
    MAX_FAILURES_FIELD_NUMBER: _ClassVar[int]
    AVOIDED_NODES_FIELD_NUMBER: _ClassVar[int]
    NEVER_REQUEUED_FIELD_NUMBER: _ClassVar[int]
    MUST_FIT_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_CLASS_FIELD_NUMBER: _ClassVar[int]
    GANG_ID_FIELD_NUMBER: _ClassVar[int]
    LOCALITY_FIELD_NUMBER: _ClassVar[int]
    MOVABLE_FIELD_NUMBER: _ClassVar[int]
    queue: str
    job_set: str
    shape: Shape
    priority: int
    gang_size: int
    time_limit_us: int
    priority_class: _model_pb2.PriorityClass
    gang_min: int
    same: str
    near: _containers.RepeatedScalarFieldContainer[str]
    start_timeout_us: int
    composition: int
    retry: _model_pb2.Retry
    gang_rules: _model_pb2.GangRules
    max_running: int
    max_failures: int
    avoided_nodes: _containers.RepeatedScalarFieldContainer[int]
    never_requeued: bool
    must_fit: bool
    fallback_class: str
    gang_id: str
    locality: _data_pb2.Locality
    movable: bool
    def __init__(self, queue: _Optional[str] = ..., job_set: _Optional[str] = ..., shape: _Optional[_Union[Shape, _Mapping]] = ..., priority: _Optional[int] = ..., gang_size: _Optional[int] = ..., time_limit_us: _Optional[int] = ..., priority_class: _Optional[_Union[_model_pb2.PriorityClass, _Mapping]] = ..., gang_min: _Optional[int] = ..., same: _Optional[str] = ..., near: _Optional[_Iterable[str]] = ..., start_timeout_us: _Optional[int] = ..., composition: _Optional[int] = ..., retry: _Optional[_Union[_model_pb2.Retry, _Mapping]] = ..., gang_rules: _Optional[_Union[_model_pb2.GangRules, _Mapping]] = ..., max_running: _Optional[int] = ..., max_failures: _Optional[int] = ..., avoided_nodes: _Optional[_Iterable[int]] = ..., never_requeued: _Optional[bool] = ..., must_fit: _Optional[bool] = ..., fallback_class: _Optional[str] = ..., gang_id: _Optional[str] = ..., locality: _Optional[_Union[_data_pb2.Locality, _Mapping]] = ..., movable: _Optional[bool] = ...) -> None: ...

class Submitted(_message.Message):
    __slots__ = ("first_job", "spec_block", "terms", "entry", "terms_index", "count", "name_hash", "key_low", "key_high", "joins", "held", "dependencies", "is_vacant")
    FIRST_JOB_FIELD_NUMBER: _ClassVar[int]
    SPEC_BLOCK_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    TERMS_INDEX_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    NAME_HASH_FIELD_NUMBER: _ClassVar[int]
    KEY_LOW_FIELD_NUMBER: _ClassVar[int]
    KEY_HIGH_FIELD_NUMBER: _ClassVar[int]
    JOINS_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    DEPENDENCIES_FIELD_NUMBER: _ClassVar[int]
    IS_VACANT_FIELD_NUMBER: _ClassVar[int]
    first_job: int
    spec_block: int
    terms: _containers.RepeatedCompositeFieldContainer[Terms]
    entry: bytes
    terms_index: bytes
    count: bytes
    name_hash: bytes
    key_low: bytes
    key_high: bytes
    joins: bytes
    held: Gated
    dependencies: Dependencies
    is_vacant: bool
    def __init__(self, first_job: _Optional[int] = ..., spec_block: _Optional[int] = ..., terms: _Optional[_Iterable[_Union[Terms, _Mapping]]] = ..., entry: _Optional[bytes] = ..., terms_index: _Optional[bytes] = ..., count: _Optional[bytes] = ..., name_hash: _Optional[bytes] = ..., key_low: _Optional[bytes] = ..., key_high: _Optional[bytes] = ..., joins: _Optional[bytes] = ..., held: _Optional[_Union[Gated, _Mapping]] = ..., dependencies: _Optional[_Union[Dependencies, _Mapping]] = ..., is_vacant: _Optional[bool] = ...) -> None: ...

class Joined(_message.Message):
    __slots__ = ("gang", "spec_block", "entry", "key_low", "key_high")
    GANG_FIELD_NUMBER: _ClassVar[int]
    SPEC_BLOCK_FIELD_NUMBER: _ClassVar[int]
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    KEY_LOW_FIELD_NUMBER: _ClassVar[int]
    KEY_HIGH_FIELD_NUMBER: _ClassVar[int]
    gang: Gathering
    spec_block: int
    entry: bytes
    key_low: bytes
    key_high: bytes
    def __init__(self, gang: _Optional[_Union[Gathering, _Mapping]] = ..., spec_block: _Optional[int] = ..., entry: _Optional[bytes] = ..., key_low: _Optional[bytes] = ..., key_high: _Optional[bytes] = ...) -> None: ...

class Gathering(_message.Message):
    __slots__ = ("queue", "gang_id", "first_job", "present")
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    GANG_ID_FIELD_NUMBER: _ClassVar[int]
    FIRST_JOB_FIELD_NUMBER: _ClassVar[int]
    PRESENT_FIELD_NUMBER: _ClassVar[int]
    queue: str
    gang_id: str
    first_job: int
    present: int
    def __init__(self, queue: _Optional[str] = ..., gang_id: _Optional[str] = ..., first_job: _Optional[int] = ..., present: _Optional[int] = ...) -> None: ...

class Dependencies(_message.Message):
    __slots__ = ("dependant", "first", "count", "condition")
    DEPENDANT_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    CONDITION_FIELD_NUMBER: _ClassVar[int]
    dependant: bytes
    first: bytes
    count: bytes
    condition: bytes
    def __init__(self, dependant: _Optional[bytes] = ..., first: _Optional[bytes] = ..., count: _Optional[bytes] = ..., condition: _Optional[bytes] = ...) -> None: ...

class Gated(_message.Message):
    __slots__ = ("first", "count", "gate", "closed")
    FIRST_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    GATE_FIELD_NUMBER: _ClassVar[int]
    CLOSED_FIELD_NUMBER: _ClassVar[int]
    first: bytes
    count: bytes
    gate: Gate
    closed: bool
    def __init__(self, first: _Optional[bytes] = ..., count: _Optional[bytes] = ..., gate: _Optional[_Union[Gate, str]] = ..., closed: _Optional[bool] = ...) -> None: ...

class Reopened(_message.Message):
    __slots__ = ("first", "count", "by_request")
    FIRST_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    BY_REQUEST_FIELD_NUMBER: _ClassVar[int]
    first: bytes
    count: bytes
    by_request: bool
    def __init__(self, first: _Optional[bytes] = ..., count: _Optional[bytes] = ..., by_request: _Optional[bool] = ...) -> None: ...

class Amended(_message.Message):
    __slots__ = ("first", "count", "terms_index", "terms", "is_reprioritized")
    FIRST_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    TERMS_INDEX_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    IS_REPRIORITIZED_FIELD_NUMBER: _ClassVar[int]
    first: bytes
    count: bytes
    terms_index: bytes
    terms: _containers.RepeatedCompositeFieldContainer[Terms]
    is_reprioritized: bool
    def __init__(self, first: _Optional[bytes] = ..., count: _Optional[bytes] = ..., terms_index: _Optional[bytes] = ..., terms: _Optional[_Iterable[_Union[Terms, _Mapping]]] = ..., is_reprioritized: _Optional[bool] = ...) -> None: ...

class Leased(_message.Message):
    __slots__ = ("job", "attempt", "node", "devices")
    JOB_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    job: bytes
    attempt: bytes
    node: bytes
    devices: bytes
    def __init__(self, job: _Optional[bytes] = ..., attempt: _Optional[bytes] = ..., node: _Optional[bytes] = ..., devices: _Optional[bytes] = ...) -> None: ...

class Started(_message.Message):
    __slots__ = ("job", "attempt", "time_us")
    JOB_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    TIME_US_FIELD_NUMBER: _ClassVar[int]
    job: bytes
    attempt: bytes
    time_us: bytes
    def __init__(self, job: _Optional[bytes] = ..., attempt: _Optional[bytes] = ..., time_us: _Optional[bytes] = ...) -> None: ...

class Stopping(_message.Message):
    __slots__ = ("job", "attempt", "cause", "claimant")
    JOB_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    CLAIMANT_FIELD_NUMBER: _ClassVar[int]
    job: bytes
    attempt: bytes
    cause: _model_pb2.Cause
    claimant: bytes
    def __init__(self, job: _Optional[bytes] = ..., attempt: _Optional[bytes] = ..., cause: _Optional[_Union[_model_pb2.Cause, str]] = ..., claimant: _Optional[bytes] = ...) -> None: ...

class Claimed(_message.Message):
    __slots__ = ("job", "node", "devices", "moving")
    JOB_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    MOVING_FIELD_NUMBER: _ClassVar[int]
    job: bytes
    node: bytes
    devices: bytes
    moving: bool
    def __init__(self, job: _Optional[bytes] = ..., node: _Optional[bytes] = ..., devices: _Optional[bytes] = ..., moving: _Optional[bool] = ...) -> None: ...

class Unclaimed(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: bytes
    def __init__(self, job: _Optional[bytes] = ...) -> None: ...

class Cordoned(_message.Message):
    __slots__ = ("executor", "nodes", "cordon")
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    CORDON_FIELD_NUMBER: _ClassVar[int]
    executor: str
    nodes: _containers.RepeatedScalarFieldContainer[int]
    cordon: _model_pb2.Cordon
    def __init__(self, executor: _Optional[str] = ..., nodes: _Optional[_Iterable[int]] = ..., cordon: _Optional[_Union[_model_pb2.Cordon, str]] = ...) -> None: ...

class PolicyApplied(_message.Message):
    __slots__ = ("revision", "source", "origin", "floating", "half_life_us", "time_us", "actor", "file_digest")
    class FloatingEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    REVISION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    FLOATING_FIELD_NUMBER: _ClassVar[int]
    HALF_LIFE_US_FIELD_NUMBER: _ClassVar[int]
    TIME_US_FIELD_NUMBER: _ClassVar[int]
    ACTOR_FIELD_NUMBER: _ClassVar[int]
    FILE_DIGEST_FIELD_NUMBER: _ClassVar[int]
    revision: int
    source: str
    origin: str
    floating: _containers.ScalarMap[str, int]
    half_life_us: int
    time_us: int
    actor: str
    file_digest: bytes
    def __init__(self, revision: _Optional[int] = ..., source: _Optional[str] = ..., origin: _Optional[str] = ..., floating: _Optional[_Mapping[str, int]] = ..., half_life_us: _Optional[int] = ..., time_us: _Optional[int] = ..., actor: _Optional[str] = ..., file_digest: _Optional[bytes] = ...) -> None: ...

class Ended(_message.Message):
    __slots__ = ("job", "attempt", "state", "cause", "exit_code", "time_us", "detail", "backoff_us", "cpu_us", "peak_memory", "gpu_us", "charged")
    class DetailEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: str
        def __init__(self, key: _Optional[int] = ..., value: _Optional[str] = ...) -> None: ...
    JOB_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    TIME_US_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    BACKOFF_US_FIELD_NUMBER: _ClassVar[int]
    CPU_US_FIELD_NUMBER: _ClassVar[int]
    PEAK_MEMORY_FIELD_NUMBER: _ClassVar[int]
    GPU_US_FIELD_NUMBER: _ClassVar[int]
    CHARGED_FIELD_NUMBER: _ClassVar[int]
    job: bytes
    attempt: bytes
    state: bytes
    cause: bytes
    exit_code: bytes
    time_us: bytes
    detail: _containers.ScalarMap[int, str]
    backoff_us: bytes
    cpu_us: bytes
    peak_memory: bytes
    gpu_us: bytes
    charged: bytes
    def __init__(self, job: _Optional[bytes] = ..., attempt: _Optional[bytes] = ..., state: _Optional[bytes] = ..., cause: _Optional[bytes] = ..., exit_code: _Optional[bytes] = ..., time_us: _Optional[bytes] = ..., detail: _Optional[_Mapping[int, str]] = ..., backoff_us: _Optional[bytes] = ..., cpu_us: _Optional[bytes] = ..., peak_memory: _Optional[bytes] = ..., gpu_us: _Optional[bytes] = ..., charged: _Optional[bytes] = ...) -> None: ...

class Cancelled(_message.Message):
    __slots__ = ("first", "count", "cause", "blamed", "blamed_state", "detail")
    FIRST_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    BLAMED_FIELD_NUMBER: _ClassVar[int]
    BLAMED_STATE_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    first: bytes
    count: bytes
    cause: _model_pb2.Cause
    blamed: bytes
    blamed_state: bytes
    detail: str
    def __init__(self, first: _Optional[bytes] = ..., count: _Optional[bytes] = ..., cause: _Optional[_Union[_model_pb2.Cause, str]] = ..., blamed: _Optional[bytes] = ..., blamed_state: _Optional[bytes] = ..., detail: _Optional[str] = ...) -> None: ...

class Noted(_message.Message):
    __slots__ = ("first", "count", "note")
    FIRST_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    first: bytes
    count: bytes
    note: Note
    def __init__(self, first: _Optional[bytes] = ..., count: _Optional[bytes] = ..., note: _Optional[_Union[Note, _Mapping]] = ...) -> None: ...

class Note(_message.Message):
    __slots__ = ("cancel", "preempt", "priority", "rejection", "pod", "attempt")
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    PREEMPT_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    REJECTION_FIELD_NUMBER: _ClassVar[int]
    POD_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    cancel: str
    preempt: str
    priority: int
    rejection: str
    pod: _model_pb2.PodReport
    attempt: int
    def __init__(self, cancel: _Optional[str] = ..., preempt: _Optional[str] = ..., priority: _Optional[int] = ..., rejection: _Optional[str] = ..., pod: _Optional[_Union[_model_pb2.PodReport, _Mapping]] = ..., attempt: _Optional[int] = ...) -> None: ...

class Forgotten(_message.Message):
    __slots__ = ("ended_before_us",)
    ENDED_BEFORE_US_FIELD_NUMBER: _ClassVar[int]
    ended_before_us: int
    def __init__(self, ended_before_us: _Optional[int] = ...) -> None: ...

class SpecFloorRaised(_message.Message):
    __slots__ = ("floor",)
    FLOOR_FIELD_NUMBER: _ClassVar[int]
    floor: int
    def __init__(self, floor: _Optional[int] = ...) -> None: ...

class PauseSwitched(_message.Message):
    __slots__ = ("paused", "reason")
    PAUSED_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    paused: bool
    reason: str
    def __init__(self, paused: _Optional[bool] = ..., reason: _Optional[str] = ...) -> None: ...

class Restored(_message.Message):
    __slots__ = ("incarnation", "position", "next_job")
    INCARNATION_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    NEXT_JOB_FIELD_NUMBER: _ClassVar[int]
    incarnation: str
    position: int
    next_job: int
    def __init__(self, incarnation: _Optional[str] = ..., position: _Optional[int] = ..., next_job: _Optional[int] = ...) -> None: ...

class SpecBlock(_message.Message):
    __slots__ = ("format", "traceparent", "specs")
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    SPECS_FIELD_NUMBER: _ClassVar[int]
    format: int
    traceparent: str
    specs: _containers.RepeatedCompositeFieldContainer[_model_pb2.JobSpec]
    def __init__(self, format: _Optional[int] = ..., traceparent: _Optional[str] = ..., specs: _Optional[_Iterable[_Union[_model_pb2.JobSpec, _Mapping]]] = ...) -> None: ...

class SnapshotChunk(_message.Message):
    __slots__ = ("format", "position", "index", "count", "first_sequence", "data", "time_us")
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    FIRST_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    TIME_US_FIELD_NUMBER: _ClassVar[int]
    format: int
    position: int
    index: int
    count: int
    first_sequence: int
    data: bytes
    time_us: int
    def __init__(self, format: _Optional[int] = ..., position: _Optional[int] = ..., index: _Optional[int] = ..., count: _Optional[int] = ..., first_sequence: _Optional[int] = ..., data: _Optional[bytes] = ..., time_us: _Optional[int] = ...) -> None: ...

class SnapshotHead(_message.Message):
    __slots__ = ("position", "epoch", "leader", "time_us", "next_job", "spec_floor", "queues", "executors", "lines", "job_sets", "receipts", "job_count", "columns", "policy", "claims", "cordons", "past_usage", "dependencies", "applications", "reliability", "pause", "restores", "gatherings", "retry_policies", "data", "users", "groups", "tokens", "moved_us")
    POSITION_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    LEADER_FIELD_NUMBER: _ClassVar[int]
    TIME_US_FIELD_NUMBER: _ClassVar[int]
    NEXT_JOB_FIELD_NUMBER: _ClassVar[int]
    SPEC_FLOOR_FIELD_NUMBER: _ClassVar[int]
    QUEUES_FIELD_NUMBER: _ClassVar[int]
    EXECUTORS_FIELD_NUMBER: _ClassVar[int]
    LINES_FIELD_NUMBER: _ClassVar[int]
    JOB_SETS_FIELD_NUMBER: _ClassVar[int]
    RECEIPTS_FIELD_NUMBER: _ClassVar[int]
    JOB_COUNT_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    CLAIMS_FIELD_NUMBER: _ClassVar[int]
    CORDONS_FIELD_NUMBER: _ClassVar[int]
    PAST_USAGE_FIELD_NUMBER: _ClassVar[int]
    DEPENDENCIES_FIELD_NUMBER: _ClassVar[int]
    APPLICATIONS_FIELD_NUMBER: _ClassVar[int]
    RELIABILITY_FIELD_NUMBER: _ClassVar[int]
    PAUSE_FIELD_NUMBER: _ClassVar[int]
    RESTORES_FIELD_NUMBER: _ClassVar[int]
    GATHERINGS_FIELD_NUMBER: _ClassVar[int]
    RETRY_POLICIES_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    USERS_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    MOVED_US_FIELD_NUMBER: _ClassVar[int]
    position: int
    epoch: int
    leader: str
    time_us: int
    next_job: int
    spec_floor: int
    queues: _containers.RepeatedCompositeFieldContainer[_model_pb2.Queue]
    executors: _containers.RepeatedCompositeFieldContainer[ExecutorChanged]
    lines: _containers.RepeatedCompositeFieldContainer[Line]
    job_sets: _containers.RepeatedScalarFieldContainer[str]
    receipts: _containers.RepeatedCompositeFieldContainer[Receipt]
    job_count: int
    columns: _containers.RepeatedCompositeFieldContainer[Column]
    policy: PolicyApplied
    claims: Claimed
    cordons: _containers.RepeatedCompositeFieldContainer[Cordoned]
    past_usage: _containers.RepeatedCompositeFieldContainer[PastUsage]
    dependencies: Dependencies
    applications: _containers.RepeatedCompositeFieldContainer[_model_pb2.Application]
    reliability: _health_pb2.Reliability
    pause: PauseSwitched
    restores: _containers.RepeatedCompositeFieldContainer[Restored]
    gatherings: _containers.RepeatedCompositeFieldContainer[Gathering]
    retry_policies: _containers.RepeatedCompositeFieldContainer[_model_pb2.RetryPolicy]
    data: _data_pb2.DataState
    users: _containers.RepeatedCompositeFieldContainer[_access_pb2.User]
    groups: _containers.RepeatedCompositeFieldContainer[_access_pb2.Group]
    tokens: _containers.RepeatedCompositeFieldContainer[_access_pb2.Token]
    moved_us: bytes
    def __init__(self, position: _Optional[int] = ..., epoch: _Optional[int] = ..., leader: _Optional[str] = ..., time_us: _Optional[int] = ..., next_job: _Optional[int] = ..., spec_floor: _Optional[int] = ..., queues: _Optional[_Iterable[_Union[_model_pb2.Queue, _Mapping]]] = ..., executors: _Optional[_Iterable[_Union[ExecutorChanged, _Mapping]]] = ..., lines: _Optional[_Iterable[_Union[Line, _Mapping]]] = ..., job_sets: _Optional[_Iterable[str]] = ..., receipts: _Optional[_Iterable[_Union[Receipt, _Mapping]]] = ..., job_count: _Optional[int] = ..., columns: _Optional[_Iterable[_Union[Column, _Mapping]]] = ..., policy: _Optional[_Union[PolicyApplied, _Mapping]] = ..., claims: _Optional[_Union[Claimed, _Mapping]] = ..., cordons: _Optional[_Iterable[_Union[Cordoned, _Mapping]]] = ..., past_usage: _Optional[_Iterable[_Union[PastUsage, _Mapping]]] = ..., dependencies: _Optional[_Union[Dependencies, _Mapping]] = ..., applications: _Optional[_Iterable[_Union[_model_pb2.Application, _Mapping]]] = ..., reliability: _Optional[_Union[_health_pb2.Reliability, _Mapping]] = ..., pause: _Optional[_Union[PauseSwitched, _Mapping]] = ..., restores: _Optional[_Iterable[_Union[Restored, _Mapping]]] = ..., gatherings: _Optional[_Iterable[_Union[Gathering, _Mapping]]] = ..., retry_policies: _Optional[_Iterable[_Union[_model_pb2.RetryPolicy, _Mapping]]] = ..., data: _Optional[_Union[_data_pb2.DataState, _Mapping]] = ..., users: _Optional[_Iterable[_Union[_access_pb2.User, _Mapping]]] = ..., groups: _Optional[_Iterable[_Union[_access_pb2.Group, _Mapping]]] = ..., tokens: _Optional[_Iterable[_Union[_access_pb2.Token, _Mapping]]] = ..., moved_us: _Optional[bytes] = ...) -> None: ...

class PastUsage(_message.Message):
    __slots__ = ("queue", "amounts")
    class AmountsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    AMOUNTS_FIELD_NUMBER: _ClassVar[int]
    queue: str
    amounts: _containers.ScalarMap[str, float]
    def __init__(self, queue: _Optional[str] = ..., amounts: _Optional[_Mapping[str, float]] = ...) -> None: ...

class Line(_message.Message):
    __slots__ = ("terms", "user", "surplus_of", "limited_with")
    TERMS_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SURPLUS_OF_FIELD_NUMBER: _ClassVar[int]
    LIMITED_WITH_FIELD_NUMBER: _ClassVar[int]
    terms: Terms
    user: str
    surplus_of: int
    limited_with: int
    def __init__(self, terms: _Optional[_Union[Terms, _Mapping]] = ..., user: _Optional[str] = ..., surplus_of: _Optional[int] = ..., limited_with: _Optional[int] = ...) -> None: ...

class Column(_message.Message):
    __slots__ = ("name", "type")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    name: str
    type: str
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ...) -> None: ...
