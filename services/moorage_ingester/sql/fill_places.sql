UPDATE submissions
SET name = joined.name, command = joined.command, spec = joined.spec, sweep = joined.sweep,
    external_key = joined.external_key
FROM unnest($1::bigint[], $2::text[], $3::text[], $4::bytea[], $5::bytea[], $6::bigint[])
    AS joined (job, name, command, spec, sweep, external_key)
WHERE first_job = joined.job
