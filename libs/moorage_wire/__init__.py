"""Generated from protos/ by `just protos`."""
