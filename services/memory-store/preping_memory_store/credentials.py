"""Named tokens and sessions. Only the hash of a secret is stored."""

import secrets
import time
from collections.abc import Container

from async_lru import alru_cache

from preping import v1
from preping.errors import AuthenticationError
from preping.runtime.access import CALLER
from preping.runtime.guard import PREFIX, hashed
from preping_memory_store.runs.ledger import read_indexed
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Database, Transaction

# How long another replica may go on accepting a revoked token, in return for fetches that do not wait for Redis.
_TRUST_SECONDS = 1
_CACHED = 10_000


class Credentials:
    """The store's side of the guard."""

    def __init__(self, database: Database, configured: Container[str]) -> None:
        self._database, self._configured = database, configured
        self._valid = alru_cache(_CACHED, ttl=_TRUST_SECONDS)(self._read)

    async def identify(self, secret: str) -> v1.Identity:
        return (await self._valid(hashed(secret))).token.identity

    async def environments_of(self, run: str) -> set[str]:
        reader = self._database.reader()
        runs = (await reader.get(layout.run(run), v1.Run), await read_indexed(reader, layout.LATEST, run))
        return {each.name for each in runs if each}

    def forget_cached(self) -> None:
        self._valid.cache_clear()

    async def _read(self, digest: str) -> v1.Credential:
        credential = await self._database.reader().get((layout.CREDENTIALS, digest), v1.Credential)
        if credential is None or has_expired(credential):
            raise AuthenticationError("The token is wrong, has expired or was revoked.")
        if credential.parent and credential.parent not in self._configured:
            await self._read(credential.parent)
        return credential


def issue(transaction: Transaction, credential: v1.Credential) -> str:
    """Completes and stores it, and returns its secret."""
    secret = PREFIX + secrets.token_hex(24)
    credential.hash, credential.token.created_by = hashed(secret), CALLER.get().name
    credential.token.create_time.GetCurrentTime()
    transaction.put((layout.CREDENTIALS, credential.hash), credential)
    return secret


def has_expired(credential: v1.Credential) -> bool:
    return credential.token.HasField("expire_time") and credential.token.expire_time.seconds <= time.time()
