SELECT series, data FROM slices WHERE block = $1 AND stamp = ANY ($2::bigint[]) ORDER BY series, place
