DELETE FROM notes WHERE time_us < $1 AND NOT EXISTS (SELECT FROM jobs_within(first_job, last_job))
