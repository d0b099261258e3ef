INSERT INTO slices (block, series, stamp, data, place) VALUES ($1, $2, $3, $4, $5)
