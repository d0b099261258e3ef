-- The newest $6 rows within the ranges $1 to $2, which descend and do not overlap, cut to those ranges.
-- An empty list of states ($3) and a queue or set key ($4, $5) of 0 match everything.
-- With a list of queue keys ($7), only the jobs in those and the jobs of the user $8.
SELECT found.*, greatest(id, low) AS lowest, least(last_id, high) AS highest
FROM unnest($1::bigint[], $2::bigint[]) WITH ORDINALITY AS wanted (low, high, place),
LATERAL (
    SELECT * FROM jobs_within(low, high)
    WHERE (cardinality($3::smallint[]) = 0 OR state = ANY ($3))
        AND ($4::bigint = 0 OR queue_key = $4)
        AND ($5::bigint = 0 OR set_key = $5)
        AND ($7::bigint[] IS NULL OR queue_key = ANY ($7) OR user_key = $8::bigint)
    ORDER BY id DESC
    LIMIT $6
) AS found
ORDER BY place, id DESC
LIMIT $6
