-- Until the transaction ends. Unlike every other statement, a report may read most of a table.
SET LOCAL enable_seqscan = on;
SET LOCAL enable_bitmapscan = on;
SET LOCAL work_mem = '64MB';
