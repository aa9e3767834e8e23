"""The solver: all contact with tools, and so the only holder of their credentials."""
