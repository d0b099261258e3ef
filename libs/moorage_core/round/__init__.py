"""The round: actions, configured by plugins, walk the waiting jobs and propose placements."""
