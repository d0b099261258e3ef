SELECT group_first, group_size, submitted_us FROM submissions
WHERE first_job > $1 AND first_job < $2 AND first_job = group_first
ORDER BY first_job LIMIT $3
