"""Whether an address from an event is one that a rule permits."""

import re

from httpx2 import URL, InvalidURL

# Braces and dollars would be taken for placeholders. The rest are read differently by different servers.
_AMBIGUOUS = re.compile(r"[^!-~]|[${}\\#;]|%(2e|2f|5c|25|00)|/\.\.?(/|\?|$)", re.IGNORECASE)
_MAX_LENGTH = 2000


def parse(text: str) -> URL | None:
    """With the parser that will make the request, and only if there is one way to read it."""
    try:
        url = URL(text) if len(text) <= _MAX_LENGTH and not _AMBIGUOUS.search(text) else None
    except InvalidURL:
        return None
    plain = url is not None and url.scheme in ("http", "https") and not url.userinfo
    return url if url is not None and plain and re.fullmatch(r"[a-z0-9_.:-]+", url.raw_host.decode()) else None


def parse_pattern(pattern: str) -> URL | None:
    url = parse(pattern.replace("://*.", "://", 1))
    return None if url is None or url.query else url


def is_within(text: str, pattern: str) -> bool:
    """The same scheme, host and port, and a path at or under the pattern's. `*.` stands for one or more labels."""
    url, base = parse(text), parse_pattern(pattern)
    if url is None or base is None or (url.scheme, url.port) != (base.scheme, base.port):
        return False
    on_host = url.raw_host.endswith(b"." + base.raw_host) if "://*." in pattern else url.raw_host == base.raw_host
    return on_host and f"{url.path}/".startswith(f"{base.path.rstrip('/')}/")
