"""What the services share: the log, commands, gRPC plumbing, settings and telemetry."""
