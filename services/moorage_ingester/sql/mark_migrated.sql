INSERT INTO bookmark (schema_version, incarnation, position) VALUES ($1, $2, 0)
ON CONFLICT (only_row) DO UPDATE SET schema_version = excluded.schema_version
