SELECT low, high FROM unnest($1::bigint[], $2::bigint[]) AS given (low, high)
WHERE (SELECT coalesce(max(ended_us), 0) FROM jobs WHERE id BETWEEN low AND high) < $3
