-- Jobs by state within the ranges $1 to $2, which do not overlap.
SELECT state, sum(jobs)::bigint
FROM unnest($1::bigint[], $2::bigint[]) AS wanted (low, high),
LATERAL (
    SELECT state, sum(least(last_id, high) - greatest(id, low) + 1) AS jobs FROM jobs_within(low, high)
    GROUP BY state
) AS found
GROUP BY state
