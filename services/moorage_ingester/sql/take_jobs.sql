-- Removes the rows that hold any job of the ranges $1 to $2, and returns them as one array of records.
WITH taken AS (
    DELETE FROM jobs
    WHERE ctid = ANY (ARRAY(
        SELECT found.ctid
        FROM unnest($1::bigint[], $2::bigint[]) AS wanted (low, high),
        LATERAL (
            SELECT ctid FROM jobs
            -- As jobs_within, which cannot return where a row is stored.
            WHERE id BETWEEN coalesce((SELECT id FROM jobs WHERE id <= low ORDER BY id DESC LIMIT 1), 0) AND high
            ORDER BY id
        ) AS found
    ))
    RETURNING record_send(jobs) AS record
)
SELECT coalesce(string_agg(record, ''), '') FROM taken
