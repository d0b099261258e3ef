SELECT first_job, sweep FROM submissions WHERE first_job = ANY ($1::bigint[])
