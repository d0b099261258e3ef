-- Times count microseconds since 1970 UTC, and 0 means "not yet". States and causes are the numbers of
-- JobState and Cause in model.proto. An exit code of -1 means none.

-- One row for each spec: what never changes about a job, or about all jobs of a gang or an array.
CREATE TABLE submissions (
    first_job bigint PRIMARY KEY,
    submitted_us bigint NOT NULL,
    size integer NOT NULL,
    queue text COLLATE "C" NOT NULL,
    job_set text COLLATE "C" NOT NULL,
    submitter text COLLATE "C" NOT NULL,
    -- The one that its jobs got, also if the spec named none.
    priority_class text NOT NULL,
    -- As first_job and size, but of the whole gang if that has several specs.
    group_first bigint NOT NULL,
    group_size integer NOT NULL,
    name text COLLATE "C" NOT NULL,
    -- The start of the command line, shell-quoted.
    command text NOT NULL,
    -- A serialised JobSpec, without a sweep's grid and table.
    spec bytea NOT NULL,
    -- For a sweep, a serialised JobSpec with only the command and the whole array. Otherwise empty.
    sweep bytea NOT NULL,
    -- database.text_key of its external id.
    external_key bigint NOT NULL
);
CREATE INDEX submissions_by_external_id ON submissions (external_key) WHERE external_key <> 0;
CREATE INDEX submissions_by_name ON submissions (name, first_job) WHERE name <> '';

-- One row for each distinct set of requests, priority and time limit. A job may get others while it is queued.
CREATE TABLE terms (
    -- database.bytes_key of `encoded`.
    key bigint PRIMARY KEY,
    -- In thousandths, thousandths and bytes.
    cpu bigint NOT NULL,
    gpu bigint NOT NULL,
    memory bigint NOT NULL,
    -- A serialised Terms.
    encoded bytea NOT NULL,
    saved_at timestamptz NOT NULL DEFAULT now()
);

-- One row for the jobs `id` to `last_id`. Only jobs of one submission that were never leased share a row.
-- The ingester moves these rows as NumPy records: keep them fixed in width and in step with rows.JOB.
CREATE TABLE jobs (
    id bigint PRIMARY KEY,
    last_id bigint NOT NULL,
    first_job bigint NOT NULL,
    -- database.text_key of the submission's queue, job set and submitter, and the log's hash of its name.
    queue_key bigint NOT NULL,
    set_key bigint NOT NULL,
    user_key bigint NOT NULL,
    name_key bigint NOT NULL,
    terms_key bigint NOT NULL,
    -- Of the job's last row in earlier_attempts.
    previous_end_us bigint NOT NULL,
    -- From here to `cause`, the latest attempt, unless `node` is -1.
    leased_us bigint NOT NULL,
    started_us bigint NOT NULL,
    ended_us bigint NOT NULL,
    -- Bit i is GPU i.
    devices bigint NOT NULL,
    -- The job for which it is or was preempted, or the dependency that ended in the wrong way; otherwise 0.
    blamed bigint NOT NULL,
    -- What it used, or -1 if that was not measured.
    cpu_us bigint NOT NULL,
    peak_memory bigint NOT NULL,
    gpu_us bigint NOT NULL,
    attempt integer NOT NULL,
    node integer NOT NULL,
    exit_code integer NOT NULL,
    -- While the job is leased or running: why it is being stopped.
    cause smallint NOT NULL,
    state smallint NOT NULL,
    -- How that dependency ended.
    blamed_state smallint NOT NULL,
    held boolean NOT NULL
);
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_by_queue ON jobs (queue_key, state, id);
CREATE INDEX jobs_by_user ON jobs (user_key, state, id);
CREATE INDEX jobs_by_set ON jobs (set_key, state, id) WHERE set_key <> 0;
-- Rows are rewritten as their jobs end, so they lie roughly in that order. Unlike a B-tree, this costs a
-- write next to nothing.
CREATE INDEX jobs_by_end ON jobs USING brin (ended_us) WITH (autosummarize = on);

-- The rows that hold any of the jobs `low` to `high`. The first may begin earlier and the last end later.
CREATE FUNCTION jobs_within(low bigint, high bigint) RETURNS SETOF jobs LANGUAGE sql STABLE AS $$
    SELECT * FROM moorage.jobs
    WHERE id BETWEEN coalesce((SELECT id FROM moorage.jobs WHERE id <= low ORDER BY id DESC LIMIT 1), 0) AND high
        AND last_id >= low
$$;

-- Attempts after which the job was queued again. In step with rows.ATTEMPT.
CREATE TABLE earlier_attempts (
    id bigint NOT NULL,
    first_job bigint NOT NULL,
    queue_key bigint NOT NULL,
    set_key bigint NOT NULL,
    user_key bigint NOT NULL,
    name_key bigint NOT NULL,
    terms_key bigint NOT NULL,
    previous_end_us bigint NOT NULL,
    leased_us bigint NOT NULL,
    started_us bigint NOT NULL,
    ended_us bigint NOT NULL,
    devices bigint NOT NULL,
    blamed bigint NOT NULL,
    cpu_us bigint NOT NULL,
    peak_memory bigint NOT NULL,
    gpu_us bigint NOT NULL,
    attempt integer NOT NULL,
    node integer NOT NULL,
    exit_code integer NOT NULL,
    cause smallint NOT NULL,
    PRIMARY KEY (id, attempt)
);
CREATE INDEX earlier_attempts_by_end ON earlier_attempts USING brin (ended_us) WITH (autosummarize = on);

-- What an executor had to add about an attempt's end. Most attempts have no row.
-- With attempt 0: why queued jobs have failed, under the key that they hold in `blamed`.
CREATE TABLE details (
    id bigint NOT NULL,
    attempt integer NOT NULL,
    detail text NOT NULL,
    PRIMARY KEY (id, attempt)
);

-- Who cancelled the jobs `first_job` to `last_job` and why, or where a pod's ports are reached.
CREATE TABLE notes (
    first_job bigint NOT NULL,
    last_job bigint NOT NULL,
    time_us bigint NOT NULL,
    actor text NOT NULL,
    -- A serialised Note.
    note bytea NOT NULL
);
CREATE INDEX notes_by_job ON notes USING gist (int8range(first_job, last_job, '[]'));

CREATE TABLE nodes (
    number integer PRIMARY KEY,
    executor text NOT NULL,
    name text NOT NULL
);
