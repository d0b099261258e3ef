-- The newest $3 rows within the ranges $1 to $2, which descend and do not overlap, cut to those ranges.
-- With a list of queue keys ($4), only the jobs in those and the jobs of the user $5.
SELECT page.*, submitted_us, group_size, submissions.name, queue, job_set, submitter, command, labels, trace_id,
    priority_class, octet_length(spec) AS spec_bytes, octet_length(sweep) AS sweep_bytes,
    (SELECT encoded FROM terms WHERE key = page.terms_key) AS terms, coalesce(executor, '') AS executor,
    coalesce(nodes.name, '') AS node_name,
    (SELECT detail FROM details WHERE page.blamed <> 0 AND (id, attempt) = (page.blamed, 0)) AS failure,
    coalesce((SELECT detail FROM details WHERE (id, attempt) = (page.id, page.attempt)), '') AS detail
FROM (
    SELECT found.*, greatest(id, low) AS lowest, least(last_id, high) AS highest
    FROM unnest($1::bigint[], $2::bigint[]) WITH ORDINALITY AS wanted (low, high, place),
    LATERAL (
        SELECT * FROM jobs_within(low, high)
        WHERE $4::bigint[] IS NULL OR queue_key = ANY ($4) OR user_key = $5::bigint
        ORDER BY id DESC
        LIMIT $3
    ) AS found
    ORDER BY place, id DESC
    LIMIT $3
) AS page
CROSS JOIN LATERAL (SELECT * FROM submissions WHERE first_job = page.first_job LIMIT 1) AS submissions
LEFT JOIN LATERAL (SELECT executor, name FROM nodes WHERE number = page.node LIMIT 1) AS nodes ON true
ORDER BY highest DESC
