-- Adds the text to a page of `jobs`. One of the page_of_*.sql files goes between the braces.
SELECT page.*, submitted_us, group_first, group_size, submissions.name, queue, job_set, submitter, command,
    priority_class, octet_length(spec) AS spec_bytes, octet_length(sweep) AS sweep_bytes,
    (SELECT encoded FROM terms WHERE key = page.terms_key) AS terms, coalesce(executor, '') AS executor,
    coalesce(nodes.name, '') AS node_name,
    (SELECT detail FROM details WHERE page.blamed <> 0 AND (id, attempt) = (page.blamed, 0)) AS failure,
    coalesce((SELECT detail FROM details WHERE (id, attempt) = (page.id, page.attempt)), '') AS detail
FROM ({page}) AS page
CROSS JOIN LATERAL (SELECT * FROM submissions WHERE first_job = page.first_job LIMIT 1) AS submissions
LEFT JOIN LATERAL (SELECT * FROM nodes WHERE number = page.node LIMIT 1) AS nodes ON true
ORDER BY highest DESC
