"""A process's endpoints, shared so that every role and run counts toward one concurrency limit."""

import asyncio
from contextlib import AsyncExitStack, suppress
from typing import Any

from preping.config.model import ROLES, ModelConfig, ModelSettings
from preping.errors import ConfigError
from preping.models.agent import AgentEndpoint
from preping.models.endpoint import Endpoint
from preping.models.local.launch import running
from preping.models.local.weights import Reporter, quietly
from preping.models.request import Request


class ModelPool(AsyncExitStack):
    def __init__(self, report: Reporter = quietly, agent: AgentEndpoint | None = None) -> None:
        super().__init__()
        self._report, self._agent = report, agent
        self._endpoints: dict[str, Endpoint] = {}
        self._starting = asyncio.Lock()
        # By model, the output limit under which a reply that had been cut off was finished.
        self.needed_output: dict[str, int] = {}

    async def send(self, settings: ModelSettings, request: Request) -> dict[str, Any]:
        if not settings.agent:
            return await (await self.endpoint(settings)).send(request)
        if self._agent is None:
            raise ConfigError("model.agent works only with build, resume, exam, eval and compare on this machine.")
        return await self._agent.send(request)

    async def endpoint(self, settings: ModelSettings) -> Endpoint:
        identity = endpoint_identity(settings)
        async with self._starting:
            if identity not in self._endpoints:
                if settings.local:
                    settings = await self.enter_async_context(running(settings, self._report))
                self._endpoints[identity] = Endpoint(settings, self._report)
                self.push_async_callback(self._endpoints[identity].close)
        return self._endpoints[identity]

    async def warm_up(self, models: ModelConfig) -> None:
        """Loads the provider's SDK, and sends nothing. That takes up to a second, in which nothing else runs."""
        if not (models.agent or models.embedded):
            with suppress(ConfigError):  # The run that needs this model says what is wrong.
                await self.endpoint(models.for_role("solver"))

    async def check(self, models: ModelConfig, *, may_probe: bool) -> None:
        """Finds a wrong address, key or name before one role spends money on work that another cannot finish."""
        if models.agent:
            return
        endpoints = {await self.endpoint(models.for_role(role)): role for role in reversed(ROLES)}
        listed = {endpoint: await endpoint.is_listed() for endpoint in endpoints}
        if len(endpoints) == 1:
            return  # The run's first request fails for free.
        for endpoint, role in endpoints.items():
            # Listings leave out aliases, so only a refused request proves that a name is wrong.
            if listed[endpoint] is False or (listed[endpoint] is None and may_probe):
                greeting = [{"role": "user", "content": "Hello"}]
                await endpoint.send(Request(greeting, max_tokens=16, role=role))


def endpoint_identity(settings: ModelSettings) -> str:
    return settings.model_dump_json(exclude={"temperature", "price", "max_output_tokens", "roles"})
