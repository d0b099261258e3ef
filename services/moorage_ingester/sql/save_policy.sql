WITH of_old AS (DELETE FROM policies WHERE revision <= $1::bigint - $6::bigint)
INSERT INTO policies (revision, time_us, actor, origin, source) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (revision) DO NOTHING
