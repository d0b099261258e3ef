SELECT first_job FROM submissions
WHERE external_key = $1 AND external_key <> 0 AND queue = $2 AND job_set = $3
ORDER BY first_job DESC
LIMIT $4
