SELECT first_job, spec FROM submissions WHERE first_job = ANY ($1::bigint[])
