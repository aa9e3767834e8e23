"""What the five services share: the bus, leases and gRPC plumbing."""
