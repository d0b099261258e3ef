from moorage_wire import data_pb2 as _data_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class JobState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    JOB_STATE_UNSPECIFIED: _ClassVar[JobState]
    QUEUED: _ClassVar[JobState]
    LEASED: _ClassVar[JobState]
    RUNNING: _ClassVar[JobState]
    SUCCEEDED: _ClassVar[JobState]
    FAILED: _ClassVar[JobState]
    CANCELLED: _ClassVar[JobState]
    PREEMPTED: _ClassVar[JobState]

class Cause(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CAUSE_UNSPECIFIED: _ClassVar[Cause]
    CAUSE_EXITED: _ClassVar[Cause]
    CAUSE_SIGNALLED: _ClassVar[Cause]
    CAUSE_START_FAILED: _ClassVar[Cause]
    CAUSE_TIME_LIMIT: _ClassVar[Cause]
    CAUSE_EXIT_UNKNOWN: _ClassVar[Cause]
    CAUSE_STOPPED: _ClassVar[Cause]
    CAUSE_CANCELLED: _ClassVar[Cause]
    CAUSE_NODE_LOST: _ClassVar[Cause]
    CAUSE_GANG_FAILED: _ClassVar[Cause]
    CAUSE_GANG_RESTART: _ClassVar[Cause]
    CAUSE_PREEMPTED: _ClassVar[Cause]
    CAUSE_DRAINED: _ClassVar[Cause]
    CAUSE_START_TIMEOUT: _ClassVar[Cause]
    CAUSE_NOT_NEEDED: _ClassVar[Cause]
    CAUSE_OUT_OF_MEMORY: _ClassVar[Cause]
    CAUSE_DEPENDENCY: _ClassVar[Cause]
    CAUSE_FAILURE_LIMIT: _ClassVar[Cause]
    CAUSE_RETURNED: _ClassVar[Cause]
    CAUSE_UNPLACED: _ClassVar[Cause]
    CAUSE_EVICTED: _ClassVar[Cause]
    CAUSE_REJECTED: _ClassVar[Cause]
    CAUSE_BAD_CHUNKS: _ClassVar[Cause]
    CAUSE_STEP_FAILED: _ClassVar[Cause]
    CAUSE_NO_INPUT: _ClassVar[Cause]
    CAUSE_MOVED_FOR_ROOM: _ClassVar[Cause]
    CAUSE_MOVED_OFF_DRAINING_NODE: _ClassVar[Cause]
    CAUSE_MOVED_OFF_HOT_NODE: _ClassVar[Cause]

class Condition(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    AFTER_OK: _ClassVar[Condition]
    AFTER_ANY: _ClassVar[Condition]
    AFTER_FAILURE: _ClassVar[Condition]
    AFTER_OUTPUT: _ClassVar[Condition]
    AFTER_STEP: _ClassVar[Condition]

class GangAction(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    GANG_DEFAULT: _ClassVar[GangAction]
    GANG_CONTINUE: _ClassVar[GangAction]
    GANG_RESTART: _ClassVar[GangAction]
    GANG_FAIL: _ClassVar[GangAction]
    GANG_COMPLETE: _ClassVar[GangAction]

class Verb(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VERB_UNSPECIFIED: _ClassVar[Verb]
    VERB_SUBMIT: _ClassVar[Verb]
    VERB_CANCEL: _ClassVar[Verb]
    VERB_PREEMPT: _ClassVar[Verb]
    VERB_REPRIORITIZE: _ClassVar[Verb]
    VERB_WATCH: _ClassVar[Verb]
    VERB_READ: _ClassVar[Verb]

class Right(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RIGHT_UNSPECIFIED: _ClassVar[Right]
    RIGHT_QUEUES: _ClassVar[Right]
    RIGHT_POLICY: _ClassVar[Right]
    RIGHT_NODES: _ClassVar[Right]
    RIGHT_USERS: _ClassVar[Right]
    RIGHT_JOBS: _ClassVar[Right]
    RIGHT_WATCH: _ClassVar[Right]
    RIGHT_PROFILE: _ClassVar[Right]

class Cordon(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CORDON_NONE: _ClassVar[Cordon]
    CORDON_CLOSED: _ClassVar[Cordon]
    CORDON_DRAINING: _ClassVar[Cordon]

class OutputStream(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STDOUT: _ClassVar[OutputStream]
    STDERR: _ClassVar[OutputStream]
JOB_STATE_UNSPECIFIED: JobState
QUEUED: JobState
LEASED: JobState
RUNNING: JobState
SUCCEEDED: JobState
FAILED: JobState
CANCELLED: JobState
PREEMPTED: JobState
CAUSE_UNSPECIFIED: Cause
CAUSE_EXITED: Cause
CAUSE_SIGNALLED: Cause
CAUSE_START_FAILED: Cause
CAUSE_TIME_LIMIT: Cause
CAUSE_EXIT_UNKNOWN: Cause
CAUSE_STOPPED: Cause
CAUSE_CANCELLED: Cause
CAUSE_NODE_LOST: Cause
CAUSE_GANG_FAILED: Cause
CAUSE_GANG_RESTART: Cause
CAUSE_PREEMPTED: Cause
CAUSE_DRAINED: Cause
CAUSE_START_TIMEOUT: Cause
CAUSE_NOT_NEEDED: Cause
CAUSE_OUT_OF_MEMORY: Cause
CAUSE_DEPENDENCY: Cause
CAUSE_FAILURE_LIMIT: Cause
CAUSE_RETURNED: Cause
CAUSE_UNPLACED: Cause
CAUSE_EVICTED: Cause
CAUSE_REJECTED: Cause
CAUSE_BAD_CHUNKS: Cause
CAUSE_STEP_FAILED: Cause
CAUSE_NO_INPUT: Cause
CAUSE_MOVED_FOR_ROOM: Cause
CAUSE_MOVED_OFF_DRAINING_NODE: Cause
CAUSE_MOVED_OFF_HOT_NODE: Cause
AFTER_OK: Condition
AFTER_ANY: Condition
AFTER_FAILURE: Condition
AFTER_OUTPUT: Condition
AFTER_STEP: Condition
GANG_DEFAULT: GangAction
GANG_CONTINUE: GangAction
GANG_RESTART: GangAction
GANG_FAIL: GangAction
GANG_COMPLETE: GangAction
VERB_UNSPECIFIED: Verb
VERB_SUBMIT: Verb
VERB_CANCEL: Verb
VERB_PREEMPT: Verb
VERB_REPRIORITIZE: Verb
VERB_WATCH: Verb
VERB_READ: Verb
RIGHT_UNSPECIFIED: Right
RIGHT_QUEUES: Right
RIGHT_POLICY: Right
RIGHT_NODES: Right
RIGHT_USERS: Right
RIGHT_JOBS: Right
RIGHT_WATCH: Right
RIGHT_PROFILE: Right
CORDON_NONE: Cordon
CORDON_CLOSED: Cordon
CORDON_DRAINING: Cordon
STDOUT: OutputStream
STDERR: OutputStream

class JobSpec(_message.Message):
    __slots__ = ("name", "key", "command", "env", "working_directory", "image", "grace_seconds", "array", "scheduling", "joins_gang", "after", "held", "application", "setup", "files", "ports", "needs_directory", "labels", "pod", "vacant", "external_id")
    class EnvEntry(_message.Message):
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
    NAME_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    ENV_FIELD_NUMBER: _ClassVar[int]
    WORKING_DIRECTORY_FIELD_NUMBER: _ClassVar[int]
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    GRACE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    ARRAY_FIELD_NUMBER: _ClassVar[int]
    SCHEDULING_FIELD_NUMBER: _ClassVar[int]
    JOINS_GANG_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    HELD_FIELD_NUMBER: _ClassVar[int]
    APPLICATION_FIELD_NUMBER: _ClassVar[int]
    SETUP_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    PORTS_FIELD_NUMBER: _ClassVar[int]
    NEEDS_DIRECTORY_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    POD_FIELD_NUMBER: _ClassVar[int]
    VACANT_FIELD_NUMBER: _ClassVar[int]
    EXTERNAL_ID_FIELD_NUMBER: _ClassVar[int]
    name: str
    key: str
    command: _containers.RepeatedScalarFieldContainer[str]
    env: _containers.ScalarMap[str, str]
    working_directory: str
    image: str
    grace_seconds: float
    array: Array
    scheduling: Scheduling
    joins_gang: bool
    after: _containers.RepeatedCompositeFieldContainer[Dependency]
    held: bool
    application: str
    setup: str
    files: _containers.RepeatedCompositeFieldContainer[InputFile]
    ports: int
    needs_directory: bool
    labels: _containers.ScalarMap[str, str]
    pod: Pod
    vacant: bool
    external_id: str
    def __init__(self, name: _Optional[str] = ..., key: _Optional[str] = ..., command: _Optional[_Iterable[str]] = ..., env: _Optional[_Mapping[str, str]] = ..., working_directory: _Optional[str] = ..., image: _Optional[str] = ..., grace_seconds: _Optional[float] = ..., array: _Optional[_Union[Array, _Mapping]] = ..., scheduling: _Optional[_Union[Scheduling, _Mapping]] = ..., joins_gang: _Optional[bool] = ..., after: _Optional[_Iterable[_Union[Dependency, _Mapping]]] = ..., held: _Optional[bool] = ..., application: _Optional[str] = ..., setup: _Optional[str] = ..., files: _Optional[_Iterable[_Union[InputFile, _Mapping]]] = ..., ports: _Optional[int] = ..., needs_directory: _Optional[bool] = ..., labels: _Optional[_Mapping[str, str]] = ..., pod: _Optional[_Union[Pod, _Mapping]] = ..., vacant: _Optional[bool] = ..., external_id: _Optional[str] = ...) -> None: ...

class Pod(_message.Message):
    __slots__ = ("spec", "namespace", "labels", "annotations", "origin", "container", "name", "services", "ingresses", "guests")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class AnnotationsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class GuestsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: str
        def __init__(self, key: _Optional[int] = ..., value: _Optional[str] = ...) -> None: ...
    SPEC_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    ANNOTATIONS_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SERVICES_FIELD_NUMBER: _ClassVar[int]
    INGRESSES_FIELD_NUMBER: _ClassVar[int]
    GUESTS_FIELD_NUMBER: _ClassVar[int]
    spec: bytes
    namespace: str
    labels: _containers.ScalarMap[str, str]
    annotations: _containers.ScalarMap[str, str]
    origin: bytes
    container: str
    name: str
    services: _containers.RepeatedScalarFieldContainer[bytes]
    ingresses: _containers.RepeatedScalarFieldContainer[bytes]
    guests: _containers.ScalarMap[int, str]
    def __init__(self, spec: _Optional[bytes] = ..., namespace: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., annotations: _Optional[_Mapping[str, str]] = ..., origin: _Optional[bytes] = ..., container: _Optional[str] = ..., name: _Optional[str] = ..., services: _Optional[_Iterable[bytes]] = ..., ingresses: _Optional[_Iterable[bytes]] = ..., guests: _Optional[_Mapping[int, str]] = ...) -> None: ...

class PodReport(_message.Message):
    __slots__ = ("containers", "category", "subcategory", "addresses")
    class AddressesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: str
        def __init__(self, key: _Optional[int] = ..., value: _Optional[str] = ...) -> None: ...
    CONTAINERS_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    SUBCATEGORY_FIELD_NUMBER: _ClassVar[int]
    ADDRESSES_FIELD_NUMBER: _ClassVar[int]
    containers: _containers.RepeatedCompositeFieldContainer[ContainerEnd]
    category: str
    subcategory: str
    addresses: _containers.ScalarMap[int, str]
    def __init__(self, containers: _Optional[_Iterable[_Union[ContainerEnd, _Mapping]]] = ..., category: _Optional[str] = ..., subcategory: _Optional[str] = ..., addresses: _Optional[_Mapping[int, str]] = ...) -> None: ...

class ContainerEnd(_message.Message):
    __slots__ = ("name", "exit_code", "reason", "message")
    NAME_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    name: str
    exit_code: int
    reason: str
    message: str
    def __init__(self, name: _Optional[str] = ..., exit_code: _Optional[int] = ..., reason: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class Array(_message.Message):
    __slots__ = ("start", "count", "grid", "table", "max_running", "max_failures")
    START_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    GRID_FIELD_NUMBER: _ClassVar[int]
    TABLE_FIELD_NUMBER: _ClassVar[int]
    MAX_RUNNING_FIELD_NUMBER: _ClassVar[int]
    MAX_FAILURES_FIELD_NUMBER: _ClassVar[int]
    start: int
    count: int
    grid: _containers.RepeatedCompositeFieldContainer[Parameter]
    table: _containers.RepeatedCompositeFieldContainer[Parameter]
    max_running: int
    max_failures: int
    def __init__(self, start: _Optional[int] = ..., count: _Optional[int] = ..., grid: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ..., table: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ..., max_running: _Optional[int] = ..., max_failures: _Optional[int] = ...) -> None: ...

class Parameter(_message.Message):
    __slots__ = ("name", "values", "first", "step", "count")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    name: str
    values: _containers.RepeatedScalarFieldContainer[str]
    first: int
    step: int
    count: int
    def __init__(self, name: _Optional[str] = ..., values: _Optional[_Iterable[str]] = ..., first: _Optional[int] = ..., step: _Optional[int] = ..., count: _Optional[int] = ...) -> None: ...

class Dependency(_message.Message):
    __slots__ = ("condition", "job", "spec")
    CONDITION_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    condition: Condition
    job: str
    spec: int
    def __init__(self, condition: _Optional[_Union[Condition, str]] = ..., job: _Optional[str] = ..., spec: _Optional[int] = ...) -> None: ...

class InputFile(_message.Message):
    __slots__ = ("path", "url", "sha256", "unpack", "executable")
    PATH_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    UNPACK_FIELD_NUMBER: _ClassVar[int]
    EXECUTABLE_FIELD_NUMBER: _ClassVar[int]
    path: str
    url: str
    sha256: str
    unpack: bool
    executable: bool
    def __init__(self, path: _Optional[str] = ..., url: _Optional[str] = ..., sha256: _Optional[str] = ..., unpack: _Optional[bool] = ..., executable: _Optional[bool] = ...) -> None: ...

class Retry(_message.Message):
    __slots__ = ("retries", "causes", "exit_codes", "backoff_seconds", "memory_factor", "same_node", "lost", "returned", "memory_step", "categories", "own")
    RETRIES_FIELD_NUMBER: _ClassVar[int]
    CAUSES_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODES_FIELD_NUMBER: _ClassVar[int]
    BACKOFF_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FACTOR_FIELD_NUMBER: _ClassVar[int]
    SAME_NODE_FIELD_NUMBER: _ClassVar[int]
    LOST_FIELD_NUMBER: _ClassVar[int]
    RETURNED_FIELD_NUMBER: _ClassVar[int]
    MEMORY_STEP_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    OWN_FIELD_NUMBER: _ClassVar[int]
    retries: int
    causes: _containers.RepeatedScalarFieldContainer[Cause]
    exit_codes: _containers.RepeatedScalarFieldContainer[int]
    backoff_seconds: float
    memory_factor: float
    same_node: bool
    lost: int
    returned: int
    memory_step: int
    categories: _containers.RepeatedCompositeFieldContainer[CategoryRule]
    own: bool
    def __init__(self, retries: _Optional[int] = ..., causes: _Optional[_Iterable[_Union[Cause, str]]] = ..., exit_codes: _Optional[_Iterable[int]] = ..., backoff_seconds: _Optional[float] = ..., memory_factor: _Optional[float] = ..., same_node: _Optional[bool] = ..., lost: _Optional[int] = ..., returned: _Optional[int] = ..., memory_step: _Optional[int] = ..., categories: _Optional[_Iterable[_Union[CategoryRule, _Mapping]]] = ..., own: _Optional[bool] = ...) -> None: ...

class CategoryRule(_message.Message):
    __slots__ = ("category", "subcategory", "retry")
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    SUBCATEGORY_FIELD_NUMBER: _ClassVar[int]
    RETRY_FIELD_NUMBER: _ClassVar[int]
    category: str
    subcategory: str
    retry: bool
    def __init__(self, category: _Optional[str] = ..., subcategory: _Optional[str] = ..., retry: _Optional[bool] = ...) -> None: ...

class RetryPolicy(_message.Message):
    __slots__ = ("name", "retry", "origin")
    NAME_FIELD_NUMBER: _ClassVar[int]
    RETRY_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    name: str
    retry: Retry
    origin: bytes
    def __init__(self, name: _Optional[str] = ..., retry: _Optional[_Union[Retry, _Mapping]] = ..., origin: _Optional[bytes] = ...) -> None: ...

class GangRules(_message.Message):
    __slots__ = ("on_failure", "on_success", "first_only")
    ON_FAILURE_FIELD_NUMBER: _ClassVar[int]
    ON_SUCCESS_FIELD_NUMBER: _ClassVar[int]
    FIRST_ONLY_FIELD_NUMBER: _ClassVar[int]
    on_failure: GangAction
    on_success: GangAction
    first_only: bool
    def __init__(self, on_failure: _Optional[_Union[GangAction, str]] = ..., on_success: _Optional[_Union[GangAction, str]] = ..., first_only: _Optional[bool] = ...) -> None: ...

class Application(_message.Message):
    __slots__ = ("name", "version", "owner", "saved_us", "disabled", "image", "setup", "env", "files", "resources", "grace_seconds", "description")
    class EnvEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class ResourcesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    SAVED_US_FIELD_NUMBER: _ClassVar[int]
    DISABLED_FIELD_NUMBER: _ClassVar[int]
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    SETUP_FIELD_NUMBER: _ClassVar[int]
    ENV_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    GRACE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    owner: str
    saved_us: int
    disabled: bool
    image: str
    setup: str
    env: _containers.ScalarMap[str, str]
    files: _containers.RepeatedCompositeFieldContainer[InputFile]
    resources: _containers.ScalarMap[str, str]
    grace_seconds: float
    description: str
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., owner: _Optional[str] = ..., saved_us: _Optional[int] = ..., disabled: _Optional[bool] = ..., image: _Optional[str] = ..., setup: _Optional[str] = ..., env: _Optional[_Mapping[str, str]] = ..., files: _Optional[_Iterable[_Union[InputFile, _Mapping]]] = ..., resources: _Optional[_Mapping[str, str]] = ..., grace_seconds: _Optional[float] = ..., description: _Optional[str] = ...) -> None: ...

class Scheduling(_message.Message):
    __slots__ = ("queue", "job_set", "resources", "selectors", "tolerations", "priority", "gang_size", "time_limit_seconds", "priority_class", "gang_min", "same", "near", "start_timeout_seconds", "host_ports", "any_of", "retry", "gang_rules", "needs_pods", "never_requeued", "must_fit", "fallback_class", "gang_id", "locality", "executor", "movable")
    class ResourcesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    JOB_SET_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    SELECTORS_FIELD_NUMBER: _ClassVar[int]
    TOLERATIONS_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    GANG_SIZE_FIELD_NUMBER: _ClassVar[int]
    TIME_LIMIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_CLASS_FIELD_NUMBER: _ClassVar[int]
    GANG_MIN_FIELD_NUMBER: _ClassVar[int]
    SAME_FIELD_NUMBER: _ClassVar[int]
    NEAR_FIELD_NUMBER: _ClassVar[int]
    START_TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    HOST_PORTS_FIELD_NUMBER: _ClassVar[int]
    ANY_OF_FIELD_NUMBER: _ClassVar[int]
    RETRY_FIELD_NUMBER: _ClassVar[int]
    GANG_RULES_FIELD_NUMBER: _ClassVar[int]
    NEEDS_PODS_FIELD_NUMBER: _ClassVar[int]
    NEVER_REQUEUED_FIELD_NUMBER: _ClassVar[int]
    MUST_FIT_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_CLASS_FIELD_NUMBER: _ClassVar[int]
    GANG_ID_FIELD_NUMBER: _ClassVar[int]
    LOCALITY_FIELD_NUMBER: _ClassVar[int]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    MOVABLE_FIELD_NUMBER: _ClassVar[int]
    queue: str
    job_set: str
    resources: _containers.ScalarMap[str, str]
    selectors: _containers.RepeatedCompositeFieldContainer[Selector]
    tolerations: _containers.RepeatedCompositeFieldContainer[Toleration]
    priority: int
    gang_size: int
    time_limit_seconds: float
    priority_class: str
    gang_min: int
    same: str
    near: _containers.RepeatedScalarFieldContainer[str]
    start_timeout_seconds: float
    host_ports: _containers.RepeatedScalarFieldContainer[int]
    any_of: _containers.RepeatedCompositeFieldContainer[Affinity]
    retry: Retry
    gang_rules: GangRules
    needs_pods: bool
    never_requeued: bool
    must_fit: bool
    fallback_class: str
    gang_id: str
    locality: _data_pb2.Locality
    executor: str
    movable: bool
    def __init__(self, queue: _Optional[str] = ..., job_set: _Optional[str] = ..., resources: _Optional[_Mapping[str, str]] = ..., selectors: _Optional[_Iterable[_Union[Selector, _Mapping]]] = ..., tolerations: _Optional[_Iterable[_Union[Toleration, _Mapping]]] = ..., priority: _Optional[int] = ..., gang_size: _Optional[int] = ..., time_limit_seconds: _Optional[float] = ..., priority_class: _Optional[str] = ..., gang_min: _Optional[int] = ..., same: _Optional[str] = ..., near: _Optional[_Iterable[str]] = ..., start_timeout_seconds: _Optional[float] = ..., host_ports: _Optional[_Iterable[int]] = ..., any_of: _Optional[_Iterable[_Union[Affinity, _Mapping]]] = ..., retry: _Optional[_Union[Retry, _Mapping]] = ..., gang_rules: _Optional[_Union[GangRules, _Mapping]] = ..., needs_pods: _Optional[bool] = ..., never_requeued: _Optional[bool] = ..., must_fit: _Optional[bool] = ..., fallback_class: _Optional[str] = ..., gang_id: _Optional[str] = ..., locality: _Optional[_Union[_data_pb2.Locality, _Mapping]] = ..., executor: _Optional[str] = ..., movable: _Optional[bool] = ...) -> None: ...

class Affinity(_message.Message):
    __slots__ = ("all_of",)
    ALL_OF_FIELD_NUMBER: _ClassVar[int]
    all_of: _containers.RepeatedCompositeFieldContainer[Selector]
    def __init__(self, all_of: _Optional[_Iterable[_Union[Selector, _Mapping]]] = ...) -> None: ...

class Selector(_message.Message):
    __slots__ = ("key", "values", "negated", "above", "below")
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    NEGATED_FIELD_NUMBER: _ClassVar[int]
    ABOVE_FIELD_NUMBER: _ClassVar[int]
    BELOW_FIELD_NUMBER: _ClassVar[int]
    key: str
    values: _containers.RepeatedScalarFieldContainer[str]
    negated: bool
    above: int
    below: int
    def __init__(self, key: _Optional[str] = ..., values: _Optional[_Iterable[str]] = ..., negated: _Optional[bool] = ..., above: _Optional[int] = ..., below: _Optional[int] = ...) -> None: ...

class Toleration(_message.Message):
    __slots__ = ("key", "value")
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    key: str
    value: str
    def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...

class Node(_message.Message):
    __slots__ = ("name", "capacity", "labels", "taints", "address", "runs_images", "runs_pods", "needs_image", "whole_gpus", "closed")
    class CapacityEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class TaintsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    CAPACITY_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    TAINTS_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    RUNS_IMAGES_FIELD_NUMBER: _ClassVar[int]
    RUNS_PODS_FIELD_NUMBER: _ClassVar[int]
    NEEDS_IMAGE_FIELD_NUMBER: _ClassVar[int]
    WHOLE_GPUS_FIELD_NUMBER: _ClassVar[int]
    CLOSED_FIELD_NUMBER: _ClassVar[int]
    name: str
    capacity: _containers.ScalarMap[str, int]
    labels: _containers.ScalarMap[str, str]
    taints: _containers.ScalarMap[str, str]
    address: str
    runs_images: bool
    runs_pods: bool
    needs_image: bool
    whole_gpus: bool
    closed: str
    def __init__(self, name: _Optional[str] = ..., capacity: _Optional[_Mapping[str, int]] = ..., labels: _Optional[_Mapping[str, str]] = ..., taints: _Optional[_Mapping[str, str]] = ..., address: _Optional[str] = ..., runs_images: _Optional[bool] = ..., runs_pods: _Optional[bool] = ..., needs_image: _Optional[bool] = ..., whole_gpus: _Optional[bool] = ..., closed: _Optional[str] = ...) -> None: ...

class Queue(_message.Message):
    __slots__ = ("name", "weight", "parent", "pool", "guarantee", "deserved", "cap", "largest_job", "start_rate", "start_burst", "priority_class", "cordoned", "draining", "removed", "profile", "access")
    class GuaranteeEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class DeservedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class CapEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class LargestJobEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    POOL_FIELD_NUMBER: _ClassVar[int]
    GUARANTEE_FIELD_NUMBER: _ClassVar[int]
    DESERVED_FIELD_NUMBER: _ClassVar[int]
    CAP_FIELD_NUMBER: _ClassVar[int]
    LARGEST_JOB_FIELD_NUMBER: _ClassVar[int]
    START_RATE_FIELD_NUMBER: _ClassVar[int]
    START_BURST_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_CLASS_FIELD_NUMBER: _ClassVar[int]
    CORDONED_FIELD_NUMBER: _ClassVar[int]
    DRAINING_FIELD_NUMBER: _ClassVar[int]
    REMOVED_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    ACCESS_FIELD_NUMBER: _ClassVar[int]
    name: str
    weight: float
    parent: str
    pool: str
    guarantee: _containers.ScalarMap[str, str]
    deserved: _containers.ScalarMap[str, str]
    cap: _containers.ScalarMap[str, str]
    largest_job: _containers.ScalarMap[str, str]
    start_rate: float
    start_burst: int
    priority_class: str
    cordoned: bool
    draining: bool
    removed: bool
    profile: QueueProfile
    access: Access
    def __init__(self, name: _Optional[str] = ..., weight: _Optional[float] = ..., parent: _Optional[str] = ..., pool: _Optional[str] = ..., guarantee: _Optional[_Mapping[str, str]] = ..., deserved: _Optional[_Mapping[str, str]] = ..., cap: _Optional[_Mapping[str, str]] = ..., largest_job: _Optional[_Mapping[str, str]] = ..., start_rate: _Optional[float] = ..., start_burst: _Optional[int] = ..., priority_class: _Optional[str] = ..., cordoned: _Optional[bool] = ..., draining: _Optional[bool] = ..., removed: _Optional[bool] = ..., profile: _Optional[_Union[QueueProfile, _Mapping]] = ..., access: _Optional[_Union[Access, _Mapping]] = ...) -> None: ...

class Access(_message.Message):
    __slots__ = ("permissions",)
    PERMISSIONS_FIELD_NUMBER: _ClassVar[int]
    permissions: _containers.RepeatedCompositeFieldContainer[Permission]
    def __init__(self, permissions: _Optional[_Iterable[_Union[Permission, _Mapping]]] = ...) -> None: ...

class Permission(_message.Message):
    __slots__ = ("subjects", "verbs")
    SUBJECTS_FIELD_NUMBER: _ClassVar[int]
    VERBS_FIELD_NUMBER: _ClassVar[int]
    subjects: _containers.RepeatedCompositeFieldContainer[Subject]
    verbs: _containers.RepeatedScalarFieldContainer[Verb]
    def __init__(self, subjects: _Optional[_Iterable[_Union[Subject, _Mapping]]] = ..., verbs: _Optional[_Iterable[_Union[Verb, str]]] = ...) -> None: ...

class Subject(_message.Message):
    __slots__ = ("user", "group")
    USER_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    user: str
    group: str
    def __init__(self, user: _Optional[str] = ..., group: _Optional[str] = ...) -> None: ...

class QueueProfile(_message.Message):
    __slots__ = ("labels", "retry_policies", "origin")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    LABELS_FIELD_NUMBER: _ClassVar[int]
    RETRY_POLICIES_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    labels: _containers.ScalarMap[str, str]
    retry_policies: _containers.RepeatedScalarFieldContainer[str]
    origin: bytes
    def __init__(self, labels: _Optional[_Mapping[str, str]] = ..., retry_policies: _Optional[_Iterable[str]] = ..., origin: _Optional[bytes] = ...) -> None: ...

class PriorityClass(_message.Message):
    __slots__ = ("name", "priority", "preemptible", "requeue", "min_run_us")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    PREEMPTIBLE_FIELD_NUMBER: _ClassVar[int]
    REQUEUE_FIELD_NUMBER: _ClassVar[int]
    MIN_RUN_US_FIELD_NUMBER: _ClassVar[int]
    name: str
    priority: int
    preemptible: bool
    requeue: bool
    min_run_us: int
    def __init__(self, name: _Optional[str] = ..., priority: _Optional[int] = ..., preemptible: _Optional[bool] = ..., requeue: _Optional[bool] = ..., min_run_us: _Optional[int] = ...) -> None: ...

class Selection(_message.Message):
    __slots__ = ("jobs", "job_set", "queue", "filter")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    JOB_SET_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedScalarFieldContainer[str]
    job_set: str
    queue: str
    filter: JobFilter
    def __init__(self, jobs: _Optional[_Iterable[str]] = ..., job_set: _Optional[str] = ..., queue: _Optional[str] = ..., filter: _Optional[_Union[JobFilter, _Mapping]] = ...) -> None: ...

class JobFilter(_message.Message):
    __slots__ = ("queues", "job_set", "states", "priority_classes", "pools", "executor", "node")
    QUEUES_FIELD_NUMBER: _ClassVar[int]
    JOB_SET_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_CLASSES_FIELD_NUMBER: _ClassVar[int]
    POOLS_FIELD_NUMBER: _ClassVar[int]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    queues: _containers.RepeatedScalarFieldContainer[str]
    job_set: str
    states: _containers.RepeatedScalarFieldContainer[JobState]
    priority_classes: _containers.RepeatedScalarFieldContainer[str]
    pools: _containers.RepeatedScalarFieldContainer[str]
    executor: str
    node: str
    def __init__(self, queues: _Optional[_Iterable[str]] = ..., job_set: _Optional[str] = ..., states: _Optional[_Iterable[_Union[JobState, str]]] = ..., priority_classes: _Optional[_Iterable[str]] = ..., pools: _Optional[_Iterable[str]] = ..., executor: _Optional[str] = ..., node: _Optional[str] = ...) -> None: ...
