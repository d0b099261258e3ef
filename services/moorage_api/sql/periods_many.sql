-- For usage.sql: the ascending times $14 divide the window. Before the first and after the last of them, the
-- array gives NULL.
SELECT *, greatest(($14::bigint[])[period], $1) AS period_start_us, least($14[period + 1], $2) AS period_end_us
FROM (
    SELECT *, generate_series(
        width_bucket(greatest(leased_us, $1), $14::bigint[]), width_bucket(least(end_us, $2) - 1, $14::bigint[])
    ) AS period
    FROM attempts
) AS spread
