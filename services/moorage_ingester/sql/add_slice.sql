INSERT INTO slices (block, series, stamp, data) VALUES ($1, $2, $3, $4)
