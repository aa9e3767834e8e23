"""Storage in Redis: a hash for each bucket, one script for compare-and-set, and a channel for changes."""

import asyncio
import json
import math
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from redis import AuthenticationError, OutOfMemoryError, RedisError
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from preping.config.process import ProcessSettings
from preping.errors import ConfigError, PrepingError, StorageFullError, UnavailableError
from preping.runtime.tasks import alongside
from preping_memory_store.storage import Cells
from preping_memory_store.storage.watchers import Cell, Watchers

# KEYS: each cell's hash, expectations first. ARGV: their count, the channel, the notice, then a field and a value
# for each cell. A value starts with "+", or is empty if absent.
_COMMIT = """
for place, hash in ipairs(KEYS) do
    local field, value = ARGV[2 * place + 2], ARGV[2 * place + 3]
    if place <= tonumber(ARGV[1]) then
        local stored = redis.call('HGET', hash, field)
        if (stored and '+' .. stored or '') ~= value then return 0 end
    elseif value == '' then
        redis.call('HDEL', hash, field)
    else
        redis.call('HSET', hash, field, string.sub(value, 2))
    end
end
if #KEYS > tonumber(ARGV[1]) then redis.call('PUBLISH', ARGV[2], ARGV[3]) end
return 1
"""
_TIMEOUT_SECONDS = 10
# These find a dead connection. PING cannot, since Redis refuses it while its disk is full, and reads would fail too.
_KEEPALIVE = {"TCP_KEEPIDLE": _TIMEOUT_SECONDS, "TCP_KEEPINTVL": 3, "TCP_KEEPCNT": 3}


class RedisStorage(Watchers):
    def __init__(self, redis: Redis, prefix: str) -> None:
        super().__init__()
        self._redis: Any = redis
        self._prefix, self._channel = prefix, f"{prefix}changes"
        self.refused_at = -math.inf
        # A shebang makes a full Redis refuse the script whole, unless its flags say that it needs no room.
        self._add, self._delete, self._compare = (
            redis.register_script(f"#!lua{flags}{_COMMIT}") for flags in ("", " flags=allow-oom", " flags=no-writes")
        )

    async def read(self, cell: Cell) -> bytes | None:
        value: bytes | None = await _reply(self._redis.hget(self._prefix + cell[0], cell[1]))
        return value

    async def read_many(self, cells: Sequence[Cell]) -> list[bytes | None]:
        async with self._redis.pipeline(transaction=False) as pipeline:
            for bucket, key in cells:
                pipeline.hget(self._prefix + bucket, key)
            return list(await _reply(pipeline.execute()))

    async def read_bucket(self, bucket: str) -> dict[str, bytes]:
        return {
            key.decode(): value for key, value in (await _reply(self._redis.hgetall(self._prefix + bucket))).items()
        }

    async def keys(self, bucket: str) -> list[str]:
        return [key.decode() for key in await _reply(self._redis.hkeys(self._prefix + bucket))]

    async def buckets(self) -> list[str]:
        async def scan() -> set[str]:
            found = self._redis.scan_iter(f"{self._prefix}*", count=1000, _type="hash")
            return {key.decode().removeprefix(self._prefix) async for key in found}

        return sorted(await _reply(scan()))

    async def commit(self, expected: Cells, writes: Cells) -> bool:
        cells = [*expected.items(), *writes.items()]
        fields = [part for (_, key), value in cells for part in (key, b"" if value is None else b"+" + value)]
        hashes = [self._prefix + bucket for (bucket, _), _ in cells]
        script = self._add if any(writes.values()) else self._delete if writes else self._compare
        try:
            done = await _reply(script(hashes, [len(expected), self._channel, json.dumps(list(writes)), *fields]))
        except StorageFullError:
            self.refused_at = time.monotonic()
            raise
        if done:
            self.signal(writes)
        return bool(done)

    async def share_used(self) -> float | None:
        with suppress(UnavailableError, KeyError, ZeroDivisionError):  # A hosted Redis may withhold the figures.
            memory = await _reply(self._redis.info("memory"))
            return float((memory["used_memory"] - memory.get("mem_not_counted_for_evict", 0)) / memory["maxmemory"])
        return None

    async def require_room(self) -> None:
        await _reply(self._add([], [0]))

    async def follow_other_processes(self) -> None:
        while True:
            with suppress(PrepingError, RedisError, OSError):
                async with self._redis.pubsub() as changes:
                    await _reply(changes.subscribe(self._channel))
                    while True:
                        self._hear(await _reply(changes.get_message(timeout=1)))
            await asyncio.sleep(0.5)

    def _hear(self, notice: dict[str, Any] | None) -> None:
        if notice and notice["type"] == "message":
            self.signal(map(tuple, json.loads(notice["data"])))
        elif notice and notice["type"] == "subscribe":
            self.signal_all()  # Notices sent while we were away are gone.


async def _reply(request: Awaitable[Any]) -> Any:
    cancellations = _cancellations()
    try:
        return await request
    except AuthenticationError:
        raise ConfigError("Redis refused the password. Check PREPING_REDIS_PASSWORD.") from None
    except OutOfMemoryError:
        raise StorageFullError(
            "Redis is at its memory limit (maxmemory), so the write was refused. Raise the limit, or lower "
            "PREPING_RETENTION_DAYS. Runs go on by themselves once there is room."
        ) from None
    except (RedisError, OSError) as error:
        if str(error).startswith("MISCONF"):
            raise StorageFullError(
                "Redis cannot write to its disk, so the write was refused. Make room there, and do not restart Redis "
                f"before then. Runs go on by themselves once there is room. Redis says: {error}"
            ) from None
        raise UnavailableError(f"Redis (PREPING_REDIS) is not usable: {error}") from None
    finally:
        # The client sends through `wait_for`, which in Python 3.11 drops a cancellation that comes as it finishes.
        if _cancellations() > cancellations:
            raise asyncio.CancelledError


def _cancellations() -> int:
    return task.cancelling() if (task := asyncio.current_task()) else 0


@asynccontextmanager
async def open_redis(settings: ProcessSettings) -> AsyncIterator[RedisStorage]:
    url = settings.redis if "://" in settings.redis else f"redis://{settings.redis}"
    if settings.redis_ca and not url.startswith("rediss://"):
        raise ConfigError("PREPING_REDIS_CA is set, so PREPING_REDIS must start with rediss://.")
    try:
        pool = BlockingConnectionPool.from_url(
            url,
            password=settings.redis_password or None,
            socket_timeout=_TIMEOUT_SECONDS,
            socket_connect_timeout=_TIMEOUT_SECONDS,
            socket_keepalive=True,
            socket_keepalive_options={
                getattr(socket, name): n for name, n in _KEEPALIVE.items() if hasattr(socket, name)
            },
            retry=Retry(NoBackoff(), 1),
            **({"ssl_ca_certs": str(settings.redis_ca)} if settings.redis_ca else {}),
        )
    except ValueError:
        raise ConfigError("PREPING_REDIS must look like redis://HOST:PORT/0, or rediss:// for TLS.") from None
    async with Redis.from_pool(pool) as redis:
        storage = RedisStorage(redis, settings.redis_prefix)
        async with alongside(storage.follow_other_processes()):
            yield storage
