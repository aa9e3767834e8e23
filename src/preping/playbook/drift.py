"""What a changed tool list does to a playbook."""

from collections.abc import Mapping

from preping import v1
from preping.playbook.editing import retract
from preping.playbook.operations import is_overruled
from preping.playbook.size import is_locked, with_bullets
from preping.text import words
from preping.tools import digest

# A list that differs at each of this many looks is left for later by a watch, and taken as it is by a build.
MOST_LOOKS = 4

# Entries that a playbook keeps from earlier changes, beside all those of the latest.
_KEPT_WITHDRAWN = 2000


def outdated_tools(playbook: v1.Playbook, toolset: v1.Toolset) -> set[str]:
    """The playbook's tools that have changed or gone."""
    return _outdated(playbook, _present(playbook, toolset)) if playbook.tools else set()


def follow(playbook: v1.Playbook, toolset: v1.Toolset) -> v1.Playbook:
    """Without the bullets about tools that have changed or gone, and with those whose tools are as they were again.

    A person's own bullet also waits for that person, who may approve it.
    """
    present = _present(playbook, toolset)
    outdated = _outdated(playbook, present)
    followed = _withdraw(playbook, outdated)
    known = {tool.name for tool in playbook.tools} - outdated
    fresh = present.keys() - known if playbook.tools or playbook.withdrawn else set()
    returned = _reinstate(followed, present)
    followed.unpractised[:] = sorted(({*fresh, *playbook.unpractised} - returned) & present.keys())
    del followed.tools[:], followed.explored[:]
    followed.explored.extend(each for each in playbook.explored if each.tool not in outdated)
    followed.tools.extend(present[name] for name in sorted(present))
    return followed


def _present(playbook: v1.Playbook, toolset: v1.Toolset) -> dict[str, v1.ToolDigest]:
    # A tool that practice may no longer call is still there for agents.
    withheld = {tool.name for tool in toolset.withheld}
    known = {tool.name: tool for tool in playbook.tools if tool.name in withheld}
    return {tool.name: digest(tool) for tool in toolset.tools} | known


def _outdated(playbook: v1.Playbook, present: Mapping[str, v1.ToolDigest]) -> set[str]:
    return {tool.name for tool in playbook.tools if not _is_among(tool, present)}


def _is_among(tool: v1.ToolDigest, present: Mapping[str, v1.ToolDigest]) -> bool:
    return tool.name in present and present[tool.name].fingerprint == tool.fingerprint


def _withdraw(playbook: v1.Playbook, outdated: set[str]) -> v1.Playbook:
    if not outdated:
        return with_bullets(playbook, list(playbook.bullets))
    known = {tool.name: v1.ToolDigest(name=tool.name, fingerprint=tool.fingerprint) for tool in playbook.tools}
    followed = with_bullets(playbook, [])
    del followed.withdrawn[:-_KEPT_WITHDRAWN]
    followed.withdrawn.extend(v1.Withdrawn(tools=[known[name]]) for name in sorted(outdated - {*playbook.unpractised}))
    for bullet in playbook.bullets:
        names = {name for name in bullet.tools or words(bullet.content) if name in known}
        if names.isdisjoint(outdated):
            followed.bullets.append(bullet)
            continue
        followed.withdrawn.add(bullet=bullet, tools=[known[name] for name in sorted(names)])
        if is_locked(bullet):
            followed.pending.append(bullet)
            followed.pending[-1].doubt = f"{min(names & outdated)} has changed or gone"
    return followed


def _reinstate(playbook: v1.Playbook, present: Mapping[str, v1.ToolDigest]) -> set[str]:
    """Returns the names of the practised tools that are back. What a person did meanwhile stands."""
    back: list[v1.Withdrawn] = []
    for place in reversed(range(len(playbook.withdrawn))):
        if all(_is_among(tool, present) for tool in playbook.withdrawn[place].tools):
            back.append(playbook.withdrawn.pop(place))
    returning = v1.Playbook(bullets=[each.bullet for each in reversed(back) if each.HasField("bullet")])
    retract(returning, set(playbook.retracted))
    settled = v1.Playbook(bullets=filter(is_locked, playbook.bullets), banned=playbook.banned)
    served = {key for bullet in playbook.bullets for key in (bullet.id, bullet.content)}
    pending = {bullet.id: bullet for bullet in playbook.pending}
    for bullet in returning.bullets:
        if is_locked(bullet):
            if waiting := pending.pop(bullet.id, None):
                waiting.doubt = ""
                playbook.bullets.append(waiting)
                playbook.pending.remove(waiting)
        elif served.isdisjoint((bullet.id, bullet.content)) and not is_overruled(bullet, settled):
            served |= {bullet.id, bullet.content}
            playbook.bullets.append(bullet)
    return {each.tools[0].name for each in back if not each.HasField("bullet")}
