WITH taken AS (DELETE FROM slices WHERE block = $1 AND series = $2 AND place >= $3 RETURNING place, data)
SELECT array_agg(data ORDER BY place) FROM taken
