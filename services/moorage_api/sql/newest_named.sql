-- Ordered as submissions_by_name is, so that no other index is tried.
SELECT group_first, group_size FROM submissions
WHERE name BETWEEN $1 AND $1 AND name <> ''
    -- With a list of queue keys, only the jobs in those and the jobs of the user $3.
    AND ($2::bigint[] IS NULL OR (
        SELECT queue_key = ANY ($2) OR user_key = $3::bigint FROM jobs WHERE id = submissions.first_job
    ))
ORDER BY name DESC, first_job DESC
LIMIT 1
