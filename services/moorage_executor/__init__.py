"""Executors: they run the work, and only ever dial out."""
