"""The `preping` command. It also composes the five services into embedded mode."""
