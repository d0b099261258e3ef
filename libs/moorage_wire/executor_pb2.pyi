from moorage_wire import data_pb2 as _data_pb2
from moorage_wire import files_pb2 as _files_pb2
from moorage_wire import load_pb2 as _load_pb2
from moorage_wire import model_pb2 as _model_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FromExecutor(_message.Message):
    __slots__ = ("hello", "credit", "reports", "output", "nodes", "load")
    HELLO_FIELD_NUMBER: _ClassVar[int]
    CREDIT_FIELD_NUMBER: _ClassVar[int]
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    LOAD_FIELD_NUMBER: _ClassVar[int]
    hello: Hello
    credit: int
    reports: Reports
    output: _containers.RepeatedCompositeFieldContainer[OutputReply]
    nodes: NodeChanges
    load: _load_pb2.LoadSamples
    def __init__(self, hello: _Optional[_Union[Hello, _Mapping]] = ..., credit: _Optional[int] = ..., reports: _Optional[_Union[Reports, _Mapping]] = ..., output: _Optional[_Iterable[_Union[OutputReply, _Mapping]]] = ..., nodes: _Optional[_Union[NodeChanges, _Mapping]] = ..., load: _Optional[_Union[_load_pb2.LoadSamples, _Mapping]] = ...) -> None: ...

class NodeChanges(_message.Message):
    __slots__ = ("offered", "removed")
    OFFERED_FIELD_NUMBER: _ClassVar[int]
    REMOVED_FIELD_NUMBER: _ClassVar[int]
    offered: _containers.RepeatedCompositeFieldContainer[_model_pb2.Node]
    removed: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, offered: _Optional[_Iterable[_Union[_model_pb2.Node, _Mapping]]] = ..., removed: _Optional[_Iterable[str]] = ...) -> None: ...

class Hello(_message.Message):
    __slots__ = ("executor", "instance", "incarnation", "nodes", "held", "simulated", "sent_us", "loss_seconds")
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    INSTANCE_FIELD_NUMBER: _ClassVar[int]
    INCARNATION_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    SENT_US_FIELD_NUMBER: _ClassVar[int]
    LOSS_SECONDS_FIELD_NUMBER: _ClassVar[int]
    executor: str
    instance: str
    incarnation: str
    nodes: _containers.RepeatedCompositeFieldContainer[_model_pb2.Node]
    held: Held
    simulated: bool
    sent_us: int
    loss_seconds: int
    def __init__(self, executor: _Optional[str] = ..., instance: _Optional[str] = ..., incarnation: _Optional[str] = ..., nodes: _Optional[_Iterable[_Union[_model_pb2.Node, _Mapping]]] = ..., held: _Optional[_Union[Held, _Mapping]] = ..., simulated: _Optional[bool] = ..., sent_us: _Optional[int] = ..., loss_seconds: _Optional[int] = ...) -> None: ...

class Held(_message.Message):
    __slots__ = ("job", "attempt", "ended")
    JOB_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    ENDED_FIELD_NUMBER: _ClassVar[int]
    job: _containers.RepeatedScalarFieldContainer[int]
    attempt: _containers.RepeatedScalarFieldContainer[int]
    ended: _containers.RepeatedScalarFieldContainer[bool]
    def __init__(self, job: _Optional[_Iterable[int]] = ..., attempt: _Optional[_Iterable[int]] = ..., ended: _Optional[_Iterable[bool]] = ...) -> None: ...

class Reports(_message.Message):
    __slots__ = ("batch", "job", "attempt", "started_us", "ended_us", "cause", "exit_code", "detail", "cpu_us", "peak_memory", "gpu_us", "pods", "chunks")
    class DetailEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: str
        def __init__(self, key: _Optional[int] = ..., value: _Optional[str] = ...) -> None: ...
    class PodsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: _model_pb2.PodReport
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[_model_pb2.PodReport, _Mapping]] = ...) -> None: ...
    class ChunksEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: _data_pb2.Chunks
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[_data_pb2.Chunks, _Mapping]] = ...) -> None: ...
    BATCH_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    STARTED_US_FIELD_NUMBER: _ClassVar[int]
    ENDED_US_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    CPU_US_FIELD_NUMBER: _ClassVar[int]
    PEAK_MEMORY_FIELD_NUMBER: _ClassVar[int]
    GPU_US_FIELD_NUMBER: _ClassVar[int]
    PODS_FIELD_NUMBER: _ClassVar[int]
    CHUNKS_FIELD_NUMBER: _ClassVar[int]
    batch: int
    job: _containers.RepeatedScalarFieldContainer[int]
    attempt: _containers.RepeatedScalarFieldContainer[int]
    started_us: _containers.RepeatedScalarFieldContainer[int]
    ended_us: _containers.RepeatedScalarFieldContainer[int]
    cause: _containers.RepeatedScalarFieldContainer[_model_pb2.Cause]
    exit_code: _containers.RepeatedScalarFieldContainer[int]
    detail: _containers.ScalarMap[int, str]
    cpu_us: _containers.RepeatedScalarFieldContainer[int]
    peak_memory: _containers.RepeatedScalarFieldContainer[int]
    gpu_us: _containers.RepeatedScalarFieldContainer[int]
    pods: _containers.MessageMap[int, _model_pb2.PodReport]
    chunks: _containers.MessageMap[int, _data_pb2.Chunks]
    def __init__(self, batch: _Optional[int] = ..., job: _Optional[_Iterable[int]] = ..., attempt: _Optional[_Iterable[int]] = ..., started_us: _Optional[_Iterable[int]] = ..., ended_us: _Optional[_Iterable[int]] = ..., cause: _Optional[_Iterable[_Union[_model_pb2.Cause, str]]] = ..., exit_code: _Optional[_Iterable[int]] = ..., detail: _Optional[_Mapping[int, str]] = ..., cpu_us: _Optional[_Iterable[int]] = ..., peak_memory: _Optional[_Iterable[int]] = ..., gpu_us: _Optional[_Iterable[int]] = ..., pods: _Optional[_Mapping[int, _model_pb2.PodReport]] = ..., chunks: _Optional[_Mapping[int, _data_pb2.Chunks]] = ...) -> None: ...

class ToExecutor(_message.Message):
    __slots__ = ("welcome", "acknowledged", "leases", "stops", "output")
    WELCOME_FIELD_NUMBER: _ClassVar[int]
    ACKNOWLEDGED_FIELD_NUMBER: _ClassVar[int]
    LEASES_FIELD_NUMBER: _ClassVar[int]
    STOPS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    welcome: Welcome
    acknowledged: int
    leases: Leases
    stops: Stops
    output: _containers.RepeatedCompositeFieldContainer[OutputRequest]
    def __init__(self, welcome: _Optional[_Union[Welcome, _Mapping]] = ..., acknowledged: _Optional[int] = ..., leases: _Optional[_Union[Leases, _Mapping]] = ..., stops: _Optional[_Union[Stops, _Mapping]] = ..., output: _Optional[_Iterable[_Union[OutputRequest, _Mapping]]] = ...) -> None: ...

class Welcome(_message.Message):
    __slots__ = ("incarnation",)
    INCARNATION_FIELD_NUMBER: _ClassVar[int]
    incarnation: str
    def __init__(self, incarnation: _Optional[str] = ...) -> None: ...

class Leases(_message.Message):
    __slots__ = ("job", "attempt", "node", "devices", "member", "spec", "specs", "rendezvous", "traceparent", "grant", "grants", "parameters", "node_names", "inputs")
    class RendezvousEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: Rendezvous
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[Rendezvous, _Mapping]] = ...) -> None: ...
    class TraceparentEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: str
        def __init__(self, key: _Optional[int] = ..., value: _Optional[str] = ...) -> None: ...
    class ParametersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: Values
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[Values, _Mapping]] = ...) -> None: ...
    class InputsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: _data_pb2.Chunks
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[_data_pb2.Chunks, _Mapping]] = ...) -> None: ...
    JOB_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    MEMBER_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    SPECS_FIELD_NUMBER: _ClassVar[int]
    RENDEZVOUS_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    GRANT_FIELD_NUMBER: _ClassVar[int]
    GRANTS_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    NODE_NAMES_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    job: _containers.RepeatedScalarFieldContainer[int]
    attempt: _containers.RepeatedScalarFieldContainer[int]
    node: _containers.RepeatedScalarFieldContainer[int]
    devices: _containers.RepeatedScalarFieldContainer[int]
    member: _containers.RepeatedScalarFieldContainer[int]
    spec: _containers.RepeatedScalarFieldContainer[int]
    specs: _containers.RepeatedCompositeFieldContainer[_model_pb2.JobSpec]
    rendezvous: _containers.MessageMap[int, Rendezvous]
    traceparent: _containers.ScalarMap[int, str]
    grant: _containers.RepeatedScalarFieldContainer[int]
    grants: _containers.RepeatedCompositeFieldContainer[Grant]
    parameters: _containers.MessageMap[int, Values]
    node_names: _containers.RepeatedScalarFieldContainer[str]
    inputs: _containers.MessageMap[int, _data_pb2.Chunks]
    def __init__(self, job: _Optional[_Iterable[int]] = ..., attempt: _Optional[_Iterable[int]] = ..., node: _Optional[_Iterable[int]] = ..., devices: _Optional[_Iterable[int]] = ..., member: _Optional[_Iterable[int]] = ..., spec: _Optional[_Iterable[int]] = ..., specs: _Optional[_Iterable[_Union[_model_pb2.JobSpec, _Mapping]]] = ..., rendezvous: _Optional[_Mapping[int, Rendezvous]] = ..., traceparent: _Optional[_Mapping[int, str]] = ..., grant: _Optional[_Iterable[int]] = ..., grants: _Optional[_Iterable[_Union[Grant, _Mapping]]] = ..., parameters: _Optional[_Mapping[int, Values]] = ..., node_names: _Optional[_Iterable[str]] = ..., inputs: _Optional[_Mapping[int, _data_pb2.Chunks]] = ...) -> None: ...

class Grant(_message.Message):
    __slots__ = ("user", "requests", "time_limit_us", "queue")
    class RequestsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    USER_FIELD_NUMBER: _ClassVar[int]
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    TIME_LIMIT_US_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    user: str
    requests: _containers.ScalarMap[str, int]
    time_limit_us: int
    queue: str
    def __init__(self, user: _Optional[str] = ..., requests: _Optional[_Mapping[str, int]] = ..., time_limit_us: _Optional[int] = ..., queue: _Optional[str] = ...) -> None: ...

class Values(_message.Message):
    __slots__ = ("values",)
    class ValuesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.ScalarMap[str, str]
    def __init__(self, values: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Rendezvous(_message.Message):
    __slots__ = ("address", "port", "world_size")
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    PORT_FIELD_NUMBER: _ClassVar[int]
    WORLD_SIZE_FIELD_NUMBER: _ClassVar[int]
    address: str
    port: int
    world_size: int
    def __init__(self, address: _Optional[str] = ..., port: _Optional[int] = ..., world_size: _Optional[int] = ...) -> None: ...

class Stops(_message.Message):
    __slots__ = ("job", "attempt")
    JOB_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    job: _containers.RepeatedScalarFieldContainer[int]
    attempt: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, job: _Optional[_Iterable[int]] = ..., attempt: _Optional[_Iterable[int]] = ...) -> None: ...

class OutputRequest(_message.Message):
    __slots__ = ("id", "job", "attempt", "stream", "offset", "max_bytes", "wait_seconds", "file")
    ID_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    STREAM_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    MAX_BYTES_FIELD_NUMBER: _ClassVar[int]
    WAIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    FILE_FIELD_NUMBER: _ClassVar[int]
    id: int
    job: int
    attempt: int
    stream: _model_pb2.OutputStream
    offset: int
    max_bytes: int
    wait_seconds: float
    file: _files_pb2.FileQuery
    def __init__(self, id: _Optional[int] = ..., job: _Optional[int] = ..., attempt: _Optional[int] = ..., stream: _Optional[_Union[_model_pb2.OutputStream, str]] = ..., offset: _Optional[int] = ..., max_bytes: _Optional[int] = ..., wait_seconds: _Optional[float] = ..., file: _Optional[_Union[_files_pb2.FileQuery, _Mapping]] = ...) -> None: ...

class OutputReply(_message.Message):
    __slots__ = ("id", "data", "complete", "unknown", "error", "size", "found", "entries", "more_entries")
    ID_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    COMPLETE_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    FOUND_FIELD_NUMBER: _ClassVar[int]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    MORE_ENTRIES_FIELD_NUMBER: _ClassVar[int]
    id: int
    data: bytes
    complete: bool
    unknown: bool
    error: str
    size: int
    found: _files_pb2.FoundFile
    entries: _containers.RepeatedCompositeFieldContainer[_files_pb2.FileEntry]
    more_entries: bool
    def __init__(self, id: _Optional[int] = ..., data: _Optional[bytes] = ..., complete: _Optional[bool] = ..., unknown: _Optional[bool] = ..., error: _Optional[str] = ..., size: _Optional[int] = ..., found: _Optional[_Union[_files_pb2.FoundFile, _Mapping]] = ..., entries: _Optional[_Iterable[_Union[_files_pb2.FileEntry, _Mapping]]] = ..., more_entries: _Optional[bool] = ...) -> None: ...

class GuestsRequest(_message.Message):
    __slots__ = ("executor", "incarnation", "cancel", "submit", "survey")
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    INCARNATION_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    SUBMIT_FIELD_NUMBER: _ClassVar[int]
    SURVEY_FIELD_NUMBER: _ClassVar[int]
    executor: str
    incarnation: str
    cancel: _containers.RepeatedScalarFieldContainer[int]
    submit: _containers.RepeatedCompositeFieldContainer[GuestUnit]
    survey: bool
    def __init__(self, executor: _Optional[str] = ..., incarnation: _Optional[str] = ..., cancel: _Optional[_Iterable[int]] = ..., submit: _Optional[_Iterable[_Union[GuestUnit, _Mapping]]] = ..., survey: _Optional[bool] = ...) -> None: ...

class GuestUnit(_message.Message):
    __slots__ = ("key", "specs")
    KEY_FIELD_NUMBER: _ClassVar[int]
    SPECS_FIELD_NUMBER: _ClassVar[int]
    key: str
    specs: _containers.RepeatedCompositeFieldContainer[_model_pb2.JobSpec]
    def __init__(self, key: _Optional[str] = ..., specs: _Optional[_Iterable[_Union[_model_pb2.JobSpec, _Mapping]]] = ...) -> None: ...

class GuestsResponse(_message.Message):
    __slots__ = ("first_job", "refusals", "unfinished", "reason", "reasons")
    class RefusalsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: str
        def __init__(self, key: _Optional[int] = ..., value: _Optional[str] = ...) -> None: ...
    FIRST_JOB_FIELD_NUMBER: _ClassVar[int]
    REFUSALS_FIELD_NUMBER: _ClassVar[int]
    UNFINISHED_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    first_job: _containers.RepeatedScalarFieldContainer[int]
    refusals: _containers.ScalarMap[int, str]
    unfinished: _containers.RepeatedScalarFieldContainer[int]
    reason: _containers.RepeatedScalarFieldContainer[int]
    reasons: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, first_job: _Optional[_Iterable[int]] = ..., refusals: _Optional[_Mapping[int, str]] = ..., unfinished: _Optional[_Iterable[int]] = ..., reason: _Optional[_Iterable[int]] = ..., reasons: _Optional[_Iterable[str]] = ...) -> None: ...
