"""The memory store's gRPC APIs, one to a module."""
