WITH given AS (
    SELECT * FROM unnest($1::bigint[], $2::bigint[]) AS given (low, high)
), of_jobs AS (
    DELETE FROM jobs USING given WHERE id BETWEEN low AND high
), of_attempts AS (
    DELETE FROM earlier_attempts USING given WHERE id BETWEEN low AND high
), of_dependencies AS (
    DELETE FROM dependencies USING given WHERE dependant BETWEEN low AND high
), of_details AS (
    DELETE FROM details USING given WHERE id BETWEEN low AND high
)
DELETE FROM submissions USING given WHERE first_job BETWEEN low AND high
