INSERT INTO details (id, attempt, detail)
SELECT key, 0, reason FROM unnest($1::bigint[], $2::text[]) AS given (key, reason)
ON CONFLICT (id, attempt) DO NOTHING
