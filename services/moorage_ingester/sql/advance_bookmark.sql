-- Finds no row if another ingester came first. Its lock orders the ingesters' transactions.
UPDATE bookmark SET position = $2 WHERE position = $1 AND schema_version = $3 AND incarnation = $4
RETURNING position
