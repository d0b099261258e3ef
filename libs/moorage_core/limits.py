"""Every bound on size and time, in one place. docs/limits.md lists those that users meet."""

KIB = 1 << 10
MIB = 1 << 20

# Of commits, spec blocks and snapshots.
FORMAT_VERSION = 1

# One request
REQUEST_BYTES = 4 * MIB
UNPACKED_REQUEST_BYTES = 96 * MIB
SPECS_PER_REQUEST = 10_000
JOBS_PER_REQUEST = 1_000_000
SPEC_BYTES = 256 * KIB
# A request's specs, once their applications' settings are added.
SPEC_BLOCK_BYTES = 7 * MIB
# Linux refuses to run a program with a longer argument or variable (MAX_ARG_STRLEN).
ARGUMENT_BYTES = 128 * KIB - 1
NAME_LENGTH = 128
KEY_LENGTH = 512
JOB_SET_LENGTH = 1_023
EXTERNAL_ID_LENGTH = 2_048
RULES_PER_SPEC = 64
VALUES_PER_SELECTOR = 1_000
GANG_SIZE = 10_000
SPECS_PER_GANG = 64
# Of gangs with an id.
GANGS_PER_REQUEST = 500
GATHERED_PER_REQUEST = 20_000
# Of a sweep. Their values come on top of SPEC_BYTES.
PARAMETERS = 64
PARAMETER_LENGTH = 16 * KIB
PARAMETER_BYTES = 3 * MIB
DEPENDENCIES_PER_REQUEST = 100_000
RETRIES = 1_000
DEFAULT_BACKOFF_SECONDS = 1.0
DEFAULT_LOST_RETRIES = 5
DEFAULT_GANG_RESTARTS = 3
AVOIDED_NODES = 4
PORTS = 1_000
INPUT_FILES = 256
TOPOLOGY_LEVELS = 4
POLICY_BYTES = 64 * KIB
PRIORITY = 1_000_000
DURATION_SECONDS = 10 * 365 * 86_400
JOBS_PER_PAGE = 10_000
# Of one spec, and of one query.
LABELS = 32
SEARCH_WORDS = 8
SEARCH_LENGTH = 256
PIPELINE_STEPS = 200
POLICIES_PER_PAGE = 40
# Of a count of jobs by value. A value counts once for each block of jobs that has it.
COUNTED_VALUES = 5_000_000
REFERENCES_PER_SELECTION = 100_000
UNSUCCESSFUL_LISTED = 100
USAGE_ROWS = 20_000
# Of a Python function when pickled, and again of its arguments.
CALL_BYTES = 64 * MIB

# In progress at once, on one copy of the api
CALLS_PER_USER = 10_000
REQUEST_BYTES_PER_USER = 64 * MIB
REQUEST_BYTES_IN_ALL = 256 * MIB
SMALL_REQUEST_BYTES = 4 * KIB
# The columns of the newest jobs. Those of older ones are read again for each query that needs them.
JOB_CACHE_BYTES = 512 * MIB

# One installation
QUEUES = 100_000
QUEUE_DEPTH = 8
# Named in the permissions of one queue.
SUBJECTS_PER_QUEUE = 1_000
USERS = 100_000
GROUPS = 10_000
# Stored ones. An OIDC token may name up to GROUPS_PER_CALLER more.
GROUPS_PER_USER = 64
GROUPS_PER_CALLER = 1_000
TOKENS = 200_000
TOKENS_PER_HOLDER = 100
OPEN_INVITATIONS = 10_000
INVITATION_SECONDS = 86_400
# Versions of applications, and the size of one.
APPLICATIONS = 10_000
APPLICATION_BYTES = 64 * KIB
POLICY_REVISIONS = 1_000
RETRY_POLICIES = 200
RETRY_POLICY_BYTES = 8 * KIB
QUEUE_PROFILE_BYTES = 8 * KIB
RESOURCE_NAMES = 32
# Distinct ones, among the jobs that the scheduler remembers.
HOST_PORTS = 64
TOPOLOGIES = 256
PRIORITY_CLASSES = 32
RESERVATIONS = 32
# In a row, before a node can be quarantined; and the kinds of job that are kept off one suspect.
FAILURES_FOR_QUARANTINE = 8
KINDS_KEPT_OFF = 32
# The latest jobs from which the mix of requests is learned, and the most of one sweep or gang among them.
MIX_JOBS = 8_192
MIX_JOBS_PER_SPEC = 256
# The most that a policy may allow: jobs that move at once, moves within MOVE_BUDGET_SECONDS, and of one job.
MOVES_AT_ONCE, MOVES_PER_HOUR, MOVES_PER_JOB = 1_000, 100_000, 255
MOVE_BUDGET_SECONDS = 3_600
NODES = 1 << 20
NODES_PER_EXECUTOR = 20_000
GPUS_PER_NODE = 64
AMOUNT = 1 << 53
UNFINISHED_JOBS = 20_000_000

# One commit
# Older servers cannot sync their writes, or can lose streams in a crash.
OLDEST_NATS_SERVER = (2, 10, 23)
NATS_PAYLOAD_BYTES = 8 * MIB
# No further command is decided once a commit is this large.
COMMIT_BYTES = 1 * MIB
# Nor once its step has taken this long. One question is always answered.
STEP_SECONDS = 0.05
PLACEMENTS_PER_ROUND = 50_000
# After a takeover, the round's indexes take up the job DB in parts.
ROWS_FOLLOWED_PER_ROUND = 1_500_000
# Nodes and lines.
INDEXED_BESIDE_A_ROUND = 40_000
# Of a cancel or a loss. The rest goes into the next commit.
ROWS_PER_STEP = 50_000
# Of a cancel or another change, however few ranges they make.
JOBS_PER_STEP = 200_000
NODES_PER_STEP = 2_000
REPORTS_PER_BATCH = 20_000
DETAIL_LENGTH = 500
# Of what one batch of reports says about pods. What is over that is left out.
POD_REPORT_BYTES = 1 * MIB
RANGES_PER_REPLY = 150_000

# Files
# Before compression, and the number of files and folders in an uploaded directory.
UPLOAD_BYTES = 512 * MIB
UPLOAD_ENTRIES = 100_000
UPLOAD_PART_BYTES = 2 * MIB
# Of all uploads, which share a disk with the log.
UPLOAD_STORE_BYTES = 20 * 1024 * MIB
# How long an upload is kept without any job or application that refers to it.
UNUSED_UPLOAD_SECONDS = 86_400
# Of one attempt's input files together, once unpacked.
INPUT_BYTES = 100 * 1024 * MIB
INPUT_ENTRIES = 1_000_000
INPUT_SECONDS = 3_600
INPUT_SILENCE_SECONDS = 60
INPUT_CACHE_BYTES = 20 * 1024 * MIB
FOLDER_DEPTH = 100
PATH_BYTES = 4_096

# Data locality
CHUNK_NAME_LENGTH = 1_024
CHUNKS_PER_JOB = 10_000
CHUNK_FILE_BYTES = 1 * MIB
# Also of a registered data set.
CHUNKS_PER_CONSUMER = 100_000
DATA_SETS_PER_JOB = 16
# What one rank is told of its chunks. It travels in the lease.
INPUT_LIST_BYTES = 2 * MIB
DEFAULT_LOCAL_WAIT_SECONDS = 30.0
# In one installation. INPUTS counts a chunk once for each consumer.
DATA_SETS = 10_000
CHUNKS = 2_000_000
INPUTS = 2_000_000

# Telemetry
# With series of their own.
LABELLED_QUEUES = 500
LABELLED_POOLS = 100
DEFAULT_PROFILE_SECONDS = 10.0
PROFILE_SECONDS = 30.0
# A service is ready if it reaches the log's end within the first, and dead if it stands still for the second.
READY_LAG_SECONDS = 3.0
STUCK_SECONDS = 120.0

# The Kubernetes executor
KUBERNETES_CALLS_AT_ONCE = 32
# Of pods that others create. A gang's uids must fit in one spec.
GUESTS_PER_GANG = 5_000
GUEST_UNITS_PER_REQUEST = 1_000

# Messages to clients and executors
RESPONSE_BYTES = 3 * MIB
SAMPLES_PER_MESSAGE = 50_000
OUTPUT_PIECE_BYTES = 512 * KIB
# One message from Armada's executor, and the leases in one answer to it.
ARMADA_EXECUTOR_BYTES = 32 * MIB
ARMADA_LEASES = 5_000

# Time
DEFAULT_GRACE_SECONDS = 10.0
# An executor holds a start report this long, so that a short job needs only its end report.
START_REPORT_DELAY_SECONDS = 0.02
HEARTBEAT_SECONDS = 5.0
EXECUTOR_LOSS_SECONDS = 60.0
# The most that a policy may give the optimise action in a round. It must leave time to renew the lease.
OPTIMISE_SECONDS = 1.0
PULSE_SECONDS = 1.0
LOAD_SAMPLE_SECONDS = 5.0
IDLE_GPU_SECONDS = 300.0
LOAD_HALF_LIFE_SECONDS = 30.0
LOAD_EXPIRY_SECONDS = 60.0
LEADER_LEASE_SECONDS = 2.0
# How long a service waits for a leader or the read model, and a client for a service.
SERVICE_PATIENCE_SECONDS = 15.0
CLIENT_PATIENCE_SECONDS = 60.0
REPORT_SECONDS = 40.0
RECEIPT_SECONDS = 300.0
QUEUE_CLEANUP_SECONDS = 60
FINISHED_JOB_SECONDS = 7 * 86_400
FINISHED_JOBS = 5_000_000
HISTORY_SECONDS = 400 * 86_400

assert EXECUTOR_LOSS_SECONDS > 3 * HEARTBEAT_SECONDS, "an executor must outlast two lost heartbeats"
assert RECEIPT_SECONDS > 2 * (CLIENT_PATIENCE_SECONDS + SERVICE_PATIENCE_SECONDS), "a repeat needs a receipt"
assert PLACEMENTS_PER_ROUND >= GANG_SIZE, "a gang is placed in one round"
assert NATS_PAYLOAD_BYTES > COMMIT_BYTES + REQUEST_BYTES + 64 * SPECS_PER_REQUEST + 44 * PLACEMENTS_PER_ROUND
