"""AccessService: tokens, sessions and the audit log."""

import time

from preping import v1
from preping.config.file import NAME, NAME_RULE
from preping.errors import InvalidRequestError, NotFoundError, RefusedError
from preping.runtime import access
from preping.runtime.access import CALLER, Right
from preping.runtime.guard import hashed, secret_in
from preping_memory_store import audit, credentials
from preping_memory_store.api import page_size
from preping_memory_store.credentials import Credentials
from preping_memory_store.storage import layout
from preping_memory_store.storage.transaction import Database, Transaction

_MAX_ACTOR = 320
_SESSION_SECONDS = 12 * 3600
_SESSIONS_EACH = 50
# The log would not tell them from Preping itself, or from a caller with no token.
_RESERVED = ("preping", "anonymous")


class Access(v1.AccessServiceServicer):
    def __init__(self, database: Database, known: Credentials) -> None:
        self._database, self._known = database, known

    async def Identify(self, request: v1.IdentifyRequest, context: object) -> v1.IdentifyResponse:
        return v1.IdentifyResponse(identity=CALLER.get())

    async def CreateToken(self, request: v1.CreateTokenRequest, context: object) -> v1.CreateTokenResponse:
        if not NAME.fullmatch(name := request.token_name) or name in _RESERVED:
            raise InvalidRequestError(f"For a token's name, {NAME_RULE}. It cannot be {' or '.join(_RESERVED)}.")
        expiry = request.expire_time if request.HasField("expire_time") else None
        token = v1.Token(identity=v1.Identity(name=name, grants=[access.checked(request.grant)]), expire_time=expiry)
        if expiry and not time.time() < expiry.seconds < 2**33:
            raise InvalidRequestError("A token has to expire in the future, and within two centuries.")

        async def create(transaction: Transaction) -> v1.CreateTokenResponse:
            if await transaction.get((layout.TOKENS, name), v1.Credential):
                raise RefusedError(f"There is a token named {name} already. Revoke it, or choose another name.")
            secret = credentials.issue(transaction, credential := v1.Credential(token=token))
            transaction.put((layout.TOKENS, name), credential)
            await audit.record(transaction, audit.ACCESS, "create_token", f"{name}: {_described(token.identity)}")
            return v1.CreateTokenResponse(token=credential.token, secret=secret)

        return await self._database.change(layout.TOKENS, create)

    async def ListTokens(self, request: v1.ListTokensRequest, context: object) -> v1.ListTokensResponse:
        named = await self._database.all(layout.TOKENS, v1.Credential)
        return v1.ListTokensResponse(tokens=[named[name].token for name in sorted(named)])

    async def RevokeToken(self, request: v1.RevokeTokenRequest, context: object) -> v1.RevokeTokenResponse:
        async def revoke(transaction: Transaction) -> None:
            if (
                credential := await transaction.get(cell := (layout.TOKENS, request.token_name), v1.Credential)
            ) is None:
                raise NotFoundError(
                    f"There is no token named {request.token_name[:80]!r}. `preping token list` lists them."
                )
            transaction.delete(cell)
            transaction.delete((layout.CREDENTIALS, credential.hash))
            await audit.record(transaction, audit.ACCESS, "revoke_token", request.token_name)

        await self._database.change(layout.TOKENS, revoke)
        self._known.forget_cached()
        return v1.RevokeTokenResponse()

    async def StartSession(self, request: v1.StartSessionRequest, context: object) -> v1.StartSessionResponse:
        stored, own = await self._database.all(layout.CREDENTIALS, v1.Credential), hashed(secret_in(context))
        if CALLER.get().anonymous or (own in stored and stored[own].is_session):
            raise RefusedError("A session takes a token of its own: not none, and not another session.")
        session = v1.Credential(is_session=True, parent=own, token=v1.Token(identity=CALLER.get()))
        if request.HasField("identity"):
            access.require(CALLER.get(), Right.SERVE)
            session = v1.Credential(is_session=True, token=v1.Token(identity=_vouched_for(request.identity)))
        session.token.expire_time.seconds, person = int(time.time()) + _SESSION_SECONDS, session.token.identity
        sessions = sorted(
            (each for each in stored.values() if each.is_session), key=lambda each: each.token.expire_time.seconds
        )
        surplus = [each for each in sessions if each.token.identity.name == person.name][: -_SESSIONS_EACH + 1]

        async def start(transaction: Transaction) -> str:
            for ended in (*filter(credentials.has_expired, sessions), *surplus):
                transaction.delete((layout.CREDENTIALS, ended.hash))
            await audit.record(transaction, audit.ACCESS, "sign_in", _described(person), actor=person.name)
            return credentials.issue(transaction, session)

        secret = await self._database.change(layout.TOKENS, start)
        return v1.StartSessionResponse(token=session.token, secret=secret)

    async def EndSession(self, request: v1.EndSessionRequest, context: object) -> v1.EndSessionResponse:
        cell = (layout.CREDENTIALS, hashed(secret_in(context)))
        if not (await self._database.reader().get_or_empty(cell, v1.Credential)).is_session:
            raise InvalidRequestError("The caller's token is not a session.")
        await self._database.storage.commit({}, {cell: None})
        self._known.forget_cached()
        return v1.EndSessionResponse()

    async def ListEvents(self, request: v1.ListEventsRequest, context: object) -> v1.ListEventsResponse:
        if request.name == audit.ACCESS:
            access.require(CALLER.get(), Right.ADMINISTER)
        events = await audit.read(self._database, request.name, page_size(request.page_size), request.before)
        if not access.may(CALLER.get(), Right.REVIEW, request.name):
            for event in (each for each in events if each.action == "reject"):
                event.detail = ""  # It quotes a version that did not pass review.
        return v1.ListEventsResponse(events=events)


def _vouched_for(person: v1.Identity) -> v1.Identity:
    if not (0 < len(person.name) <= _MAX_ACTOR and person.name.isprintable() and person.grants):
        raise InvalidRequestError(f"A person needs a grant, and a printable name of up to {_MAX_ACTOR} characters.")
    return v1.Identity(name=person.name, grants=map(access.checked, person.grants))


def _described(identity: v1.Identity) -> str:
    return "; ".join(f"{access.role_name(each.role)} of {', '.join(each.environments)}" for each in identity.grants)
