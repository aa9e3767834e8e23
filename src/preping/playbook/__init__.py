"""Pure functions over playbooks."""
