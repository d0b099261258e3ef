-- Moves `level_changes` into `levels`, for each of the steps $1 and for the step 0.
-- It leaves out what lies more than $3 steps before the time $2. The level $4 is the capacity.
WITH taken AS (
    DELETE FROM level_changes RETURNING *
), by_terms AS (
    SELECT start, queue_key, level, terms_key, sum(change) AS change, sum(lateness) AS lateness
    FROM taken GROUP BY 1, 2, 3, 4
), by_resource AS (
    SELECT start, coalesce(queue_key, 0) AS queue_key, pool, resource, level,
        sum(change * amount::bigint) AS change, sum(lateness * amount::bigint) AS lateness
    FROM by_terms
    CROSS JOIN LATERAL (SELECT pool, amounts FROM terms WHERE key = terms_key LIMIT 1) AS terms
    CROSS JOIN jsonb_each(CASE WHEN level = $4::smallint THEN amounts - 'jobs' ELSE amounts || '{"jobs": 1}' END)
        AS amounts (resource, amount)
    GROUP BY start, pool, resource, level, ROLLUP (queue_key)
    -- Nodes' changes have the key 0 already, and must not count twice.
    HAVING queue_key IS DISTINCT FROM 0
)
INSERT INTO levels AS stored
SELECT step, queue_key, step_start, pool, resource, level,
    sum(change), sum(lateness + change::float8 * (start - step_start))
FROM by_resource, unnest(0 || $1::integer[]) AS step,
    LATERAL (SELECT CASE WHEN step = 0 THEN 0 ELSE start - start % step END AS step_start) AS within
WHERE step = 0 OR step_start >= $2::bigint - step * $3::bigint
GROUP BY 1, 2, 3, 4, 5, 6
ON CONFLICT (step, queue_key, start, pool, resource, level) DO UPDATE
SET change = stored.change + excluded.change, lateness = stored.lateness + excluded.lateness
