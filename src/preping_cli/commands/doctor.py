"""preping doctor."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from kafka import KafkaAdminClient

from preping import v1
from preping.config.file import Config
from preping.config.model import ROLES, ModelConfig, Role
from preping.config.process import ProcessSettings, from_environment
from preping.errors import PrepingError, UnavailableError
from preping.models.pool import ModelPool, endpoint_identity
from preping.models.prices import require_prices
from preping.models.session import Models
from preping.runtime.kafka import connection
from preping_cli.async_command import async_command
from preping_cli.config_source import ConfigSource
from preping_cli.embedded import open_store
from preping_cli.flags import Assignments, BaseUrl, ConfigFile, Json, Mcp, Model, UseAgent, source_of
from preping_cli.logs import log_to_stderr
from preping_cli.model_checks import ModelChecks
from preping_cli.output import ReportedError, say, say_json, tell
from preping_memory_store.storage.opening import open_storage
from preping_solver.permissions import check_names, require_tools
from preping_solver.session import open_session

Check = tuple[str, Callable[[], Awaitable[str]]]


class ChecksFailedError(PrepingError, ReportedError):
    pass


@async_command
async def doctor(
    config: ConfigFile = None,
    mcp: Mcp = None,
    model: Model = None,
    base_url: BaseUrl = None,
    agent: UseAgent = False,
    assignments: Assignments = None,
    as_json: Json = False,
) -> None:
    source = ConfigSource.from_flags(config, mcp, []).merged_with(source_of(None, model, base_url, assignments, agent))
    log_to_stderr()
    findings = []
    async with ModelPool(tell) as pool:
        for subject, check in [*_configured(source, pool), *_servers(from_environment())]:
            try:
                ok, detail = True, await check()
            except PrepingError as error:
                ok, detail = False, str(error)
            findings.append({"check": subject, "ok": ok, "detail": detail})
            if not as_json:
                say(f"{'ok' if ok else 'FAILED':<7}{subject}: {detail}")
    failed = [str(finding["check"]) for finding in findings if not finding["ok"]]
    if as_json:
        say_json({"ok": not failed, "checks": findings})
    if failed:
        raise ChecksFailedError(f"These need fixing: {', '.join(failed)}.")


def _configured(source: ConfigSource, pool: ModelPool) -> Iterator[Check]:
    if source.file or "environment" in source.overrides:
        config = source.load()
        checks = ModelChecks(Models(pool, config.model), notes=config.environment.notes)
        yield "environment", partial(_environment, config, checks)
    elif "model" in source.overrides:
        checks = ModelChecks(Models(pool, ModelConfig.parse(source.overrides["model"], "options")))
    else:
        tell("There is no preping.yaml here and no --model, so neither a model nor an environment is tried.", "yellow")
        return
    if (models := checks.models).config.agent:
        return  # There is no endpoint to try.
    served: dict[tuple[str, str], list[Role]] = {}
    for role in ROLES:
        served.setdefault((models[role].label, endpoint_identity(models[role])), []).append(role)
    for (label, _), roles in served.items():
        yield f"structured reply from {label}", partial(checks.structured_replies, roles)
    yield f"tool call from {models['solver'].label}", checks.tool_call


def _servers(settings: ProcessSettings) -> Iterator[Check]:
    yield "Redis" if settings.redis else "local store", partial(_storage, settings)
    if settings.kafka:
        yield "Kafka", partial(asyncio.to_thread, _kafka, settings)
    if settings.server:
        yield "server", partial(_server, settings)


async def _environment(config: Config, checks: ModelChecks) -> str:
    async with open_session(config, only_to_list=True) as session:
        check_names(toolset := session.toolset, config.environment)
    require_tools(toolset)
    checks.toolset = toolset
    require_prices(config.model, config.run_settings().practice)
    found = f"{len(toolset.tools)} tools may be used, and {len(toolset.withheld)} may not"
    return found + "; the reset hook was not tried, since it wipes the data" * config.environment.shares_its_reset


async def _storage(settings: ProcessSettings) -> str:
    async with open_storage(settings) as storage:
        await storage.require_room()
        return "it can be read and written"


def _kafka(settings: ProcessSettings) -> str:
    try:
        with connection.connect(KafkaAdminClient, settings, request_timeout_ms=5000) as admin:
            topics = connection.existing_topics(admin, settings)
    except connection.FAILURES as error:
        raise UnavailableError(connection.explain(error, settings)) from None
    return f"it answers, and has {len(topics)} of our topics; the services make any that are missing"


async def _server(settings: ProcessSettings) -> str:
    async with open_store(settings) as store:
        return f"it has {len((await store.playbooks.ListPlaybooks(v1.ListPlaybooksRequest())).playbooks)} playbooks"
