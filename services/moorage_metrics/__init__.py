"""The metrics service: exports Prometheus series from the log."""
