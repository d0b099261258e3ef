INSERT INTO nodes (number, executor, name)
SELECT * FROM unnest($1::integer[], $2::text[], $3::text[])
ON CONFLICT (number) DO NOTHING
