"""The OpenID Connect provider: the code flow with PKCE, and who the person is that it ends with."""

import hmac
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import httpx2
import structlog
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from joserfc.errors import JoseError

from preping import v1
from preping.config.process import ProcessSettings
from preping.errors import AccessError, ConfigError, InvalidRequestError, UnavailableError
from preping.text import printable, shorten
from preping_cli.web.hosts import names_loopback
from preping_cli.web.signin.groups import grants_by_group

log = structlog.get_logger()

_TIMEOUT_SECONDS = 10


class Provider:
    def __init__(self, settings: ProcessSettings, voucher: str) -> None:
        """With the token `voucher`, the store takes this process's word for who a person is."""
        self.voucher, self._issuer = voucher, _checked_issuer(settings.oidc_issuer)
        if not settings.oidc_client_id:
            raise ConfigError("OIDC needs PREPING_OIDC_CLIENT_ID.")
        self._claim, self._grants = settings.oidc_groups_claim, grants_by_group(settings.oidc_groups)
        scopes = dict.fromkeys(["openid", *settings.oidc_scopes.replace(",", " ").split()])
        self._client = OAuth().register(
            "oidc",
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret or None,
            server_metadata_url=f"{self._issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"scope": " ".join(scopes), "code_challenge_method": "S256", "timeout": _TIMEOUT_SECONDS},
        )

    async def authorization_url(self, callback: str, seed: str) -> str:
        """An attempt's secrets all follow from `seed`, which only the browser keeps."""
        own = {purpose: _derived(seed, purpose) for purpose in ("state", "nonce", "code_verifier")}
        with self._explained():
            return str((await self._client.create_authorization_url(callback, **own))["url"])

    async def person(self, callback: str, seed: str, answer: Mapping[str, str]) -> v1.Identity:
        """`answer` is the query that the provider sent the browser back with."""
        if not (seed and hmac.compare_digest(answer.get("state", "").encode(), _derived(seed, "state").encode())):
            raise InvalidRequestError("This sign-in took too long, or began in another browser or tab. Sign in again.")
        if error := answer.get("error"):
            cause = shorten(f"{error}. {answer.get('error_description', '')}", 300)
            raise AccessError(f"The sign-in provider refused: {cause}")
        with self._explained():
            claims = await self._claims(callback, seed, answer.get("code", ""))
        name, given = _name_in(claims), claims.get(self._claim)
        groups = given if isinstance(given, list) else [given]
        if grants := [grant for group, grant in self._grants.items() if group in groups]:
            # The prefix keeps a person from passing for a token in the audit log.
            return v1.Identity(name=f"oidc:{name}", grants=grants)
        log.warning("sign-in refused", person=name, groups=given)
        hint = f"The provider sent no '{self._claim}' claim. " * (given is None)
        raise AccessError(
            f"{name} is in no group that may use this console. {hint}"
            "Ask an admin to add you to one, or to add yours to PREPING_OIDC_GROUPS."
        )

    async def _claims(self, callback: str, seed: str, code: str) -> dict[str, Any]:
        token = await self._client.fetch_access_token(
            callback, grant_type="authorization_code", code=code, code_verifier=_derived(seed, "code_verifier")
        )
        if not (claims := await self._client.parse_id_token(token, _derived(seed, "nonce"))):
            raise ValueError("it gave no ID token")
        # Some providers keep groups out of the ID token.
        if self._claim not in claims and "userinfo_endpoint" in self._client.server_metadata:
            return {**await self._client.userinfo(token={**token, "userinfo": claims}), **claims}
        return dict(claims)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.HTTPError, AuthlibBaseError, JoseError, ValueError, RuntimeError) as error:
            log.warning("sign-in failed", issuer=self._issuer, cause=(cause := shorten(str(error) or repr(error), 300)))
            if isinstance(error, AuthlibBaseError | JoseError):
                raise AccessError(f"The sign-in at {self._issuer} could not be confirmed: {cause}") from None
            raise UnavailableError(
                f"The sign-in provider at {self._issuer} does not answer as it should: {cause}. "
                "Try again later, or sign in with a token."
            ) from None


def _checked_issuer(issuer: str) -> str:
    try:
        url = urlsplit(issuer)
        if url.hostname and (url.scheme == "https" or (url.scheme == "http" and names_loopback(url.netloc))):
            return issuer
    except ValueError:
        pass
    raise ConfigError(f"PREPING_OIDC_ISSUER takes an https URL, such as https://id.example.com, and not {issuer!r}.")


def _derived(seed: str, purpose: str) -> str:
    return hmac.new(seed.encode(), purpose.encode(), "sha256").hexdigest()


def _name_in(claims: Mapping[str, Any]) -> str:
    """Anyone can claim an address that the provider has not verified."""
    email = claims.get("email") if claims.get("email_verified") not in (False, "false") else None
    return shorten(printable(str(email or claims["sub"])), 300)
