"""The memory store: all state, and the one address that clients need."""
