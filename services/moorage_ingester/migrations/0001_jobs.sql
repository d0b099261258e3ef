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
    -- In hex, or empty.
    trace_id text NOT NULL,
    name text COLLATE "C" NOT NULL,
    -- The start of the command line, shell-quoted.
    command text NOT NULL,
    -- A serialised JobSpec, without a sweep's grid and table.
    spec bytea NOT NULL,
    -- For a sweep, a serialised JobSpec with only the command and the whole array. Otherwise empty.
    sweep bytea NOT NULL,
    -- database.text_key of its external id.
    external_key bigint NOT NULL,
    -- KEY=VALUE, one to a line.
    labels text NOT NULL
);
CREATE INDEX submissions_by_external_id ON submissions (external_key) WHERE external_key <> 0;
CREATE INDEX submissions_by_name ON submissions (name, first_job) WHERE name <> '';

-- One row for each distinct set of pool, requests, priority and time limit. A job may get others while it is
-- queued. A node's capacity is kept here too, as if it were a request.
CREATE TABLE terms (
    -- database.bytes_key of `encoded`.
    key bigint PRIMARY KEY,
    pool text NOT NULL,
    -- By resource, in the units of Node.capacity. Without ports.
    amounts jsonb NOT NULL,
    -- A serialised Terms.
    encoded bytea NOT NULL,
    saved_at timestamptz NOT NULL DEFAULT now()
);

-- One row for the jobs `id` to `last_id`. Only jobs of one submission that were never leased share a row.
-- The ingester moves these rows as NumPy records: keep them fixed in width and in step with rows.JOB.
CREATE TABLE jobs (
    id bigint PRIMARY KEY,
    last_id bigint NOT NULL,
    group_first bigint NOT NULL,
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
-- Filters and orders need no index here: see `slices`.
CREATE INDEX jobs_on_nodes ON jobs (state) WHERE state IN (2, 3);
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

-- The group that begins with `dependant` waits, or waited, for the jobs `first_job` to `last_job`.
CREATE TABLE dependencies (
    dependant bigint NOT NULL,
    first_job bigint NOT NULL,
    last_job bigint NOT NULL,
    condition smallint NOT NULL
);
CREATE INDEX dependencies_by_dependant ON dependencies (dependant);
CREATE INDEX dependencies_by_parent ON dependencies (first_job);
CREATE INDEX dependencies_by_range ON dependencies USING gist (int8range(first_job, last_job, '(]'))
    WHERE last_job > first_job;

CREATE TABLE nodes (
    number integer PRIMARY KEY,
    executor text NOT NULL,
    name text NOT NULL,
    terms_key bigint NOT NULL,
    removed boolean NOT NULL,
    -- Towards the capacity: it is not removed, and its executor is not lost.
    counted boolean NOT NULL
);
CREATE INDEX nodes_by_executor ON nodes (executor);
CREATE INDEX nodes_by_name ON nodes (name);

CREATE TABLE policies (
    revision bigint PRIMARY KEY,
    time_us bigint NOT NULL,
    actor text NOT NULL,
    origin text NOT NULL,
    source text NOT NULL
);

-- `submissions` and `jobs` again, as far as they are searched, in compressed columns. See job_slices.py.
CREATE TABLE slices (
    block bigint NOT NULL,
    series smallint NOT NULL,
    -- From 0, with no gaps.
    place integer NOT NULL,
    -- Random. The api knows a slice by it, since places are given out again.
    stamp bigint NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (block, series, place)
);
ALTER TABLE slices ALTER data SET STORAGE EXTERNAL;

-- What waits to be added to `levels`, counted in jobs or nodes with those terms.
CREATE TABLE level_changes (
    start bigint NOT NULL,
    queue_key bigint NOT NULL,
    terms_key bigint NOT NULL,
    change bigint NOT NULL,
    lateness float8 NOT NULL,
    level smallint NOT NULL
);

-- How an amount that is queued, allocated or offered (database.Level) changed within `step` seconds from
-- `start`, which counts seconds. The step 0 is all of time, so its change is the amount now.
CREATE TABLE levels (
    step integer NOT NULL,
    -- 0: all queues together.
    queue_key bigint NOT NULL,
    start bigint NOT NULL,
    pool text COLLATE "C" NOT NULL,
    resource text COLLATE "C" NOT NULL,
    level smallint NOT NULL,
    change numeric NOT NULL,
    -- The sum of each change times its seconds after `start`. The step's mean is its last amount less lateness / step.
    lateness float8 NOT NULL,
    PRIMARY KEY (step, queue_key, level, start, pool, resource)
) WITH (fillfactor = 80);
