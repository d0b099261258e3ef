-- For each pool, resource and level: the amount now, and its changes in the steps of $1 seconds from $2 on.
-- A level ($3) is the sum over the queue keys that go with it ($4).
SELECT pool, resource, level, coalesce(sum(change) FILTER (WHERE step = 0), 0),
    array_agg(start) FILTER (WHERE step > 0), array_agg(change) FILTER (WHERE step > 0),
    array_agg(lateness) FILTER (WHERE step > 0)
FROM (
    SELECT pool, resource, found.level, step, start, sum(change::float8) AS change, sum(lateness) AS lateness
    FROM unnest($3::smallint[], $4::bigint[]) AS wanted (level, queue_key),
        (VALUES (0, 0), ($1::integer, $2::bigint)) AS steps (length, earliest),
    LATERAL (
        SELECT * FROM levels
        WHERE step = length AND queue_key = wanted.queue_key AND level = wanted.level AND start >= earliest
        OFFSET 0
    ) AS found
    GROUP BY 1, 2, 3, 4, 5
) AS summed
GROUP BY pool, resource, level
