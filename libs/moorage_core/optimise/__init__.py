"""The optimise action: a min-cost flow finds better nodes for the jobs that a round has admitted."""
