"""The keeper: the small process that is the parent of a host executor's jobs, and outlives the executor.

It holds no credentials and imports neither gRPC nor protobuf, so that it starts fast.
"""
