SELECT place, octet_length(data) AS size FROM slices WHERE block = $1 AND series = $2 ORDER BY place
