-- Jobs by state within the ranges $1 to $2, which do not overlap.
SELECT state, sum(jobs)::bigint
FROM unnest($1::bigint[], $2::bigint[]) AS wanted (low, high),
LATERAL (
    SELECT state, sum(least(last_id, high) - greatest(id, low) + 1) AS jobs FROM jobs
    WHERE id BETWEEN (SELECT coalesce(max(id), 0) FROM jobs WHERE id <= low) AND high AND last_id >= low
    GROUP BY state
) AS found
GROUP BY state
