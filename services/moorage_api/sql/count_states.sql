-- Jobs by state within the ranges $1 to $2, which do not overlap. Those with the cause $3 count as state 0.
SELECT state, sum(jobs)::bigint
FROM unnest($1::bigint[], $2::bigint[]) AS wanted (low, high),
LATERAL (
    SELECT CASE WHEN cause = $3::smallint THEN 0 ELSE state END AS state,
        sum(least(last_id, high) - greatest(id, low) + 1) AS jobs
    FROM jobs_within(low, high)
    GROUP BY 1
) AS found
GROUP BY state
