-- What attempts booked and used from $1 to $2, in microseconds times amounts. Those that hold a node (in
-- the states $4) count up to $3. $5 to $8 say whether to group by queue, user, job set and name. $9 lists queue
-- keys and $10 is a user key; NULL and 0 match everything. At most $11 rows.
-- With a list of queue keys ($12), only the jobs in those and the jobs of the user $13.
-- One of the periods_*.sql files goes between the braces: it gives the part of an attempt in each period.
WITH every_attempt AS (
    SELECT first_job, queue_key, user_key, set_key, name_key, terms_key, previous_end_us, leased_us, ended_us,
        cpu_us, peak_memory, gpu_us
    FROM jobs WHERE ended_us > $1::bigint
    UNION ALL
    SELECT first_job, queue_key, user_key, set_key, name_key, terms_key, previous_end_us, leased_us, $3::bigint,
        cpu_us, peak_memory, gpu_us
    FROM jobs WHERE state = ANY ($4::smallint[]) AND $3 > $1
    UNION ALL
    SELECT first_job, queue_key, user_key, set_key, name_key, terms_key, previous_end_us, leased_us, ended_us,
        cpu_us, peak_memory, gpu_us
    FROM earlier_attempts WHERE ended_us > $1
), attempts AS (
    -- An executor's clock may lag behind the leader's.
    SELECT *, greatest(ended_us, leased_us + 1) AS end_us
    FROM every_attempt
    WHERE leased_us > 0 AND leased_us < $2::bigint
        AND ($9::bigint[] IS NULL OR queue_key = ANY ($9)) AND ($10::bigint = 0 OR user_key = $10)
        AND ($12::bigint[] IS NULL OR queue_key = ANY ($12) OR user_key = $13::bigint)
), parts AS (
    SELECT *, (least(end_us, period_end_us) - greatest(leased_us, period_start_us))::float8 AS part_us
    FROM ({periods}) AS divided
    OFFSET 0 -- Otherwise part_us is worked out anew for each sum.
), by_terms AS (
    SELECT CASE WHEN $5::boolean THEN queue_key END AS queue_key, CASE WHEN $6::boolean THEN user_key END AS user_key,
        CASE WHEN $7::boolean THEN set_key END AS set_key, CASE WHEN $8::boolean THEN name_key END AS name_key,
        period, terms_key,
        min(first_job) AS first_job,
        count(*) AS attempts,
        -- Spares count(DISTINCT id) its sort: a job counts with its first attempt in the period.
        count(*) FILTER (WHERE previous_end_us > period_start_us) AS repeats,
        sum(part_us) AS booked_us,
        sum(part_us) FILTER (WHERE cpu_us >= 0) AS cpu_measured_us,
        sum(part_us * cpu_us / (end_us - leased_us)) FILTER (WHERE cpu_us >= 0) AS cpu_used,
        sum(part_us) FILTER (WHERE gpu_us >= 0) AS gpu_measured_us,
        sum(part_us * gpu_us / (end_us - leased_us)) FILTER (WHERE gpu_us >= 0) AS gpu_used,
        sum(part_us) FILTER (WHERE peak_memory >= 0) AS memory_measured_us,
        sum(part_us * peak_memory) FILTER (WHERE peak_memory >= 0) AS memory_used
    FROM parts
    GROUP BY 1, 2, 3, 4, period, terms_key
), totals AS (
    SELECT period, min(first_job) AS first_job,
        sum(attempts)::bigint AS attempts, sum(attempts - repeats)::bigint AS jobs,
        sum(booked_us * cpu) AS cpu_requested, sum(cpu_measured_us * cpu) AS cpu_measured,
        sum(cpu_used) AS cpu_used,
        sum(booked_us * gpu) AS gpu_requested, sum(gpu_measured_us * gpu) AS gpu_measured,
        -- That jobs without a GPU used none says nothing of those with one.
        sum(gpu_used) FILTER (WHERE gpu > 0) AS gpu_used,
        sum(booked_us * memory) AS memory_requested, sum(memory_measured_us * memory) AS memory_measured,
        sum(memory_used) AS memory_used
    FROM by_terms JOIN (
        SELECT key, coalesce((amounts -> 'cpu')::bigint, 0) AS cpu, coalesce((amounts -> 'gpu')::bigint, 0) AS gpu,
            coalesce((amounts -> 'memory')::bigint, 0) AS memory
        FROM terms
    ) AS terms ON key = terms_key
    GROUP BY queue_key, user_key, set_key, name_key, period
    LIMIT $11
)
-- Any one submission of a group has the texts that its keys stand for.
SELECT totals.*, queue, submitter, job_set, name
FROM totals
CROSS JOIN LATERAL (SELECT * FROM submissions WHERE first_job = totals.first_job LIMIT 1) AS submissions
