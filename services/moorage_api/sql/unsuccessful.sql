-- The oldest $4 jobs in the states $3 within the ranges $1 to $2, which ascend and do not overlap.
-- Those with the cause $5 are left out.
SELECT job, state, cause, exit_code, node, blamed, blamed_state,
    (SELECT detail FROM details WHERE found.blamed <> 0 AND (id, attempt) = (found.blamed, 0)) AS failure,
    coalesce((SELECT detail FROM details WHERE (id, attempt) = (found.id, found.attempt)), '') AS detail
FROM unnest($1::bigint[], $2::bigint[]) WITH ORDINALITY AS wanted (low, high, place),
LATERAL (
    SELECT * FROM jobs_within(low, high)
    WHERE state = ANY ($3::smallint[]) AND cause <> $5::smallint
    ORDER BY id
    LIMIT $4
) AS found,
generate_series(greatest(id, low), least(last_id, high, greatest(id, low) + $4::bigint)) AS job
ORDER BY place, job
LIMIT $4
