"""`${NAME}` references, which stay unresolved until the service that needs the value asks for it."""

import os
import re

from preping.errors import ConfigError

_REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")


def resolve(text: str) -> str:
    return _REFERENCE.sub(_lookup, text)


def referenced(text: str) -> dict[str, str]:
    """Each variable that the text refers to and that is set, with its value."""
    return {
        match[1]: _lookup(match) for match in _REFERENCE.finditer(text) if match[2] is None or match[1] in os.environ
    }


def names_in(text: str) -> list[str]:
    return list(dict.fromkeys(match[1] for match in _REFERENCE.finditer(text)))


def _lookup(reference: re.Match[str]) -> str:
    name, default = reference[1], reference[2]
    if name not in os.environ and default is None:
        raise ConfigError(f"The configuration uses ${{{name}}}, which is not set. Export {name}.")
    return os.environ.get(name, default).rstrip("\r\n")
