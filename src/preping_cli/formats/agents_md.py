"""A marked section of an AGENTS.md."""

import re

from preping import v1
from preping.errors import ConfigError
from preping.playbook.render import render


def write(playbook: v1.Playbook) -> str:
    begin, end = _markers(playbook)
    body = re.sub(r"^#", "##", render(playbook), flags=re.MULTILINE).replace("<!--", "&lt;!--")
    return f"{begin}\n{body}{end}\n"


def update(document: str, playbook: v1.Playbook) -> str:
    """Everything outside the markers stays as it is, line endings included."""
    begin, end = _markers(playbook)
    newline = "\r\n" if "\r\n" in document else "\n"
    section = write(playbook).rstrip().replace("\n", newline)
    before, has_begin, rest = document.partition(begin)
    _, has_end, after = rest.partition(end)
    if not has_begin and end not in document:
        gap = "" if not document else newline if document.endswith("\n") else 2 * newline
        return f"{document}{gap}{section}{newline}"
    if not has_end or document.count(begin) > 1:
        raise ConfigError(f"The file must have {begin} and then {end}, once each. Mend or remove them.")
    return f"{before}{section}{after}"


def _markers(playbook: v1.Playbook) -> tuple[str, str]:
    return f"<!-- preping:begin {playbook.name} -->", f"<!-- preping:end {playbook.name} -->"
