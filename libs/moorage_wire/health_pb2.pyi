from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Health(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    HEALTH_SOUND: _ClassVar[Health]
    HEALTH_SUSPECT: _ClassVar[Health]
    HEALTH_ON_TRIAL: _ClassVar[Health]
    HEALTH_QUARANTINED: _ClassVar[Health]
    HEALTH_PROBING: _ClassVar[Health]
HEALTH_SOUND: Health
HEALTH_SUSPECT: Health
HEALTH_ON_TRIAL: Health
HEALTH_QUARANTINED: Health
HEALTH_PROBING: Health

class HealthChanged(_message.Message):
    __slots__ = ("nodes", "case", "reason", "cleared", "confirmed")
    NODES_FIELD_NUMBER: _ClassVar[int]
    CASE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    CLEARED_FIELD_NUMBER: _ClassVar[int]
    CONFIRMED_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedScalarFieldContainer[int]
    case: Case
    reason: str
    cleared: bool
    confirmed: bool
    def __init__(self, nodes: _Optional[_Iterable[int]] = ..., case: _Optional[_Union[Case, _Mapping]] = ..., reason: _Optional[str] = ..., cleared: _Optional[bool] = ..., confirmed: _Optional[bool] = ...) -> None: ...

class Case(_message.Message):
    __slots__ = ("health", "since_us", "until_us", "slots", "failed", "kept_off", "probes", "needed", "patience_us")
    HEALTH_FIELD_NUMBER: _ClassVar[int]
    SINCE_US_FIELD_NUMBER: _ClassVar[int]
    UNTIL_US_FIELD_NUMBER: _ClassVar[int]
    SLOTS_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    KEPT_OFF_FIELD_NUMBER: _ClassVar[int]
    PROBES_FIELD_NUMBER: _ClassVar[int]
    NEEDED_FIELD_NUMBER: _ClassVar[int]
    PATIENCE_US_FIELD_NUMBER: _ClassVar[int]
    health: Health
    since_us: int
    until_us: int
    slots: int
    failed: _containers.RepeatedScalarFieldContainer[int]
    kept_off: _containers.RepeatedScalarFieldContainer[int]
    probes: int
    needed: bool
    patience_us: int
    def __init__(self, health: _Optional[_Union[Health, str]] = ..., since_us: _Optional[int] = ..., until_us: _Optional[int] = ..., slots: _Optional[int] = ..., failed: _Optional[_Iterable[int]] = ..., kept_off: _Optional[_Iterable[int]] = ..., probes: _Optional[int] = ..., needed: _Optional[bool] = ..., patience_us: _Optional[int] = ...) -> None: ...

class Reliability(_message.Message):
    __slots__ = ("submitters", "node", "records", "cases")
    class RecordsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    class CasesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: Case
        def __init__(self, key: _Optional[int] = ..., value: _Optional[_Union[Case, _Mapping]] = ...) -> None: ...
    SUBMITTERS_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    CASES_FIELD_NUMBER: _ClassVar[int]
    submitters: _containers.RepeatedCompositeFieldContainer[SubmitterRisk]
    node: bytes
    records: _containers.ScalarMap[str, bytes]
    cases: _containers.MessageMap[int, Case]
    def __init__(self, submitters: _Optional[_Iterable[_Union[SubmitterRisk, _Mapping]]] = ..., node: _Optional[bytes] = ..., records: _Optional[_Mapping[str, bytes]] = ..., cases: _Optional[_Mapping[int, Case]] = ...) -> None: ...

class SubmitterRisk(_message.Message):
    __slots__ = ("queue", "user", "excess")
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    EXCESS_FIELD_NUMBER: _ClassVar[int]
    queue: str
    user: str
    excess: float
    def __init__(self, queue: _Optional[str] = ..., user: _Optional[str] = ..., excess: _Optional[float] = ...) -> None: ...

class ReleaseNodesRequest(_message.Message):
    __slots__ = ("request_id", "executor", "nodes")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    executor: str
    nodes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, request_id: _Optional[str] = ..., executor: _Optional[str] = ..., nodes: _Optional[_Iterable[str]] = ...) -> None: ...

class ReleaseNodesResponse(_message.Message):
    __slots__ = ("released",)
    RELEASED_FIELD_NUMBER: _ClassVar[int]
    released: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, released: _Optional[_Iterable[str]] = ...) -> None: ...
