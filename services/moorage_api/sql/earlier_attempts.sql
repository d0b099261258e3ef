SELECT earlier_attempts.*, coalesce(executor, '') AS executor, coalesce(name, '') AS node_name,
    (SELECT encoded FROM terms WHERE key = earlier_attempts.terms_key) AS terms,
    coalesce((
        SELECT detail FROM details WHERE (id, attempt) = (earlier_attempts.id, earlier_attempts.attempt)
    ), '') AS detail
FROM earlier_attempts
LEFT JOIN nodes ON number = node
WHERE id = ANY ($1::bigint[])
ORDER BY id, attempt
