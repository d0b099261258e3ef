"""The production core on a virtual clock."""
