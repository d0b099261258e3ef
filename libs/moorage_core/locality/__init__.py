"""Data locality: chunks, the nodes that they lie on, and which rank reads which."""
