"""Job files: YAML or JSON for one job or a pipeline."""
