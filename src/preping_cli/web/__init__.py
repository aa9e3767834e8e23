"""`preping serve --http`: a gRPC client of the store, which makes each call with its caller's token."""
