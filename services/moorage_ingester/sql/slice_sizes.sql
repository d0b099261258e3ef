SELECT ARRAY(SELECT octet_length(data) FROM slices WHERE block = $1 AND series = $2 ORDER BY place)
