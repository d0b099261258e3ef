from moorage_wire import model_pb2 as _model_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class User(_message.Message):
    __slots__ = ("name", "groups", "rights", "disabled")
    NAME_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    RIGHTS_FIELD_NUMBER: _ClassVar[int]
    DISABLED_FIELD_NUMBER: _ClassVar[int]
    name: str
    groups: _containers.RepeatedScalarFieldContainer[str]
    rights: _containers.RepeatedScalarFieldContainer[_model_pb2.Right]
    disabled: bool
    def __init__(self, name: _Optional[str] = ..., groups: _Optional[_Iterable[str]] = ..., rights: _Optional[_Iterable[_Union[_model_pb2.Right, str]]] = ..., disabled: _Optional[bool] = ...) -> None: ...

class Group(_message.Message):
    __slots__ = ("name", "rights")
    NAME_FIELD_NUMBER: _ClassVar[int]
    RIGHTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    rights: _containers.RepeatedScalarFieldContainer[_model_pb2.Right]
    def __init__(self, name: _Optional[str] = ..., rights: _Optional[_Iterable[_Union[_model_pb2.Right, str]]] = ...) -> None: ...

class Token(_message.Message):
    __slots__ = ("id", "sha256", "user", "executor", "description", "created_by", "created_us", "expires_us")
    ID_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    CREATED_BY_FIELD_NUMBER: _ClassVar[int]
    CREATED_US_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_US_FIELD_NUMBER: _ClassVar[int]
    id: str
    sha256: bytes
    user: str
    executor: str
    description: str
    created_by: str
    created_us: int
    expires_us: int
    def __init__(self, id: _Optional[str] = ..., sha256: _Optional[bytes] = ..., user: _Optional[str] = ..., executor: _Optional[str] = ..., description: _Optional[str] = ..., created_by: _Optional[str] = ..., created_us: _Optional[int] = ..., expires_us: _Optional[int] = ...) -> None: ...

class AccountChange(_message.Message):
    __slots__ = ("request_id", "name", "add_rights", "remove_rights", "add_groups", "remove_groups", "disabled")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ADD_RIGHTS_FIELD_NUMBER: _ClassVar[int]
    REMOVE_RIGHTS_FIELD_NUMBER: _ClassVar[int]
    ADD_GROUPS_FIELD_NUMBER: _ClassVar[int]
    REMOVE_GROUPS_FIELD_NUMBER: _ClassVar[int]
    DISABLED_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    name: str
    add_rights: _containers.RepeatedScalarFieldContainer[_model_pb2.Right]
    remove_rights: _containers.RepeatedScalarFieldContainer[_model_pb2.Right]
    add_groups: _containers.RepeatedScalarFieldContainer[str]
    remove_groups: _containers.RepeatedScalarFieldContainer[str]
    disabled: bool
    def __init__(self, request_id: _Optional[str] = ..., name: _Optional[str] = ..., add_rights: _Optional[_Iterable[_Union[_model_pb2.Right, str]]] = ..., remove_rights: _Optional[_Iterable[_Union[_model_pb2.Right, str]]] = ..., add_groups: _Optional[_Iterable[str]] = ..., remove_groups: _Optional[_Iterable[str]] = ..., disabled: _Optional[bool] = ...) -> None: ...

class DeleteRequest(_message.Message):
    __slots__ = ("request_id", "name")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    name: str
    def __init__(self, request_id: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class CreateTokenRequest(_message.Message):
    __slots__ = ("request_id", "token", "seconds")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    token: Token
    seconds: float
    def __init__(self, request_id: _Optional[str] = ..., token: _Optional[_Union[Token, _Mapping]] = ..., seconds: _Optional[float] = ...) -> None: ...

class GrantRequest(_message.Message):
    __slots__ = ("request_id", "queue", "permission", "withdraw")
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    PERMISSION_FIELD_NUMBER: _ClassVar[int]
    WITHDRAW_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    queue: str
    permission: _model_pb2.Permission
    withdraw: bool
    def __init__(self, request_id: _Optional[str] = ..., queue: _Optional[str] = ..., permission: _Optional[_Union[_model_pb2.Permission, _Mapping]] = ..., withdraw: _Optional[bool] = ...) -> None: ...

class PageRequest(_message.Message):
    __slots__ = ("after",)
    AFTER_FIELD_NUMBER: _ClassVar[int]
    after: str
    def __init__(self, after: _Optional[str] = ...) -> None: ...

class DirectoryPage(_message.Message):
    __slots__ = ("users", "groups", "tokens", "next")
    USERS_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    users: _containers.RepeatedCompositeFieldContainer[User]
    groups: _containers.RepeatedCompositeFieldContainer[Group]
    tokens: _containers.RepeatedCompositeFieldContainer[Token]
    next: str
    def __init__(self, users: _Optional[_Iterable[_Union[User, _Mapping]]] = ..., groups: _Optional[_Iterable[_Union[Group, _Mapping]]] = ..., tokens: _Optional[_Iterable[_Union[Token, _Mapping]]] = ..., next: _Optional[str] = ...) -> None: ...

class GetCallerRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
