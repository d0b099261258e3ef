"""The web pages: rendered here, from the same methods and rights as the gRPC API."""
