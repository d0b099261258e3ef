from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Presence(_message.Message):
    __slots__ = ("service", "instance", "position", "leading", "cpu_seconds", "resident_bytes")
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    INSTANCE_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    LEADING_FIELD_NUMBER: _ClassVar[int]
    CPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    RESIDENT_BYTES_FIELD_NUMBER: _ClassVar[int]
    service: str
    instance: str
    position: int
    leading: bool
    cpu_seconds: float
    resident_bytes: int
    def __init__(self, service: _Optional[str] = ..., instance: _Optional[str] = ..., position: _Optional[int] = ..., leading: _Optional[bool] = ..., cpu_seconds: _Optional[float] = ..., resident_bytes: _Optional[int] = ...) -> None: ...

class ProfileRequest(_message.Message):
    __slots__ = ("service", "seconds")
    SERVICE_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    service: str
    seconds: float
    def __init__(self, service: _Optional[str] = ..., seconds: _Optional[float] = ...) -> None: ...

class ProcessProfile(_message.Message):
    __slots__ = ("process", "seconds", "samples", "stacks", "error")
    class StacksEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    PROCESS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    STACKS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    process: Presence
    seconds: float
    samples: int
    stacks: _containers.ScalarMap[str, int]
    error: str
    def __init__(self, process: _Optional[_Union[Presence, _Mapping]] = ..., seconds: _Optional[float] = ..., samples: _Optional[int] = ..., stacks: _Optional[_Mapping[str, int]] = ..., error: _Optional[str] = ...) -> None: ...
