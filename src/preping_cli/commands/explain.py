"""preping explain."""

from preping import v1
from preping.config.process import from_environment
from preping.errors import NotFoundError
from preping.plain import to_plain
from preping.playbook.operations import find
from preping.text import shorten
from preping.tools import render_call
from preping_cli.async_command import async_command
from preping_cli.checks import EVIDENCE, ORIGINS, spelt_out
from preping_cli.embedded import open_store
from preping_cli.flags import Json, Name, Version
from preping_cli.output import say, say_json, say_side_by_side


@async_command
async def explain(name: Name, bullet_id: str, version: Version = 0, as_json: Json = False) -> None:
    async with open_store(from_environment()) as store:
        playbook = await store.version(name, version)
        if (bullet := find([*playbook.bullets, *playbook.pending], bullet_id)) is None:
            raise NotFoundError(
                f"Version {playbook.version} has no bullet {bullet_id!r}. `preping show {name} --ids` lists them."
            )
        episodes = (await store.episodes(bullet.sources)).values()
        experiments = await store.experiments(bullet.sources)
    if as_json:
        tasks = [
            {**to_plain(each.task), **to_plain(each.trajectory), "verdict": to_plain(each)["verdict"]}
            for each in episodes
        ]
        say_json(
            {
                "name": name,
                "version": playbook.version,
                "bullet": to_plain(bullet),
                "tasks": tasks,
                "experiments": list(map(to_plain, experiments)),
            }
        )
        return
    say(f"{bullet.content}\n")
    say(f"{ORIGINS[bullet.origin]} Later tasks that it helped: {bullet.helpful}. That it misled: {bullet.harmful}.")
    if bullet.doubt:
        say(f"It is not served, because {bullet.doubt}.")
    say(f"{EVIDENCE[bullet.evidence]} {bullet.why_unchecked}".strip())
    if bullet.check.unapproved:
        say(f"Its check was imported, and runs only after `preping bullet approve {name} {bullet.id}`.")
    if bullet.check.trap:
        say("")
        say_side_by_side({"Trap": spelt_out(bullet.check.trap), "Fix": spelt_out(bullet.check.fix)})
    for experiment in experiments:
        say("\n".join([f"\nExperiment {experiment.id}: {experiment.question}", *spelt_out(experiment.calls)]))
    for episode in episodes:
        _say_episode(episode)


def _say_episode(episode: v1.Episode) -> None:
    say(f"\nTask {episode.task.id}: {episode.task.instruction}")
    for place, step in enumerate(episode.trajectory.steps, start=1):
        say(f"  {place}. {shorten(render_call(step), 300)}")
        say(f"     {'error' if step.failed else 'gave'}: {shorten(step.result, 300)}")
    if not episode.HasField("verdict"):
        say("  It was not judged.")
        return
    verdict = episode.verdict
    for evidence in verdict.evidence:
        say(f"  Quoted from step {evidence.step}: {evidence.quote}")
    say(f"  Feasibility {verdict.feasibility}: {verdict.feasibility_reason}")
    say(f"  Completion {verdict.completion}: {verdict.completion_reason}")
