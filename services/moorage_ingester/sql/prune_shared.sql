WITH of_terms AS (
    -- An ingester saves terms again if it has not for ten minutes, so these are not about to be used.
    DELETE FROM terms WHERE saved_at < now() - interval '1 hour'
        AND NOT EXISTS (SELECT FROM jobs WHERE terms_key = key)
        AND NOT EXISTS (SELECT FROM earlier_attempts WHERE terms_key = key)
        AND NOT EXISTS (SELECT FROM nodes WHERE terms_key = key)
        AND NOT EXISTS (SELECT FROM level_changes WHERE terms_key = key)
)
DELETE FROM details
WHERE id NOT BETWEEN 0 AND (SELECT coalesce(max(first_job + size), 0) FROM (
        SELECT first_job, size FROM submissions ORDER BY first_job DESC LIMIT 1) AS newest)
    AND NOT EXISTS (SELECT FROM jobs WHERE blamed = details.id)
