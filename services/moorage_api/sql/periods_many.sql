-- For usage.sql: the ascending times $12 divide the window. Before the first and after the last of them, the
-- array gives NULL.
SELECT *, greatest(($12::bigint[])[period], $1) AS period_start_us, least($12[period + 1], $2) AS period_end_us
FROM (
    SELECT *, generate_series(
        width_bucket(greatest(leased_us, $1), $12::bigint[]), width_bucket(least(end_us, $2) - 1, $12::bigint[])
    ) AS period
    FROM attempts
) AS spread
