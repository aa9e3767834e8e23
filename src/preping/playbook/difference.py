"""How two versions differ for an agent that reads them."""

from dataclasses import dataclass
from typing import Self

from preping import v1


@dataclass(frozen=True)
class Difference:
    added: list[v1.Bullet]
    removed: list[v1.Bullet]
    reworded: list[tuple[v1.Bullet, v1.Bullet]]

    @classmethod
    def between(cls, old: v1.Playbook, new: v1.Playbook) -> Self:
        before, after = ({bullet.id: bullet for bullet in each.bullets} for each in (old, new))
        kept = [(before[bullet.id], bullet) for bullet in new.bullets if bullet.id in before]
        return cls(
            added=[bullet for bullet in new.bullets if bullet.id not in before],
            removed=[bullet for bullet in old.bullets if bullet.id not in after],
            reworded=[(was, now) for was, now in kept if (was.section, was.content) != (now.section, now.content)],
        )

    def changes(self) -> list[v1.ProposedChange]:
        return [
            *(v1.ProposedChange(bullet_id=bullet.id, after=bullet) for bullet in self.added),
            *(v1.ProposedChange(bullet_id=now.id, before=was, after=now) for was, now in self.reworded),
            *(v1.ProposedChange(bullet_id=bullet.id, before=bullet) for bullet in self.removed),
        ]

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.reworded)
