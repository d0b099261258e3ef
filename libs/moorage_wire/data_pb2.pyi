from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Locality(_message.Message):
    __slots__ = ("data", "wait_seconds", "spread", "allow_lost")
    DATA_FIELD_NUMBER: _ClassVar[int]
    WAIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    SPREAD_FIELD_NUMBER: _ClassVar[int]
    ALLOW_LOST_FIELD_NUMBER: _ClassVar[int]
    data: _containers.RepeatedScalarFieldContainer[str]
    wait_seconds: float
    spread: bool
    allow_lost: bool
    def __init__(self, data: _Optional[_Iterable[str]] = ..., wait_seconds: _Optional[float] = ..., spread: _Optional[bool] = ..., allow_lost: _Optional[bool] = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ("name", "size", "node", "executor", "address", "source", "lost", "reader", "distance")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    LOST_FIELD_NUMBER: _ClassVar[int]
    READER_FIELD_NUMBER: _ClassVar[int]
    DISTANCE_FIELD_NUMBER: _ClassVar[int]
    name: str
    size: int
    node: str
    executor: str
    address: str
    source: str
    lost: bool
    reader: int
    distance: str
    def __init__(self, name: _Optional[str] = ..., size: _Optional[int] = ..., node: _Optional[str] = ..., executor: _Optional[str] = ..., address: _Optional[str] = ..., source: _Optional[str] = ..., lost: _Optional[bool] = ..., reader: _Optional[int] = ..., distance: _Optional[str] = ...) -> None: ...

class Chunks(_message.Message):
    __slots__ = ("chunks", "error")
    CHUNKS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    chunks: _containers.RepeatedCompositeFieldContainer[Chunk]
    error: str
    def __init__(self, chunks: _Optional[_Iterable[_Union[Chunk, _Mapping]]] = ..., error: _Optional[str] = ...) -> None: ...

class DataSet(_message.Message):
    __slots__ = ("name", "registered", "owner", "saved_us", "chunks", "size", "nodes", "lost_chunks")
    NAME_FIELD_NUMBER: _ClassVar[int]
    REGISTERED_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    SAVED_US_FIELD_NUMBER: _ClassVar[int]
    CHUNKS_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    LOST_CHUNKS_FIELD_NUMBER: _ClassVar[int]
    name: str
    registered: bool
    owner: str
    saved_us: int
    chunks: int
    size: float
    nodes: int
    lost_chunks: int
    def __init__(self, name: _Optional[str] = ..., registered: _Optional[bool] = ..., owner: _Optional[str] = ..., saved_us: _Optional[int] = ..., chunks: _Optional[int] = ..., size: _Optional[float] = ..., nodes: _Optional[int] = ..., lost_chunks: _Optional[int] = ...) -> None: ...

class RegisterDataRequest(_message.Message):
    __slots__ = ("request_id", "name", "chunks")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    CHUNKS_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    name: str
    chunks: _containers.RepeatedCompositeFieldContainer[Chunk]
    def __init__(self, request_id: _Optional[str] = ..., name: _Optional[str] = ..., chunks: _Optional[_Iterable[_Union[Chunk, _Mapping]]] = ...) -> None: ...

class RemoveDataRequest(_message.Message):
    __slots__ = ("request_id", "name")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    name: str
    def __init__(self, request_id: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class ListDataRequest(_message.Message):
    __slots__ = ("start", "registered")
    START_FIELD_NUMBER: _ClassVar[int]
    REGISTERED_FIELD_NUMBER: _ClassVar[int]
    start: int
    registered: str
    def __init__(self, start: _Optional[int] = ..., registered: _Optional[str] = ...) -> None: ...

class ListDataResponse(_message.Message):
    __slots__ = ("sets", "next")
    SETS_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    sets: _containers.RepeatedCompositeFieldContainer[DataSet]
    next: int
    def __init__(self, sets: _Optional[_Iterable[_Union[DataSet, _Mapping]]] = ..., next: _Optional[int] = ...) -> None: ...

class ListChunksRequest(_message.Message):
    __slots__ = ("name", "inputs", "start")
    NAME_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    name: str
    inputs: bool
    start: int
    def __init__(self, name: _Optional[str] = ..., inputs: _Optional[bool] = ..., start: _Optional[int] = ...) -> None: ...

class ListChunksResponse(_message.Message):
    __slots__ = ("chunks", "next")
    CHUNKS_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    chunks: _containers.RepeatedCompositeFieldContainer[Chunk]
    next: int
    def __init__(self, chunks: _Optional[_Iterable[_Union[Chunk, _Mapping]]] = ..., next: _Optional[int] = ...) -> None: ...

class Registration(_message.Message):
    __slots__ = ("name", "source", "owner", "saved_us")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    SAVED_US_FIELD_NUMBER: _ClassVar[int]
    name: str
    source: int
    owner: str
    saved_us: int
    def __init__(self, name: _Optional[str] = ..., source: _Optional[int] = ..., owner: _Optional[str] = ..., saved_us: _Optional[int] = ...) -> None: ...

class ChunksDeclared(_message.Message):
    __slots__ = ("source", "node", "size", "names", "registration")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    REGISTRATION_FIELD_NUMBER: _ClassVar[int]
    source: bytes
    node: bytes
    size: bytes
    names: str
    registration: Registration
    def __init__(self, source: _Optional[bytes] = ..., node: _Optional[bytes] = ..., size: _Optional[bytes] = ..., names: _Optional[str] = ..., registration: _Optional[_Union[Registration, _Mapping]] = ...) -> None: ...

class ChunksRemoved(_message.Message):
    __slots__ = ("name", "first", "count")
    NAME_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    name: str
    first: int
    count: int
    def __init__(self, name: _Optional[str] = ..., first: _Optional[int] = ..., count: _Optional[int] = ...) -> None: ...

class InputsAssigned(_message.Message):
    __slots__ = ("consumer", "rank", "chunk", "home", "drops_finished")
    CONSUMER_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    HOME_FIELD_NUMBER: _ClassVar[int]
    DROPS_FINISHED_FIELD_NUMBER: _ClassVar[int]
    consumer: int
    rank: bytes
    chunk: bytes
    home: bytes
    drops_finished: bool
    def __init__(self, consumer: _Optional[int] = ..., rank: _Optional[bytes] = ..., chunk: _Optional[bytes] = ..., home: _Optional[bytes] = ..., drops_finished: _Optional[bool] = ...) -> None: ...

class DataState(_message.Message):
    __slots__ = ("next_chunk", "registrations", "names", "chunk_columns", "input_columns")
    class ChunkColumnsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    class InputColumnsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    NEXT_CHUNK_FIELD_NUMBER: _ClassVar[int]
    REGISTRATIONS_FIELD_NUMBER: _ClassVar[int]
    NAMES_FIELD_NUMBER: _ClassVar[int]
    CHUNK_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    INPUT_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    next_chunk: int
    registrations: _containers.RepeatedCompositeFieldContainer[Registration]
    names: str
    chunk_columns: _containers.ScalarMap[str, bytes]
    input_columns: _containers.ScalarMap[str, bytes]
    def __init__(self, next_chunk: _Optional[int] = ..., registrations: _Optional[_Iterable[_Union[Registration, _Mapping]]] = ..., names: _Optional[str] = ..., chunk_columns: _Optional[_Mapping[str, bytes]] = ..., input_columns: _Optional[_Mapping[str, bytes]] = ...) -> None: ...
