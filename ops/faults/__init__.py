"""A replicated installation of real processes, faults to strike it with, and a check of what came of it."""
