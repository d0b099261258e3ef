from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FileKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FILE_REGULAR: _ClassVar[FileKind]
    FILE_FOLDER: _ClassVar[FileKind]
    FILE_LINK: _ClassVar[FileKind]
    FILE_OTHER: _ClassVar[FileKind]
FILE_REGULAR: FileKind
FILE_FOLDER: FileKind
FILE_LINK: FileKind
FILE_OTHER: FileKind

class FileEntry(_message.Message):
    __slots__ = ("path", "kind", "size", "modified_us", "executable")
    PATH_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    MODIFIED_US_FIELD_NUMBER: _ClassVar[int]
    EXECUTABLE_FIELD_NUMBER: _ClassVar[int]
    path: bytes
    kind: FileKind
    size: int
    modified_us: int
    executable: bool
    def __init__(self, path: _Optional[bytes] = ..., kind: _Optional[_Union[FileKind, str]] = ..., size: _Optional[int] = ..., modified_us: _Optional[int] = ..., executable: _Optional[bool] = ...) -> None: ...

class FoundFile(_message.Message):
    __slots__ = ("root", "in_sandbox", "entry", "identity")
    ROOT_FIELD_NUMBER: _ClassVar[int]
    IN_SANDBOX_FIELD_NUMBER: _ClassVar[int]
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    root: str
    in_sandbox: bool
    entry: FileEntry
    identity: int
    def __init__(self, root: _Optional[str] = ..., in_sandbox: _Optional[bool] = ..., entry: _Optional[_Union[FileEntry, _Mapping]] = ..., identity: _Optional[int] = ...) -> None: ...

class FileAddress(_message.Message):
    __slots__ = ("job", "rank", "attempt", "path", "in_sandbox")
    JOB_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    IN_SANDBOX_FIELD_NUMBER: _ClassVar[int]
    job: str
    rank: int
    attempt: int
    path: bytes
    in_sandbox: bool
    def __init__(self, job: _Optional[str] = ..., rank: _Optional[int] = ..., attempt: _Optional[int] = ..., path: _Optional[bytes] = ..., in_sandbox: _Optional[bool] = ...) -> None: ...

class ListFilesRequest(_message.Message):
    __slots__ = ("address", "recursive", "after")
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    RECURSIVE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    address: FileAddress
    recursive: bool
    after: bytes
    def __init__(self, address: _Optional[_Union[FileAddress, _Mapping]] = ..., recursive: _Optional[bool] = ..., after: _Optional[bytes] = ...) -> None: ...

class FileListing(_message.Message):
    __slots__ = ("job", "attempt", "found", "entries", "more")
    JOB_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    FOUND_FIELD_NUMBER: _ClassVar[int]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    job: int
    attempt: int
    found: FoundFile
    entries: _containers.RepeatedCompositeFieldContainer[FileEntry]
    more: bool
    def __init__(self, job: _Optional[int] = ..., attempt: _Optional[int] = ..., found: _Optional[_Union[FoundFile, _Mapping]] = ..., entries: _Optional[_Iterable[_Union[FileEntry, _Mapping]]] = ..., more: _Optional[bool] = ...) -> None: ...

class ReadFileRequest(_message.Message):
    __slots__ = ("address", "offset", "end", "follow", "identity")
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    FOLLOW_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    address: FileAddress
    offset: int
    end: int
    follow: bool
    identity: int
    def __init__(self, address: _Optional[_Union[FileAddress, _Mapping]] = ..., offset: _Optional[int] = ..., end: _Optional[int] = ..., follow: _Optional[bool] = ..., identity: _Optional[int] = ...) -> None: ...

class FilePiece(_message.Message):
    __slots__ = ("job", "attempt", "found", "offset", "data")
    JOB_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    FOUND_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    job: int
    attempt: int
    found: FoundFile
    offset: int
    data: bytes
    def __init__(self, job: _Optional[int] = ..., attempt: _Optional[int] = ..., found: _Optional[_Union[FoundFile, _Mapping]] = ..., offset: _Optional[int] = ..., data: _Optional[bytes] = ...) -> None: ...

class FileQuery(_message.Message):
    __slots__ = ("path", "directory", "user", "list", "recursive", "after", "no_entries")
    PATH_FIELD_NUMBER: _ClassVar[int]
    DIRECTORY_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    LIST_FIELD_NUMBER: _ClassVar[int]
    RECURSIVE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    NO_ENTRIES_FIELD_NUMBER: _ClassVar[int]
    path: bytes
    directory: str
    user: str
    list: bool
    recursive: bool
    after: bytes
    no_entries: bool
    def __init__(self, path: _Optional[bytes] = ..., directory: _Optional[str] = ..., user: _Optional[str] = ..., list: _Optional[bool] = ..., recursive: _Optional[bool] = ..., after: _Optional[bytes] = ..., no_entries: _Optional[bool] = ...) -> None: ...

class UploadPart(_message.Message):
    __slots__ = ("sha256", "draft", "index", "data")
    SHA256_FIELD_NUMBER: _ClassVar[int]
    DRAFT_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    sha256: str
    draft: str
    index: int
    data: bytes
    def __init__(self, sha256: _Optional[str] = ..., draft: _Optional[str] = ..., index: _Optional[int] = ..., data: _Optional[bytes] = ...) -> None: ...

class Upload(_message.Message):
    __slots__ = ("sha256", "draft", "parts", "stored")
    SHA256_FIELD_NUMBER: _ClassVar[int]
    DRAFT_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    STORED_FIELD_NUMBER: _ClassVar[int]
    sha256: str
    draft: str
    parts: int
    stored: bool
    def __init__(self, sha256: _Optional[str] = ..., draft: _Optional[str] = ..., parts: _Optional[int] = ..., stored: _Optional[bool] = ...) -> None: ...

class StoredUpload(_message.Message):
    __slots__ = ("draft", "parts", "used_us", "first_block", "last_block")
    DRAFT_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    USED_US_FIELD_NUMBER: _ClassVar[int]
    FIRST_BLOCK_FIELD_NUMBER: _ClassVar[int]
    LAST_BLOCK_FIELD_NUMBER: _ClassVar[int]
    draft: str
    parts: int
    used_us: int
    first_block: int
    last_block: int
    def __init__(self, draft: _Optional[str] = ..., parts: _Optional[int] = ..., used_us: _Optional[int] = ..., first_block: _Optional[int] = ..., last_block: _Optional[int] = ...) -> None: ...
