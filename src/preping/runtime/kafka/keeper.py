"""Makes the topics, makes them again if they vanish, and keeps a producer that knows them."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import structlog
from kafka import KafkaAdminClient, KafkaProducer

from preping.config.process import ProcessSettings
from preping.runtime.kafka.connection import FAILURES, Layout, connect, ensure_topics, explain

log = structlog.get_logger()

# Between checks: at least, and at most. A client that meets trouble asks for the next one.
_MIN_SECONDS = 2
_MAX_SECONDS = 60
_PRODUCER = {
    # Handlers allow for repeats, and a producer id would not outlive a broker's loss of data.
    "enable_idempotence": False,
    "allow_auto_create_topics": False,
    "metrics_enabled": False,
    "max_block_ms": 2000,
    "request_timeout_ms": 4000,
    "delivery_timeout_ms": 5000,
}


class Keeper:
    def __init__(self, settings: ProcessSettings) -> None:
        self.layout: Layout = {}
        self.producer: Any = None
        self.ready = asyncio.Event()
        self.trouble = ""
        self._settings = settings
        self._thread = ThreadPoolExecutor(1)
        self._admin: Any = None
        self._wanted = asyncio.Event()

    def check_soon(self) -> None:
        self._wanted.set()

    async def run(self) -> None:
        while True:
            self._wanted.clear()
            try:
                await asyncio.get_running_loop().run_in_executor(self._thread, self._check)
                self.trouble = ""
                self.ready.set()
            except FAILURES as error:
                self.trouble = explain(error, self._settings)
                self.ready.clear()  # It may come back without its topics.
                self.check_soon()
                log.warning("cannot reach Kafka", broker=self._settings.kafka, cause=self.trouble)
            await asyncio.sleep(_MIN_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(_MAX_SECONDS - _MIN_SECONDS):
                    await self._wanted.wait()

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._disconnect)
        self._thread.shutdown(wait=False)

    def _check(self) -> None:
        self._admin = self._admin or connect(KafkaAdminClient, self._settings, request_timeout_ms=5000)
        if (layout := ensure_topics(self._admin, self._settings)) != self.layout:
            former, self.producer = self.producer, connect(KafkaProducer, self._settings, **_PRODUCER)
            self.layout = layout
            log.info("connected to Kafka", broker=self._settings.kafka)
            if former:  # It can close only once its last messages have been sent or have expired.
                self._thread.submit(former.close, 10)

    def _disconnect(self) -> None:
        with suppress(*FAILURES):
            if self.producer:
                self.producer.close(timeout=2)
            if self._admin:
                self._admin.close()
