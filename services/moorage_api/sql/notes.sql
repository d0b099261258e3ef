SELECT job, actor, note
FROM unnest($1::bigint[]) AS job
JOIN notes ON int8range(first_job, last_job, '[]') @> job
ORDER BY time_us
