from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class LoadSamples(_message.Message):
    __slots__ = ("node", "node_cpu", "node_memory", "node_gpu", "job", "attempt", "job_cpu", "job_memory", "job_gpu")
    NODE_FIELD_NUMBER: _ClassVar[int]
    NODE_CPU_FIELD_NUMBER: _ClassVar[int]
    NODE_MEMORY_FIELD_NUMBER: _ClassVar[int]
    NODE_GPU_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    JOB_CPU_FIELD_NUMBER: _ClassVar[int]
    JOB_MEMORY_FIELD_NUMBER: _ClassVar[int]
    JOB_GPU_FIELD_NUMBER: _ClassVar[int]
    node: _containers.RepeatedScalarFieldContainer[str]
    node_cpu: _containers.RepeatedScalarFieldContainer[float]
    node_memory: _containers.RepeatedScalarFieldContainer[float]
    node_gpu: _containers.RepeatedScalarFieldContainer[float]
    job: _containers.RepeatedScalarFieldContainer[int]
    attempt: _containers.RepeatedScalarFieldContainer[int]
    job_cpu: _containers.RepeatedScalarFieldContainer[float]
    job_memory: _containers.RepeatedScalarFieldContainer[float]
    job_gpu: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, node: _Optional[_Iterable[str]] = ..., node_cpu: _Optional[_Iterable[float]] = ..., node_memory: _Optional[_Iterable[float]] = ..., node_gpu: _Optional[_Iterable[float]] = ..., job: _Optional[_Iterable[int]] = ..., attempt: _Optional[_Iterable[int]] = ..., job_cpu: _Optional[_Iterable[float]] = ..., job_memory: _Optional[_Iterable[float]] = ..., job_gpu: _Optional[_Iterable[float]] = ...) -> None: ...

class ReportLoadRequest(_message.Message):
    __slots__ = ("executor", "samples")
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    executor: str
    samples: LoadSamples
    def __init__(self, executor: _Optional[str] = ..., samples: _Optional[_Union[LoadSamples, _Mapping]] = ...) -> None: ...

class ReportLoadResponse(_message.Message):
    __slots__ = ("unknown_nodes", "jobs_not_running")
    UNKNOWN_NODES_FIELD_NUMBER: _ClassVar[int]
    JOBS_NOT_RUNNING_FIELD_NUMBER: _ClassVar[int]
    unknown_nodes: _containers.RepeatedScalarFieldContainer[str]
    jobs_not_running: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, unknown_nodes: _Optional[_Iterable[str]] = ..., jobs_not_running: _Optional[_Iterable[int]] = ...) -> None: ...

class LoadBatch(_message.Message):
    __slots__ = ("node", "node_use", "job", "attempt", "job_use")
    NODE_FIELD_NUMBER: _ClassVar[int]
    NODE_USE_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    JOB_USE_FIELD_NUMBER: _ClassVar[int]
    node: bytes
    node_use: bytes
    job: bytes
    attempt: bytes
    job_use: bytes
    def __init__(self, node: _Optional[bytes] = ..., node_use: _Optional[bytes] = ..., job: _Optional[bytes] = ..., attempt: _Optional[bytes] = ..., job_use: _Optional[bytes] = ...) -> None: ...

class JobLoad(_message.Message):
    __slots__ = ("amounts", "gpus_idle_us")
    class AmountsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    AMOUNTS_FIELD_NUMBER: _ClassVar[int]
    GPUS_IDLE_US_FIELD_NUMBER: _ClassVar[int]
    amounts: _containers.ScalarMap[str, float]
    gpus_idle_us: int
    def __init__(self, amounts: _Optional[_Mapping[str, float]] = ..., gpus_idle_us: _Optional[int] = ...) -> None: ...

class JobLoads(_message.Message):
    __slots__ = ("jobs",)
    class JobsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: JobLoad
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[JobLoad, _Mapping]] = ...) -> None: ...
    JOBS_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.MessageMap[int, JobLoad]
    def __init__(self, jobs: _Optional[_Mapping[int, JobLoad]] = ...) -> None: ...
