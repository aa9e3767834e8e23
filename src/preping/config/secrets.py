"""`${NAME}` references, which stay unresolved until the service that needs the value asks for it."""

import os
import re

from preping.errors import ConfigError

_REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)\}")


def resolve(text: str) -> str:
    return _REFERENCE.sub(lambda match: _lookup(match[1]), text)


def referenced(text: str) -> dict[str, str]:
    """Each reference in the text, with its value."""
    return {match[0]: _lookup(match[1]) for match in _REFERENCE.finditer(text)}


def _lookup(name: str) -> str:
    if name not in os.environ:
        raise ConfigError(f"The configuration uses ${{{name}}}, which is not set. Export {name}.")
    return os.environ[name]
