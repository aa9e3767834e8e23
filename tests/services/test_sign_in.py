"""Signing in to the console: with a token, through an OIDC provider, and on a laptop."""

import json
import os
from contextlib import contextmanager
from html import unescape
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import grpc
import httpx2
import pytest

from preping import v1
from preping.config.process import ProcessSettings
from preping.errors import ConfigError, UnavailableError
from preping_cli.web.signin.provider import Provider
from tests.support import daemons
from tests.support.deployment import Deployment
from tests.support.oidc_provider import CLIENT_ID, CLIENT_SECRET, OidcProvider, new_key
from tests.support.people import TOKENS, Visitor, http_addresses
from tests.support.processes import eventually
from tests.support.project import Project

GROUPS = {
    "platform": {"role": "admin"},
    "billing-team": {"role": "reviewer", "environments": ["billing-*"]},
    "staff": {"role": "viewer"},
}
PEOPLE = {
    "reviewer-1": {"email": "reviewer-1@example.com", "teams": ["billing-team", "staff", "other"]},
    "admin-1": {"email": "admin-1@example.com", "teams": "platform"},
    "unverified": {"email": "admin-1@example.com", "email_verified": False, "teams": ["staff"]},
    "outsider": {"email": "<b>@example.com", "teams": ["other", "platform-2"]},
    "groupless": {"groups": ["platform"]},
}
PUBLIC_HOST = "console.example.com"
ELSEWHERE = ["//other.example", "https://other.example", "/\\other.example", "/\t/other.example", "javascript:1"]


@pytest.fixture(scope="module")
def provider():
    with OidcProvider(PEOPLE) as provider:
        yield provider


@pytest.fixture(scope="module")
def replicas(tmp_path_factory, provider):
    """Two stores on one Redis, behind one public URL."""
    project = Project(tmp_path_factory.mktemp("sign-in"), SimpleNamespace(url="http://model.invalid/v1"))
    env = TOKENS | dict.fromkeys(("PREPING_KAFKA", "PREPING_TLS_CERT"), "")
    env |= {
        "PREPING_CONSOLE_URL": f"http://{PUBLIC_HOST}",
        "PREPING_OIDC_ISSUER": provider.url,
        "PREPING_OIDC_CLIENT_ID": CLIENT_ID,
        "PREPING_OIDC_CLIENT_SECRET": CLIENT_SECRET,
        "PREPING_OIDC_GROUPS_CLAIM": "teams",
        "PREPING_OIDC_GROUPS": json.dumps(GROUPS),
        "NO_PROXY": "127.0.0.1",
    }
    with daemons.redis(project.folder) as redis, Deployment(project, PREPING_REDIS=redis.address, **env) as deployment:
        deployment.start("memory-store", "memory-store", flags=("--http", "127.0.0.1:0"))
        deployment.first, deployment.second = http_addresses(deployment, "memory-store")
        yield deployment


@pytest.fixture
def visitor(replicas):
    with Visitor(replicas.first, headers={"Host": PUBLIC_HOST}) as visitor:
        yield visitor


def identity(replicas, session):
    identify = v1.AccessServiceStub(replicas.channel).Identify
    return identify(v1.IdentifyRequest(), metadata=[("authorization", f"Bearer {session}")]).identity


def at_provider(visitor, form, wanted="/", **changes):
    """The query that the provider sends the person back with."""
    url = urlsplit(visitor.get("/sign-in/oidc", params={"next": wanted}).headers["location"])
    asked = dict(parse_qsl(url.query))
    answer = httpx2.post(url._replace(query="").geturl(), params=asked | changes, data=form, trust_env=False)
    back, _, query = answer.headers["location"].partition("?")
    assert back == f"http://{PUBLIC_HOST}/sign-in/oidc/callback"
    return dict(parse_qsl(query))


def come_back(visitor, answer):
    return visitor.get("/sign-in/oidc/callback", params=answer)


def test_a_sign_in_begun_at_one_replica_ends_at_another_with_the_groups_grants(replicas, visitor):
    assert f'href="http://{PUBLIC_HOST}/sign-in/oidc?next=/runs/1"' in visitor.get("/sign-in?next=/runs/1").text
    answer = at_provider(visitor, {"sub": "reviewer-1"}, "/playbooks/billing-eu?q=a%20b")
    visitor.base_url = f"http://{replicas.second}"

    assert come_back(visitor, answer).headers["location"] == "/playbooks/billing-eu?q=a%20b"
    assert identity(replicas, visitor.session) == v1.Identity(
        name="oidc:reviewer-1@example.com",
        grants=[
            {"role": v1.ROLE_REVIEWER, "environments": ["billing-*"]},
            {"role": "ROLE_VIEWER", "environments": "*"},
        ],
    )
    assert come_back(visitor, answer).status_code == 400


@pytest.mark.parametrize(("sub", "name"), [("admin-1", "oidc:admin-1@example.com"), ("unverified", "oidc:unverified")])
def test_a_person_is_named_by_a_verified_address(replicas, visitor, sub, name):
    come_back(visitor, at_provider(visitor, {"sub": sub}))

    assert identity(replicas, visitor.session).name == name


@pytest.mark.parametrize(
    ("form", "asked", "answered", "status", "cause"),
    [
        ({"sub": "outsider"}, {}, {}, 403, "<b>@example.com is in no group"),
        ({"sub": "groupless"}, {}, {}, 403, "sent no 'teams' claim"),
        ({"action": "deny"}, {}, {}, 403, "access_denied"),
        ({"sub": "admin-1"}, {"nonce": "another"}, {}, 403, "nonce"),
        ({"sub": "admin-1"}, {"code_challenge": "another"}, {}, 403, "invalid_grant"),
        ({"sub": "admin-1"}, {}, {"state": "änother"}, 400, "Sign in again"),
        ({"sub": "admin-1"}, {}, {"code": "another"}, 403, "invalid_grant"),
    ],
)
def test_a_refused_sign_in_gets_a_page_with_the_cause(visitor, form, asked, answered, status, cause):
    page = come_back(visitor, at_provider(visitor, form, **asked) | answered)

    assert (page.status_code, visitor.session) == (status, None)
    assert cause in unescape(page.text)
    assert "<b>@" not in page.text


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("key", new_key()),
        ("overrides", {"aud": "another-client"}),
        ("overrides", {"iss": "https://other.example"}),
        ("overrides", {"exp": 1}),
        ("overrides", {"nonce": None}),
        # Then the groups come from userinfo, which speaks of someone else.
        ("overrides", {"teams": None, "sub": "outsider"}),
    ],
)
def test_an_id_token_that_does_not_hold_signs_nobody_in(provider, visitor, monkeypatch, setting, value):
    monkeypatch.setattr(provider, setting, value)
    page = come_back(visitor, at_provider(visitor, {"sub": "admin-1"}))

    assert (page.status_code, visitor.session) == (403, None)
    assert "could not be confirmed" in page.text


def test_groups_that_the_id_token_lacks_come_from_userinfo(replicas, provider, visitor, monkeypatch):
    monkeypatch.setattr(provider, "overrides", {"teams": None})
    come_back(visitor, at_provider(visitor, {"sub": "admin-1"}))

    assert identity(replicas, visitor.session).grants[0].role == v1.ROLE_ADMIN


def test_another_browser_cannot_finish_a_sign_in(visitor):
    answer = at_provider(visitor, {"sub": "admin-1"})
    visitor.cookies.clear()

    assert (come_back(visitor, answer).status_code, visitor.session) == (400, None)


def test_while_the_provider_is_down_the_page_says_so_and_tokens_work(provider, visitor, monkeypatch):
    answer = at_provider(visitor, {"sub": "admin-1"})
    monkeypatch.setattr(provider, "is_down", True)
    page = come_back(visitor, answer)

    assert page.status_code == 503
    assert f"provider at {provider.url} does not answer" in page.text
    visitor.sign_in("operator-token")
    assert visitor.session


def oidc_settings(**changes):
    own = {"oidc_issuer": "https://id.example.com", "oidc_client_id": "console", "oidc_groups": json.dumps(GROUPS)}
    return ProcessSettings(**own | changes)


async def test_a_provider_that_was_down_at_first_is_asked_again(provider, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    client = Provider(oidc_settings(oidc_issuer=provider.url), "")
    monkeypatch.setattr(provider, "is_down", True)
    with pytest.raises(UnavailableError, match="sign in with a token"):
        await client.authorization_url("http://localhost/back", "seed")
    provider.is_down = False

    assert (await client.authorization_url("http://localhost/back", "seed")).startswith(provider.url)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"oidc_issuer": "http://id.example.com"}, "ISSUER takes an https URL"),
        ({"oidc_client_id": ""}, "CLIENT_ID"),
        ({"oidc_groups": ""}, "names no group"),
        ({"oidc_groups": "platform=admin"}, "Invalid JSON"),
        ({"oidc_groups": '{"a": {"role": "service"}}'}, "a: A role is one of"),
        ({"oidc_groups": '{"a": {"role": "viewer", "environment": ["x"]}}'}, "a: environment: Extra"),
        ({"oidc_groups": '{"a": {"role": "viewer", "environments": []}}'}, "at least 1"),
        ({"oidc_groups": '{"a": {"role": "admin", "environments": ["x"]}}'}, "cannot be held"),
    ],
)
def test_bad_oidc_settings_are_refused_with_the_cause(changes, cause):
    with pytest.raises(ConfigError, match=cause):
        Provider(oidc_settings(**changes), "")


def test_oidc_is_refused_on_a_server_with_no_tokens(project):
    env = os.environ | {"PREPING_OIDC_ISSUER": "https://id.example.com"}

    assert "PREPING_OPERATOR_TOKEN" in project.error("serve", "all", "--http", "127.0.0.1:0", env=env)


@pytest.mark.parametrize("wanted", ELSEWHERE)
def test_a_sign_in_never_leads_to_another_site(visitor, wanted):
    assert visitor.sign_in("operator-token", next=wanted).headers["location"] == "/"
    assert visitor.get("/sign-in", params={"token": "operator-token", "next": wanted}).headers["location"] == "/"
    assert come_back(visitor, at_provider(visitor, {"sub": "admin-1"}, wanted)).headers["location"] == "/"


def test_a_session_is_not_the_token_and_signing_out_ends_it_at_every_replica(replicas, visitor):
    cookie = visitor.sign_in("operator-token").headers["set-cookie"]
    session = visitor.session

    assert "operator-token" not in cookie
    assert {"HttpOnly", "SameSite=lax"} <= set(cookie.split("; "))
    assert {identity(replicas, session).name for _ in range(4)} == {"operator token"}
    visitor.post("/sign-out", data={"csrf": visitor.csrf()})

    def has_ended():
        try:
            return not identity(replicas, session)
        except grpc.RpcError as error:
            return error.code() == grpc.StatusCode.UNAUTHENTICATED

    assert visitor.session is None
    eventually(lambda: all(has_ended() for _ in range(4)), 10)


@pytest.mark.parametrize(("token", "cause"), [("wrong", "is wrong"), ("é", "is wrong"), ("agent-token", "an agent's")])
def test_a_token_that_cannot_sign_in_is_told_why(visitor, token, cause):
    assert cause in unescape(visitor.get(visitor.sign_in(token).headers["location"]).text)
    assert visitor.session is None


def test_another_site_cannot_sign_a_person_in(visitor):
    form = {"token": "operator-token"}

    assert visitor.post("/sign-in", data=form).status_code == 403
    form["csrf"] = visitor.csrf("/sign-in")
    assert visitor.post("/sign-in", data=form, headers={"Origin": "http://other.example"}).status_code == 403
    assert visitor.get("/sign-in?token=operator-token", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200
    assert visitor.session is None


@contextmanager
def console(project, **options):
    with project.start("console", "--json", **options) as process:
        try:
            printed = json.loads(process.stdout.readline() or pytest.fail(process.stderr.read()))
            with Visitor(printed["http"]) as visitor:
                yield visitor, printed["console"]
        finally:
            process.terminate()
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 0


def test_a_laptops_console_needs_its_link_and_builds_again_what_was_built_here(project, model):
    project.size(1, 1).cli("build")

    with console(project) as (visitor, link):
        assert visitor.get("/").headers["location"] == "/sign-in"
        assert visitor.get("/v1/playbooks").status_code == 401
        assert visitor.get(link, headers={"Host": "other.example"}).status_code == 403
        assert visitor.get(link).headers["location"] == "/"
        assert "toy" in visitor.get("/").text
        visitor.post("/playbooks/toy/runs", data={"csrf": visitor.csrf(), "action": "build"})
        eventually(lambda: visitor.get("/v1/playbooks", headers=own(visitor)).json()["playbooks"][0]["latest"] == 2, 60)
        model.before = lambda _: model.closed.wait() and None
        visitor.post("/playbooks/toy/runs", data={"csrf": visitor.csrf(), "action": "build"})

    model.before = lambda _: None
    events = [(each["action"], each["actor"][:5]) for each in project.json("log", "toy")["events"]]
    assert events[:2] == [("cancel_run", "local"), ("start_run", "local")]
    project.cli("resume", "toy")
    with console(project) as (later, _):
        assert later.get("/v1/playbooks", headers=own(visitor)).status_code == 401


def own(visitor):
    return {"Authorization": f"Bearer {visitor.session}"}


def test_a_laptops_console_is_a_client_of_the_server_and_keeps_the_token_out_of_its_link(replicas, project):
    env = replicas.client_env | {"PREPING_TOKEN": "operator-token"}

    with console(project, env=env) as (visitor, link):
        visitor.get(link)
        assert "operator-token" not in link
        assert identity(replicas, visitor.session).name == "operator token"
    with console(project, env=replicas.client_env) as (visitor, link):
        assert visitor.get(link).headers["location"] == "/sign-in"
    assert "viewer" in project.error("console", env=env | {"PREPING_TOKEN": "agent-token"})
    assert "wrong" in project.error("console", env=env | {"PREPING_TOKEN": "wrong"})


def test_a_console_for_a_server_with_no_tokens_needs_its_link_and_leaves_no_token_behind(deployment, project):
    with console(project, env=deployment.start("memory-store").client_env) as (visitor, link):
        assert visitor.get("/").headers["location"] == "/sign-in"
        visitor.get(link)
        assert visitor.get("/").status_code == 200

    assert not deployment.call("Access", "ListTokens").tokens
