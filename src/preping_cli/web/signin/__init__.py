"""Signing in to the console, and keeping out of it whoever has not."""
