"""preping.yaml: its keys, their defaults, and how it is read."""
