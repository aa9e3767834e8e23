"""What each command does. These modules load only when their command runs, which keeps `--help` quick."""
