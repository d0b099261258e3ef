"""The ingester: projects the log into PostgreSQL."""
