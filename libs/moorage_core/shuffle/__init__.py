"""The action `shuffle`: moves running jobs that allow it. See docs/migration.md."""
