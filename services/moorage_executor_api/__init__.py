"""The executor-api: streams leases to executors and their reports to the scheduler."""
