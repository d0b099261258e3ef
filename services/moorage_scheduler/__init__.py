"""The scheduler: turns commands into events, runs rounds and commits."""
