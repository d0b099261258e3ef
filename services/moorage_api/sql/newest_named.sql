-- Ordered as submissions_by_name is, so that no other index is tried.
SELECT group_first, group_size FROM submissions
WHERE name BETWEEN $1 AND $1 AND name <> ''
ORDER BY name DESC, first_job DESC
LIMIT 1
