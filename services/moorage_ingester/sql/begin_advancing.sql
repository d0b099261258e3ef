BEGIN;
-- Finds no row if another ingester came first. Its lock orders the ingesters' transactions.
UPDATE bookmark SET position = {new:d}
WHERE position = {old:d} AND schema_version = {version:d} AND incarnation = convert_from('\x{incarnation}', 'UTF8')
