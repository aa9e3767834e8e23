"""preping resume."""

from preping import v1
from preping.config.process import from_environment
from preping.config.run import RunSettings
from preping.errors import ConfigError
from preping_cli.async_command import async_command
from preping_cli.config_source import ConfigSource
from preping_cli.embedded import open_store
from preping_cli.flags import Assignments, BaseUrl, Json, Model, RunName, UseAgent, model_flags
from preping_cli.foreground import report_outcome, started, watch_run
from preping_cli.output import tell
from preping_cli.pipeline import agent_for, open_pipeline


@async_command
async def resume(
    run: RunName,
    model: Model = None,
    base_url: BaseUrl = None,
    agent: UseAgent = False,
    assignments: Assignments = None,
    as_json: Json = False,
) -> None:
    flags, assignments = model_flags(model, base_url, agent), assignments or []
    process = from_environment()
    async with open_store(process) as store:
        record = await store.run(run)
    if record.state == v1.RUN_STATE_COMPLETED:
        tell(f"Run {record.id} of {record.name} has already completed.")
        return report_outcome(record, as_json)
    if fixed := RunSettings.model_fields.keys() & ConfigSource(file=None).amended({}, assignments).overrides.keys():
        raise ConfigError(f"The {min(fixed)} settings are fixed when a run starts. Use `preping build` to change them.")
    if process.server:
        ConfigSource(file=None).amended({**flags, "name": record.name}, assignments).for_server()
        async with open_store(process) as store:
            record = await watch_run(
                store, started(await store.runs.ResumeRun(v1.ResumeRunRequest(run=record.id))), process
            )
        return report_outcome(record, as_json)
    if (saved := ConfigSource.find(process.home, record.id)) is None:
        raise ConfigError(f"Run {record.id} was not built here. Set PREPING_SERVER to the server that ran it.")
    source = saved.amended({**flags, "name": record.name}, assignments)
    with agent_for(config := source.load(), process.home, record.id) as endpoint:
        async with open_pipeline(process.home, config, endpoint) as pipeline:
            await pipeline.check(RunSettings.of(record))
            source.save(process.home, record.id)
            record = started(await pipeline.store.runs.ResumeRun(v1.ResumeRunRequest(run=record.id)))
            pipeline.runs.add(record.id)
            record = await watch_run(pipeline.store, record, process)
        return report_outcome(record, as_json)
