"""Files on a host: those that go into a sandbox before its job starts, and those read from it."""
