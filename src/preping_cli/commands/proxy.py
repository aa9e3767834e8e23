"""preping proxy."""

import asyncio
import hashlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from preping.config.catalog import Catalog
from preping.config.environment import McpServer
from preping.config.file import NAME, NAME_RULE, Config
from preping.config.process import ProcessSettings, from_environment
from preping.errors import ConfigError, PrepingError
from preping.runtime import http_server
from preping.runtime.channel import Store
from preping_cli.async_command import async_command
from preping_cli.config_source import ConfigSource
from preping_cli.embedded import open_store
from preping_cli.flags import Json, Name, SavedConfig, Version, source_of
from preping_cli.logs import log_warnings
from preping_cli.output import say_result, tell, write_json_line
from preping_solver.environments.editors import proxy_entry
from preping_solver.environments.editors.proxy_entry import EditorName
from preping_solver.proxy import http
from preping_solver.proxy.following import Follower
from preping_solver.proxy.overlay import Proxy
from preping_solver.proxy.peers import StandardStreams
from preping_solver.proxy.relay import Relay
from preping_solver.proxy.upstream import Upstream
from preping_solver.proxy.use import Use

_MAX_TOKENS = 8000
# For answers to a client that has closed its end, as a script that pipes requests in does.
_LINGER_SECONDS = 10
_LAST_REPORT_SECONDS = 1.5


@async_command
async def proxy(
    name: Name,
    command: Annotated[list[str] | None, Argument(metavar="[-- COMMAND]", help="The server's command.")] = None,
    url: Annotated[str, Option(help="The server's address, in place of a command.")] = "",
    headers: Annotated[
        list[str] | None, Option("--header", help="With --url: 'Name: ${VARIABLE}'. May repeat.")
    ] = None,
    sse: Annotated[bool, Option("--sse", help="With --url: the server has the older SSE transport.")] = False,
    variables: Annotated[
        list[str] | None, Option("--env", help="For the command: 'NAME=${VARIABLE}'. May repeat.")
    ] = None,
    cwd: Annotated[str, Option(help="The folder in which the command runs.")] = "",
    config: SavedConfig = None,
    version: Version = 0,
    max_tokens: Annotated[int, Option(min=50, help="A budget for all the rules.")] = _MAX_TOKENS,
    max_description: Annotated[int, Option(min=0, help="The longest description that your client takes.")] = 0,
    listen: Annotated[str, Option("--http", metavar="HOST:PORT", help="Serve Streamable HTTP, not stdio.")] = "",
    hosts: Annotated[list[str] | None, Option("--allow-host", help="With --http: a name that clients use.")] = None,
    entry: Annotated[EditorName | None, Option(help="Only print the entry to paste into this editor's file.")] = None,
    evaluating: Annotated[bool, Option(proxy_entry.EVALUATING, hidden=True)] = False,
    as_json: Json = False,
) -> None:
    process = from_environment()
    if not NAME.fullmatch(name):
        raise ConfigError(f"For a playbook's name, {NAME_RULE}.")
    log_warnings()
    if command or url:
        upstream = _named({"command": command, "url": url, "sse": sse}, headers or [], variables or [], cwd)
    else:
        upstream = Upstream.built_on(await _config_of(name, config, process))
    if entry:
        options = {"--version": version, "--max-description": max_description}
        options["--max-tokens"] = max_tokens * (max_tokens != _MAX_TOKENS)
        text = _entry(entry, name, [f"{flag}={value}" for flag, value in options.items() if value], upstream.server)
        say_result(text, {"editor": entry.value, "entry": text}, as_json)
        return
    store = hashlib.sha256(f"{process.server} {version}".encode()).hexdigest()[:8]
    follower = Follower(name, version, max_tokens, process.home / "proxy" / f"{name}-{store}.pb")
    shared = Proxy(upstream, follower, Use(name, upstream.mask.hide_all), max_description, evaluating)
    with _in_background(_keep_in_touch(shared, name, config, process)):
        await (_serve_http(shared, listen, hosts or [], process, as_json) if listen else _serve_stdio(shared))


def _named(address: dict[str, Any], headers: list[str], variables: list[str], cwd: str) -> Upstream:
    pairs = {"headers": proxy_entry.read_pairs(headers, ":"), "env": proxy_entry.read_pairs(variables, "=")}
    return Upstream(McpServer.parse(address | pairs | {"cwd": cwd and str(Path(cwd).absolute())}, "the server"))


async def _config_of(name: str, file: Path | None, process: ProcessSettings) -> Config:
    source: ConfigSource = source_of(file, None, None, None)
    if not source.file:
        async with open_store(process) as store:
            source = await source.or_saved(store, process.home, name)
    return source.load()


async def _keep_in_touch(shared: Proxy, name: str, file: Path | None, process: ProcessSettings) -> None:
    """Nothing that goes wrong with the store may stop an agent."""
    configs = []
    with suppress(PrepingError):  # This machine's store learns from the configuration whether use is wanted.
        configs += [] if process.server else [await _config_of(name, file, process)]
    try:
        async with open_store(process, Catalog(configs)) as store:
            await _follow_and_report(shared, store)
    except PrepingError as error:
        shared.follower.do_without(str(error))


async def _follow_and_report(shared: Proxy, store: Store) -> None:
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(shared.follower.follow(store))
        if not shared.evaluating:
            tasks.create_task(shared.use.report_to(store))


@contextmanager
def _in_background(work: Coroutine[Any, Any, None]) -> Iterator[None]:
    """On a thread that is abandoned if it does not stop."""
    task = (loop := asyncio.new_event_loop()).create_task(work)
    (thread := threading.Thread(target=lambda: loop.run_until_complete(asyncio.wait([task])), daemon=True)).start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join(_LAST_REPORT_SECONDS)


async def _serve_stdio(shared: Proxy) -> None:
    relay = asyncio.create_task(Relay(shared, StandardStreams(), _LINGER_SECONDS).run())
    _on_signal(relay.cancel)
    with suppress(asyncio.CancelledError):
        await relay


async def _serve_http(shared: Proxy, listen: str, hosts: list[str], process: ProcessSettings, as_json: bool) -> None:
    if not process.proxy_token:
        raise ConfigError(
            "On HTTP the proxy needs a token, since any program could call the tools. Set PREPING_PROXY_TOKEN."
        )
    listener, host = http_server.listen(listen, "--http"), listen.rpartition(":")[0]
    sessions, stopping = http.Sessions(shared, process.proxy_token, [host, *hosts]), asyncio.Event()
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(http_server.serving(sessions, listener, process.tls_cert, process.tls_key))
        stack.push_async_callback(sessions.close)
        _on_signal(stopping.set)
        url = f"http{'s' * bool(process.tls_cert)}://{host}:{listener.getsockname()[1]}{http.PATH}"
        write_json_line({"url": url}) if as_json else tell(f"The proxy is at {url}")
        await stopping.wait()


def _on_signal(action: Callable[[], object]) -> None:
    if sys.platform != "win32":
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, action)


def _entry(editor: EditorName, name: str, options: list[str], server: McpServer) -> str:
    # An editor does not search the virtual environment that this shell has activated.
    script = Path(sys.argv[0]).absolute()
    program = [str(script)] if script.stem == "preping" else [sys.executable, "-m", "preping_cli"]
    settings = {each: os.environ[each] for each in proxy_entry.STORE_VARIABLES if os.environ.get(each)}
    settings |= {"PREPING_TOKEN": "${PREPING_TOKEN}"} if "PREPING_SERVER" in settings else {}
    return proxy_entry.entry_for(editor, name, [*program, "proxy", name, *options], server, settings)
