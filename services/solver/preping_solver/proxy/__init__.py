"""`preping proxy`: a tool server as its agents see it, with a playbook's lessons where they will be read."""
