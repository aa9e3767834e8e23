"""Reading a file that a person named."""

import json
from pathlib import Path

from preping.errors import ConfigError


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise ConfigError(f"{path} is larger than the limit of {max_bytes:,} bytes.")
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise ConfigError(f"{path} is not Unicode text. Save it as UTF-8.") from None
