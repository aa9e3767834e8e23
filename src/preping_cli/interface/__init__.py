"""Every command and its flags. Nothing here loads more than typer, which keeps `--help` quick."""
