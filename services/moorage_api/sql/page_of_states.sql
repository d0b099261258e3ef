-- The newest $5 rows up to job $1 in the states $2. A queue or set key ($3, $4) of 0 matches everything.
-- With a list of queue keys ($6), only the jobs in those and the jobs of the user $7.
SELECT found.*, id AS lowest, least(last_id, $1) AS highest
FROM unnest($2::smallint[]) AS wanted (state),
LATERAL (
    SELECT * FROM jobs
    -- Given "state = wanted.state", the planner may walk the whole primary key in search of a rare state.
    WHERE jobs.state >= wanted.state AND (jobs.state, id) <= (wanted.state, $1::bigint)
        AND ($3::bigint = 0 OR queue_key = $3)
        AND ($4::bigint = 0 OR set_key = $4)
        AND ($6::bigint[] IS NULL OR queue_key = ANY ($6) OR user_key = $7::bigint)
    ORDER BY jobs.state DESC, id DESC
    LIMIT $5
) AS found
ORDER BY id DESC
LIMIT $5
