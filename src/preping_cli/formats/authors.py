"""The playbook.json of the method's authors."""

from typing import Any

from pydantic import AliasPath, BaseModel, Field, TypeAdapter

from preping import v1
from preping_cli.formats.sections import section_like


class Entry(BaseModel):
    content: str
    section: str = ""
    helpful: int = Field(0, validation_alias=AliasPath("metadata", "helpful_count"))
    harmful: int = Field(0, validation_alias=AliasPath("metadata", "harmful_count"))


def read(values: dict[str, Any]) -> list[v1.Bullet]:
    """Their agents never see a bullet with a harmful count. Here the two counts are weighed."""
    return [
        v1.Bullet(section=section_like(entry.section or section), **entry.model_dump(exclude={"section"}))
        for section, entries in TypeAdapter(dict[str, list[Entry]]).validate_python(values).items()
        for entry in entries
    ]
