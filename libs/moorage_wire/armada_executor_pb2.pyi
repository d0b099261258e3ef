import datetime

from google.protobuf import empty_pb2 as _empty_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from armada_client.k8s.io.api.core.v1 import generated_pb2 as _generated_pb2
from armada_client.k8s.io.apimachinery.pkg.api.resource import generated_pb2 as _generated_pb2_1
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FailureKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FAILURE_OF_PROGRAM: _ClassVar[FailureKind]
    FAILURE_BY_EVICTION: _ClassVar[FailureKind]
    FAILURE_OF_MEMORY: _ClassVar[FailureKind]
    FAILURE_BY_DEADLINE: _ClassVar[FailureKind]
FAILURE_OF_PROGRAM: FailureKind
FAILURE_BY_EVICTION: FailureKind
FAILURE_OF_MEMORY: FailureKind
FAILURE_BY_DEADLINE: FailureKind

class Snapshot(_message.Message):
    __slots__ = ("executor", "pool", "nodes", "most_leases", "other_runs")
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    MOST_LEASES_FIELD_NUMBER: _ClassVar[int]
    OTHER_RUNS_FIELD_NUMBER: _ClassVar[int]
    executor: str
    pool: str
    nodes: _containers.RepeatedCompositeFieldContainer[SnapshotNode]
    most_leases: int
    other_runs: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, executor: _Optional[str] = ..., pool: _Optional[str] = ..., nodes: _Optional[_Iterable[_Union[SnapshotNode, _Mapping]]] = ..., most_leases: _Optional[int] = ..., other_runs: _Optional[_Iterable[str]] = ...) -> None: ...

class SnapshotNode(_message.Message):
    __slots__ = ("name", "taints", "labels", "allocatable", "runs", "taken", "unschedulable", "pool")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class AllocatableEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _generated_pb2_1.Quantity
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_generated_pb2_1.Quantity, _Mapping]] = ...) -> None: ...
    class RunsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class TakenEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: Amounts
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[Amounts, _Mapping]] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    TAINTS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    ALLOCATABLE_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    TAKEN_FIELD_NUMBER: _ClassVar[int]
    UNSCHEDULABLE_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    name: str
    taints: _containers.RepeatedCompositeFieldContainer[_generated_pb2.Taint]
    labels: _containers.ScalarMap[str, str]
    allocatable: _containers.MessageMap[str, _generated_pb2_1.Quantity]
    runs: _containers.ScalarMap[str, int]
    taken: _containers.MessageMap[int, Amounts]
    unschedulable: bool
    pool: str
    def __init__(self, name: _Optional[str] = ..., taints: _Optional[_Iterable[_Union[_generated_pb2.Taint, _Mapping]]] = ..., labels: _Optional[_Mapping[str, str]] = ..., allocatable: _Optional[_Mapping[str, _generated_pb2_1.Quantity]] = ..., runs: _Optional[_Mapping[str, int]] = ..., taken: _Optional[_Mapping[int, Amounts]] = ..., unschedulable: _Optional[bool] = ..., pool: _Optional[str] = ...) -> None: ...

class Amounts(_message.Message):
    __slots__ = ("amounts",)
    class AmountsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _generated_pb2_1.Quantity
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_generated_pb2_1.Quantity, _Mapping]] = ...) -> None: ...
    AMOUNTS_FIELD_NUMBER: _ClassVar[int]
    amounts: _containers.MessageMap[str, _generated_pb2_1.Quantity]
    def __init__(self, amounts: _Optional[_Mapping[str, _generated_pb2_1.Quantity]] = ...) -> None: ...

class Order(_message.Message):
    __slots__ = ("lease", "cancel", "end")
    LEASE_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    lease: RunLease
    cancel: RunIds
    end: _empty_pb2.Empty
    def __init__(self, lease: _Optional[_Union[RunLease, _Mapping]] = ..., cancel: _Optional[_Union[RunIds, _Mapping]] = ..., end: _Optional[_Union[_empty_pb2.Empty, _Mapping]] = ...) -> None: ...

class RunIds(_message.Message):
    __slots__ = ("runs",)
    RUNS_FIELD_NUMBER: _ClassVar[int]
    runs: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, runs: _Optional[_Iterable[str]] = ...) -> None: ...

class RunLease(_message.Message):
    __slots__ = ("queue", "job_set", "user", "groups", "job", "run")
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    JOB_SET_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    queue: str
    job_set: str
    user: str
    groups: _containers.RepeatedScalarFieldContainer[str]
    job: LeasedJob
    run: str
    def __init__(self, queue: _Optional[str] = ..., job_set: _Optional[str] = ..., user: _Optional[str] = ..., groups: _Optional[_Iterable[str]] = ..., job: _Optional[_Union[LeasedJob, _Mapping]] = ..., run: _Optional[str] = ...) -> None: ...

class LeasedJob(_message.Message):
    __slots__ = ("metadata", "main", "objects", "id")
    METADATA_FIELD_NUMBER: _ClassVar[int]
    MAIN_FIELD_NUMBER: _ClassVar[int]
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    metadata: Metadata
    main: MainObject
    objects: _containers.RepeatedCompositeFieldContainer[FurtherObject]
    id: str
    def __init__(self, metadata: _Optional[_Union[Metadata, _Mapping]] = ..., main: _Optional[_Union[MainObject, _Mapping]] = ..., objects: _Optional[_Iterable[_Union[FurtherObject, _Mapping]]] = ..., id: _Optional[str] = ...) -> None: ...

class Metadata(_message.Message):
    __slots__ = ("executor", "namespace", "name", "annotations", "labels")
    class AnnotationsEntry(_message.Message):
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
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ANNOTATIONS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    executor: str
    namespace: str
    name: str
    annotations: _containers.ScalarMap[str, str]
    labels: _containers.ScalarMap[str, str]
    def __init__(self, executor: _Optional[str] = ..., namespace: _Optional[str] = ..., name: _Optional[str] = ..., annotations: _Optional[_Mapping[str, str]] = ..., labels: _Optional[_Mapping[str, str]] = ...) -> None: ...

class MainObject(_message.Message):
    __slots__ = ("pod",)
    POD_FIELD_NUMBER: _ClassVar[int]
    pod: PodHolder
    def __init__(self, pod: _Optional[_Union[PodHolder, _Mapping]] = ...) -> None: ...

class PodHolder(_message.Message):
    __slots__ = ("spec",)
    SPEC_FIELD_NUMBER: _ClassVar[int]
    spec: _generated_pb2.PodSpec
    def __init__(self, spec: _Optional[_Union[_generated_pb2.PodSpec, _Mapping]] = ...) -> None: ...

class FurtherObject(_message.Message):
    __slots__ = ("metadata", "ingress", "service")
    METADATA_FIELD_NUMBER: _ClassVar[int]
    INGRESS_FIELD_NUMBER: _ClassVar[int]
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    metadata: Metadata
    ingress: bytes
    service: bytes
    def __init__(self, metadata: _Optional[_Union[Metadata, _Mapping]] = ..., ingress: _Optional[bytes] = ..., service: _Optional[bytes] = ...) -> None: ...

class RunEvents(_message.Message):
    __slots__ = ("job_sets",)
    JOB_SETS_FIELD_NUMBER: _ClassVar[int]
    job_sets: _containers.RepeatedCompositeFieldContainer[JobSetRunEvents]
    def __init__(self, job_sets: _Optional[_Iterable[_Union[JobSetRunEvents, _Mapping]]] = ...) -> None: ...

class JobSetRunEvents(_message.Message):
    __slots__ = ("events",)
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[RunEvent]
    def __init__(self, events: _Optional[_Iterable[_Union[RunEvent, _Mapping]]] = ...) -> None: ...

class RunEvent(_message.Message):
    __slots__ = ("time", "running", "succeeded", "errors", "addresses")
    TIME_FIELD_NUMBER: _ClassVar[int]
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    SUCCEEDED_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    ADDRESSES_FIELD_NUMBER: _ClassVar[int]
    time: _timestamp_pb2.Timestamp
    running: RunMention
    succeeded: RunMention
    errors: RunErrors
    addresses: RunAddresses
    def __init__(self, time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., running: _Optional[_Union[RunMention, _Mapping]] = ..., succeeded: _Optional[_Union[RunMention, _Mapping]] = ..., errors: _Optional[_Union[RunErrors, _Mapping]] = ..., addresses: _Optional[_Union[RunAddresses, _Mapping]] = ...) -> None: ...

class RunMention(_message.Message):
    __slots__ = ("run",)
    RUN_FIELD_NUMBER: _ClassVar[int]
    run: str
    def __init__(self, run: _Optional[str] = ...) -> None: ...

class RunErrors(_message.Message):
    __slots__ = ("errors", "run")
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    errors: _containers.RepeatedCompositeFieldContainer[RunError]
    run: str
    def __init__(self, errors: _Optional[_Iterable[_Union[RunError, _Mapping]]] = ..., run: _Optional[str] = ...) -> None: ...

class RunError(_message.Message):
    __slots__ = ("terminal", "failure", "returned", "category", "subcategory")
    TERMINAL_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    RETURNED_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    SUBCATEGORY_FIELD_NUMBER: _ClassVar[int]
    terminal: bool
    failure: PodFailure
    returned: LeaseReturn
    category: str
    subcategory: str
    def __init__(self, terminal: _Optional[bool] = ..., failure: _Optional[_Union[PodFailure, _Mapping]] = ..., returned: _Optional[_Union[LeaseReturn, _Mapping]] = ..., category: _Optional[str] = ..., subcategory: _Optional[str] = ...) -> None: ...

class PodFailure(_message.Message):
    __slots__ = ("message", "containers", "kind")
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    CONTAINERS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    message: str
    containers: _containers.RepeatedCompositeFieldContainer[ContainerFailure]
    kind: FailureKind
    def __init__(self, message: _Optional[str] = ..., containers: _Optional[_Iterable[_Union[ContainerFailure, _Mapping]]] = ..., kind: _Optional[_Union[FailureKind, str]] = ...) -> None: ...

class ContainerFailure(_message.Message):
    __slots__ = ("metadata", "exit_code", "message", "reason", "kind")
    METADATA_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    metadata: Metadata
    exit_code: int
    message: str
    reason: str
    kind: FailureKind
    def __init__(self, metadata: _Optional[_Union[Metadata, _Mapping]] = ..., exit_code: _Optional[int] = ..., message: _Optional[str] = ..., reason: _Optional[str] = ..., kind: _Optional[_Union[FailureKind, str]] = ...) -> None: ...

class LeaseReturn(_message.Message):
    __slots__ = ("message", "attempted")
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTED_FIELD_NUMBER: _ClassVar[int]
    message: str
    attempted: bool
    def __init__(self, message: _Optional[str] = ..., attempted: _Optional[bool] = ...) -> None: ...

class RunAddresses(_message.Message):
    __slots__ = ("addresses", "run")
    class AddressesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: str
        def __init__(self, key: _Optional[int] = ..., value: _Optional[str] = ...) -> None: ...
    ADDRESSES_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    addresses: _containers.ScalarMap[int, str]
    run: str
    def __init__(self, addresses: _Optional[_Mapping[int, str]] = ..., run: _Optional[str] = ...) -> None: ...
