SELECT submitted_us < $1 FROM submissions ORDER BY first_job LIMIT 1
