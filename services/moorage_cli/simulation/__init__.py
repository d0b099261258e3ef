"""What `moorage simulate` reads and shows. The simulator itself is `moorage_core.simulator`."""
