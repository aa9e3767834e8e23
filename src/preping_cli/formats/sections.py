"""Other formats' names for sections."""

import re

from preping import v1

_CLUES = {
    v1.SECTION_PITFALLS: r"pitfall|mistake|error|avoid|troubleshoot",
    v1.SECTION_CODE_SNIPPETS: r"code|snippet|template|recipe",
    v1.SECTION_APIS: r"(?<![a-z])apis?(?![a-z])",
}


def section_like(name: str) -> v1.Section.ValueType:
    return next((section for section, clue in _CLUES.items() if re.search(clue, name.lower())), v1.SECTION_STRATEGIES)
