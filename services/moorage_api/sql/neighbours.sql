-- For each of the groups that begin at $1 and have the sizes $2: up to $3 parents and $3 dependants, each
-- with the edge to it. With a list of queue keys ($4), only those in these and those of the user $5.
WITH seen AS NOT MATERIALIZED (
    SELECT * FROM submissions
    WHERE first_job = group_first AND ($4::bigint[] IS NULL OR (
        SELECT queue_key = ANY ($4) OR user_key = $5::bigint FROM jobs WHERE id = submissions.first_job
    ))
)
SELECT links.*
FROM unnest($1::bigint[], $2::bigint[]) AS own (low, size),
LATERAL (
    (
        SELECT group_first AS parent, dependant, condition, group_first, group_size
        FROM dependencies AS edge,
        LATERAL (
            SELECT * FROM seen
            WHERE first_job BETWEEN (SELECT min(group_first) FROM jobs_within(edge.first_job, edge.first_job))
                AND edge.last_job
            LIMIT $3
        ) AS parents
        WHERE dependant = low
        LIMIT $3
    )
    UNION ALL
    (
        SELECT low, dependant, condition, group_first, group_size
        FROM (
            SELECT * FROM dependencies WHERE first_job BETWEEN low AND low + own.size - 1
            UNION ALL
            SELECT * FROM dependencies WHERE last_job > first_job AND int8range(first_job, last_job, '(]') @> low
        ) AS edge,
        LATERAL (SELECT * FROM seen WHERE first_job = dependant LIMIT 1) AS dependants
        LIMIT $3
    )
) AS links
