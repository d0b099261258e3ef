-- For usage.sql: the whole window is one period.
SELECT *, 0 AS period, $1 AS period_start_us, $2 AS period_end_us FROM attempts
