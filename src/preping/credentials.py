"""Hides values that are shaped like credentials, whoever they belong to."""

import re

HIDDEN = "<credential>"

SECRET_NAME = re.compile(r"password|passwd|secret|token|api.?key|access.?key|private.?key|authorization|_key$", re.I)

_SHAPES = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?"
    r"|(?<![\w-])(?:"
    r"sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}"
    r"|xox[abprs]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35}|prp_\w{48}|hf_\w{30,}|npm_\w{36}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"
    r")"
)
# A page token or a count of tokens is no credential, so the labels are specific.
_LABELS = (
    r"(?i:\bBearer |://[^\s/:@]{0,100}:(?=[^\s/@]{1,200}@)"
    r"|(?:password|passwd|secret|(?:api|access)[_-]?key|(?:access|auth|refresh|session|api)[_-]?token)"
    r"""\\?["']? ?[:=] ?\\?["']?)"""
)
_VALUE = r"""(?=[^\s"'\\,;&@]{0,200}[\d_-])[^\s"'\\,;&@<>{}]{8,}"""
_CREDENTIAL = re.compile(f"(?P<shaped>{_SHAPES})|(?P<label>{_LABELS})(?P<labelled>{_VALUE})")


def find(text: str) -> list[str]:
    """In the order that they appear."""
    return list(dict.fromkeys(match["shaped"] or match["labelled"] for match in _CREDENTIAL.finditer(text)))


def hide(text: str) -> str:
    return _CREDENTIAL.sub(lambda match: f"{match['label'] or ''}{HIDDEN}", text)
