"""Takes the client's files from the main package. A fixed path cannot serve both a checkout and an sdist."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SharedSources(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        top = here if (here / "PKG-INFO").exists() else here.parents[1]
        is_sdist = self.target_name == "sdist"
        package = "src/preping" if is_sdist else "preping"
        for name in self.config["files"]:
            build_data["force_include"][str(top / "src/preping" / name)] = f"{package}/{name}"
        build_data["force_include" if is_sdist else "extra_metadata"][str(top / "LICENSE")] = "LICENSE"
