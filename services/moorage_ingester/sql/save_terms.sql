INSERT INTO terms (key, pool, amounts, encoded)
SELECT * FROM unnest($1::bigint[], $2::text[], $3::jsonb[], $4::bytea[])
ON CONFLICT (key) DO UPDATE SET saved_at = now()
