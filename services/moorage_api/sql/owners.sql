-- Within the ranges $1 to $2: the lowest job of each queue and user.
SELECT job, queue, submitter
FROM (
    SELECT min(greatest(id, low)) AS job, min(first_job) AS first_job
    FROM unnest($1::bigint[], $2::bigint[]) AS wanted (low, high), LATERAL jobs_within(low, high)
    GROUP BY queue_key, user_key
) AS found
CROSS JOIN LATERAL (SELECT * FROM submissions WHERE first_job = found.first_job LIMIT 1) AS submissions
ORDER BY job
