-- A reason that jobs share lies in `details` under its hash, which is no job's number.
SELECT (SELECT count(*) FROM terms)
    + (SELECT count(*) FROM details WHERE id < 0)
    + (SELECT count(*) FROM details WHERE id >= $1 AND attempt = 0)
