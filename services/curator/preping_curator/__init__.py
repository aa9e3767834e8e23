"""The curator: what admitted episodes teach, as small changes to the playbook."""
