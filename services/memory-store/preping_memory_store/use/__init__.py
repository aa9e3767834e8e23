"""What proxies report from real use: counts of calls, and leads for experiments."""
