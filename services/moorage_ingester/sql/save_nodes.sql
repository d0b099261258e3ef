INSERT INTO nodes (number, executor, name, terms_key, removed, counted)
SELECT * FROM unnest($1::integer[], $2::text[], $3::text[], $4::bigint[], $5::boolean[], $6::boolean[])
ON CONFLICT (number) DO UPDATE
SET terms_key = excluded.terms_key, removed = excluded.removed, counted = excluded.counted
