-- As page_of_states.sql, for someone who sees only a few queues ($6) and their own jobs ($7). It reads no others.
SELECT found.*, id AS lowest, least(last_id, $1) AS highest
FROM unnest($2::smallint[]) AS wanted (state),
LATERAL (
    (
        SELECT * FROM jobs
        WHERE user_key = $7::bigint AND jobs.state >= wanted.state AND (jobs.state, id) <= (wanted.state, $1::bigint)
            AND queue_key <> ALL ($6::bigint[])
            AND ($3::bigint = 0 OR queue_key = $3)
            AND ($4::bigint = 0 OR set_key = $4)
        ORDER BY jobs.state DESC, id DESC
        LIMIT $5
    )
    UNION ALL
    SELECT in_queue.* FROM unnest($6) AS watched (key),
    LATERAL (
        SELECT * FROM jobs
        WHERE queue_key = watched.key AND jobs.state >= wanted.state AND (jobs.state, id) <= (wanted.state, $1)
            AND ($4 = 0 OR set_key = $4)
        ORDER BY jobs.state DESC, id DESC
        LIMIT $5
    ) AS in_queue
    WHERE $3 IN (0, watched.key)
) AS found
ORDER BY id DESC
LIMIT $5
