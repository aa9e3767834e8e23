"""preping serve."""

import gc
from contextlib import AsyncExitStack
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import grpc
import structlog
from prometheus_client import REGISTRY, start_http_server
from typer import Option

from preping import v1
from preping.config.catalog import Catalog
from preping.config.process import ProcessSettings, from_environment
from preping.errors import ConfigError
from preping.runtime.access import ITSELF
from preping.runtime.address import PORTS, Address, local
from preping.runtime.bus import Bus, MemoryBus
from preping.runtime.channel import Store, connect
from preping.runtime.guard import Guard, RemoteDirectory
from preping.runtime.host import Host, Service
from preping.runtime.reloading import reloading
from preping_cli.async_command import async_command
from preping_cli.embedded import LONG_DEADLINE_SECONDS
from preping_cli.flags import (
    Json,
)
from preping_cli.listening import checked_interface, private_port, stop_signal, website_beside, with_port
from preping_cli.logs import log_to_stderr
from preping_cli.output import write_json_line
from preping_memory_store.metrics import StoreCollector
from preping_memory_store.service import ServedStore
from preping_memory_store.storage.opening import open_storage

log = structlog.get_logger()

STORE = "memory-store"
# How long a service waits for another part before it leaves the work to the sweep.
_RETRY_SECONDS = 60


class ServiceName(StrEnum):
    ALL = "all"
    MEMORY_STORE = "memory-store"
    PROPOSER = "proposer"
    SOLVER = "solver"
    VALIDATOR = "validator"
    CURATOR = "curator"


@async_command
async def serve(
    service: ServiceName,
    configs: Annotated[list[Path] | None, Option("--config", help="A YAML file or a folder. May repeat.")] = None,
    listen: Annotated[str | None, Option(metavar="HOST:PORT", help="By default, loopback and 7070 to 7074.")] = None,
    http: Annotated[str | None, Option(metavar="HOST:PORT", help="Also serve the console and playbooks here.")] = None,
    metrics_port: Annotated[int | None, Option(min=0, max=65_535, help="Serve /metrics here.")] = None,
    insecure: Annotated[bool, Option("--insecure", help="Listen beyond loopback with no tokens.")] = False,
    as_json: Json = False,
) -> None:
    settings, catalog = from_environment(), Catalog.read(configs or [])
    names = list(PORTS) if service.value == "all" else [service.value]
    listen, guard = listen or local(names[0]), Guard.of(settings)
    interface = checked_interface("--listen", listen, guarded=insecure or not guard.is_open)
    if http is not None and STORE not in names:
        raise ConfigError(f"--http is for `serve all` and `serve {STORE}`. The {service.value} has no playbooks.")
    log_to_stderr()

    async with AsyncExitStack() as stack:
        host = Host(guard)
        port = host.listen(listen, _credentials(settings))
        serving = {"service": service.value, "address": with_port(listen, port)}
        if web := None if http is None else website_beside(stack, http, host, guard, settings, insecure=insecure):
            serving |= {"http": web.address, "console": web.link}
        bus = await _open_bus(stack, settings, names)
        services = [await _open_store(stack, settings, catalog, bus, guard)] if STORE in names else []
        if workers := [name for name in names if name != STORE]:
            store, solver = _peers(settings, guard, host if services else None)
            services += await _open_workers(stack, workers, catalog, bus, guard, store, solver)
        await stack.enter_async_context(reloading(catalog))
        _export_metrics(stack, interface, metrics_port)
        await stack.enter_async_context(host.running(services, bus, settings.concurrency, settings.drain_seconds))
        if web:
            await stack.enter_async_context(web.serving)  # After the store, so that it stops first.
        stopping = stop_signal()
        log.info("serving", **serving, environments=[config.name for config in catalog])
        if as_json:
            write_json_line(serving)
        gc.freeze()  # Or each full collection walks every loaded module, while requests wait.
        await stopping.wait()
        log.info("draining", seconds=settings.drain_seconds)


def _credentials(settings: ProcessSettings) -> grpc.ServerCredentials | None:
    if settings.tls_cert and settings.tls_key:
        return grpc.ssl_server_credentials([(settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())])
    if settings.tls_cert or settings.tls_key:
        raise ConfigError("TLS needs both PREPING_TLS_CERT and PREPING_TLS_KEY.")
    return None


def _peers(settings: ProcessSettings, guard: Guard, own_host: Host | None) -> tuple[Address, Address]:
    """The store's address and the solver's."""
    if own_host:
        own = Address(private_port(own_host), guard.invent(ITSELF))
        return own, own
    token = next(filter(None, map(str.strip, settings.service_token.split(","))), settings.token)
    tls = settings.tls or bool(settings.tls_cert)
    store, solver = settings.server or local(STORE), settings.solver or local("solver")
    return Address(store, token, tls, settings.tls_ca), Address(solver, token, tls, settings.tls_ca)


async def _open_bus(stack: AsyncExitStack, settings: ProcessSettings, names: list[str]) -> Bus:
    if settings.kafka:
        from preping.runtime.kafka.bus import open_kafka

        return await stack.enter_async_context(open_kafka(settings))
    if STORE not in names:
        log.warning("PREPING_KAFKA is not set, so this service answers direct calls and takes no part in runs")
    return MemoryBus()


async def _open_store(
    stack: AsyncExitStack, settings: ProcessSettings, catalog: Catalog, bus: Bus, guard: Guard
) -> Service:
    storage = await stack.enter_async_context(open_storage(settings, _RETRY_SECONDS))
    store = ServedStore(storage, catalog, bus, guard, settings.retention_days)
    REGISTRY.register(StoreCollector(store.database))
    return store


async def _open_workers(
    stack: AsyncExitStack, names: list[str], catalog: Catalog, bus: Bus, guard: Guard, store: Address, solver: Address
) -> list[Service]:
    """Each process loads only the services that it runs."""
    from preping.models.pool import ModelPool
    from preping.runtime.worker import Worker

    pool = await stack.enter_async_context(ModelPool(log.info))
    if first := next(iter(catalog), None):
        await pool.warm_up(first.model)
    to_store = await stack.enter_async_context(connect(store, patience=_RETRY_SECONDS, deadline=10))
    to_solver = await stack.enter_async_context(
        connect(solver, patience=_RETRY_SECONDS, deadline=LONG_DEADLINE_SECONDS)
    )
    worker = Worker(catalog, Store(to_store), bus, pool, v1.SolverServiceStub(to_solver))
    guard.directory = guard.directory or RemoteDirectory(worker.store)
    return [getattr(import_module(f"preping_{name}.service"), name.title())(worker) for name in names]


def _export_metrics(stack: AsyncExitStack, interface: str, port: int | None) -> None:
    if port:
        try:
            stack.callback(start_http_server(port, interface)[0].shutdown)
        except OSError as error:
            raise ConfigError(f"Cannot serve metrics on port {port}: {error.strerror}.") from None
