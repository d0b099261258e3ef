SELECT block, array_agg(stamp ORDER BY place) FILTER (WHERE series = 0),
    array_agg(stamp ORDER BY place) FILTER (WHERE series = 1), (SELECT position FROM bookmark)
FROM slices
GROUP BY block
ORDER BY block
