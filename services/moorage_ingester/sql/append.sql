-- One statement for both tables spares a small batch a round trip. The count does not include the new slice.
WITH of_levels AS (
    INSERT INTO level_changes (queue_key, terms_key, level, start, change, lateness)
    SELECT * FROM unnest($5::bigint[], $6::bigint[], $7::smallint[], $8::bigint[], $9::bigint[], $10::float8[])
)
INSERT INTO slices AS added (block, series, stamp, data)
SELECT * FROM unnest($1::bigint[], $2::smallint[], $3::bigint[], $4::bytea[])
RETURNING block, series, (SELECT count(*) FROM slices WHERE (block, series) = (added.block, added.series))
