from moorage_wire import api_pb2 as _api_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SignInLinkRequest(_message.Message):
    __slots__ = ("host",)
    HOST_FIELD_NUMBER: _ClassVar[int]
    host: str
    def __init__(self, host: _Optional[str] = ...) -> None: ...

class SignInLink(_message.Message):
    __slots__ = ("url", "expires_us")
    URL_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_US_FIELD_NUMBER: _ClassVar[int]
    url: str
    expires_us: int
    def __init__(self, url: _Optional[str] = ..., expires_us: _Optional[int] = ...) -> None: ...

class MapFleet(_message.Message):
    __slots__ = ("cluster", "rack", "executor", "node", "search", "troubled", "page")
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    RACK_FIELD_NUMBER: _ClassVar[int]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    TROUBLED_FIELD_NUMBER: _ClassVar[int]
    PAGE_FIELD_NUMBER: _ClassVar[int]
    cluster: str
    rack: str
    executor: str
    node: str
    search: str
    troubled: bool
    page: int
    def __init__(self, cluster: _Optional[str] = ..., rack: _Optional[str] = ..., executor: _Optional[str] = ..., node: _Optional[str] = ..., search: _Optional[str] = ..., troubled: _Optional[bool] = ..., page: _Optional[int] = ...) -> None: ...

class FleetMap(_message.Message):
    __slots__ = ("total", "racks", "pages", "holders", "executors")
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    RACKS_FIELD_NUMBER: _ClassVar[int]
    PAGES_FIELD_NUMBER: _ClassVar[int]
    HOLDERS_FIELD_NUMBER: _ClassVar[int]
    EXECUTORS_FIELD_NUMBER: _ClassVar[int]
    total: Rack
    racks: _containers.RepeatedCompositeFieldContainer[Rack]
    pages: int
    holders: _containers.RepeatedCompositeFieldContainer[_api_pb2.Holder]
    executors: _containers.RepeatedCompositeFieldContainer[_api_pb2.ExecutorStatus]
    def __init__(self, total: _Optional[_Union[Rack, _Mapping]] = ..., racks: _Optional[_Iterable[_Union[Rack, _Mapping]]] = ..., pages: _Optional[int] = ..., holders: _Optional[_Iterable[_Union[_api_pb2.Holder, _Mapping]]] = ..., executors: _Optional[_Iterable[_Union[_api_pb2.ExecutorStatus, _Mapping]]] = ...) -> None: ...

class Rack(_message.Message):
    __slots__ = ("cluster", "name", "size", "closed", "capacity", "allocated", "nodes")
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
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    CLOSED_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    ALLOCATED_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    cluster: str
    name: str
    size: int
    closed: int
    capacity: _containers.ScalarMap[str, int]
    allocated: _containers.ScalarMap[str, int]
    nodes: _containers.RepeatedCompositeFieldContainer[MappedNode]
    def __init__(self, cluster: _Optional[str] = ..., name: _Optional[str] = ..., size: _Optional[int] = ..., closed: _Optional[int] = ..., capacity: _Optional[_Mapping[str, int]] = ..., allocated: _Optional[_Mapping[str, int]] = ..., nodes: _Optional[_Iterable[_Union[MappedNode, _Mapping]]] = ...) -> None: ...

class MappedNode(_message.Message):
    __slots__ = ("status", "tenants")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    TENANTS_FIELD_NUMBER: _ClassVar[int]
    status: _api_pb2.NodeStatus
    tenants: _containers.RepeatedCompositeFieldContainer[Tenant]
    def __init__(self, status: _Optional[_Union[_api_pb2.NodeStatus, _Mapping]] = ..., tenants: _Optional[_Iterable[_Union[Tenant, _Mapping]]] = ...) -> None: ...

class Tenant(_message.Message):
    __slots__ = ("job", "queue", "user", "devices", "share")
    JOB_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    job: int
    queue: str
    user: str
    devices: int
    share: int
    def __init__(self, job: _Optional[int] = ..., queue: _Optional[str] = ..., user: _Optional[str] = ..., devices: _Optional[int] = ..., share: _Optional[int] = ...) -> None: ...

class QueueTable(_message.Message):
    __slots__ = ("queues", "resources", "is_shared", "used", "demand", "deserved", "holds", "held_by", "jobs", "own_jobs", "shares")
    QUEUES_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    IS_SHARED_FIELD_NUMBER: _ClassVar[int]
    USED_FIELD_NUMBER: _ClassVar[int]
    DEMAND_FIELD_NUMBER: _ClassVar[int]
    DESERVED_FIELD_NUMBER: _ClassVar[int]
    HOLDS_FIELD_NUMBER: _ClassVar[int]
    HELD_BY_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    OWN_JOBS_FIELD_NUMBER: _ClassVar[int]
    SHARES_FIELD_NUMBER: _ClassVar[int]
    queues: _containers.RepeatedScalarFieldContainer[str]
    resources: _containers.RepeatedScalarFieldContainer[str]
    is_shared: _containers.RepeatedScalarFieldContainer[bool]
    used: Grid
    demand: Grid
    deserved: Grid
    holds: _containers.RepeatedScalarFieldContainer[str]
    held_by: Grid
    jobs: Grid
    own_jobs: Grid
    shares: Grid
    def __init__(self, queues: _Optional[_Iterable[str]] = ..., resources: _Optional[_Iterable[str]] = ..., is_shared: _Optional[_Iterable[bool]] = ..., used: _Optional[_Union[Grid, _Mapping]] = ..., demand: _Optional[_Union[Grid, _Mapping]] = ..., deserved: _Optional[_Union[Grid, _Mapping]] = ..., holds: _Optional[_Iterable[str]] = ..., held_by: _Optional[_Union[Grid, _Mapping]] = ..., jobs: _Optional[_Union[Grid, _Mapping]] = ..., own_jobs: _Optional[_Union[Grid, _Mapping]] = ..., shares: _Optional[_Union[Grid, _Mapping]] = ...) -> None: ...

class Grid(_message.Message):
    __slots__ = ("places", "values")
    PLACES_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    places: bytes
    values: bytes
    def __init__(self, places: _Optional[bytes] = ..., values: _Optional[bytes] = ...) -> None: ...
