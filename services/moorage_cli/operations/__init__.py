"""What an operator does with NATS and PostgreSQL directly: back up, restore, rebuild and examine."""
