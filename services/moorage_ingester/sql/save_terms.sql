INSERT INTO terms (key, cpu, gpu, memory, encoded)
SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bytea[])
ON CONFLICT (key) DO UPDATE SET saved_at = now()
