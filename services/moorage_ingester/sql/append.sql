-- One statement for both tables spares a small batch a round trip.
WITH of_levels AS (
    INSERT INTO level_changes (queue_key, terms_key, level, start, change, lateness)
    SELECT * FROM unnest($5::bigint[], $6::bigint[], $7::smallint[], $8::bigint[], $9::bigint[], $10::float8[])
)
INSERT INTO slices (block, series, stamp, data, place)
SELECT *, coalesce((
    SELECT place + 1 FROM slices WHERE block = new.block AND series = new.series ORDER BY place DESC LIMIT 1
), 0)
FROM unnest($1::bigint[], $2::smallint[], $3::bigint[], $4::bytea[]) AS new (block, series, stamp, data)
RETURNING block, series, place
