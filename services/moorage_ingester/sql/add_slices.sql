-- The count does not include the new slice.
INSERT INTO slices AS added (block, series, data, stamp)
SELECT * FROM unnest($1::bigint[], $2::smallint[], $3::bytea[], $4::bigint[])
RETURNING block, series, (SELECT count(*) FROM slices WHERE (block, series) = (added.block, added.series))
