-- What lies more than $2 steps before the time $1.
DELETE FROM levels WHERE CASE WHEN step = 0 THEN change = 0 ELSE start < $1::bigint - step * $2::bigint END
