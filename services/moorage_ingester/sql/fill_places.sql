WITH filled AS (
    UPDATE submissions
    SET name = joined.name, command = joined.command, spec = joined.spec, sweep = joined.sweep,
        external_key = joined.external_key, labels = joined.labels
    FROM unnest($1::bigint[], $2::text[], $3::text[], $4::bytea[], $5::bytea[], $6::bigint[], $7::text[])
        AS joined (job, name, command, spec, sweep, external_key, labels)
    WHERE first_job = joined.job
    RETURNING submissions.*
)
SELECT * FROM filled ORDER BY first_job
