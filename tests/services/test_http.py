"""`preping serve --http`, from outside."""

import http.client
import json
import re
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import urlencode

import httpx2
import jsonschema
import pytest
from openapi_pydantic.v3.v3_1 import OpenAPI

from preping import v1
from preping.errors import AccessError, AuthenticationError
from preping.runtime.address import Address
from preping.runtime.channel import Store, connect
from preping_cli.web import api
from preping_cli.web.app import create_app
from tests.support import daemons
from tests.support.deployment import Deployment
from tests.support.programs import program
from tests.support.project import ROOT, Project

TOKENS = {f"PREPING_{role.upper()}_TOKEN": f"{role}-token" for role in ("agent", "feedback", "operator", "service")}
ANY_PORT = ("--http", "127.0.0.1:0")
SHOP, AS_JSON = "/v1/playbooks/shop", {"Accept": "application/json"}
REFUND, SHIP, SAVE = "Refund an order in cents, not €.", "Ship to a full address.", "Save labels in <workdir>."
BULLETS = {"refund": REFUND, "ship": SHIP, "save": SAVE}


def bearer(role):
    return {"Authorization": f"Bearer {role}-token"}


def address_of(deployment, service="memory-store"):
    return next(line["http"] for line in deployment.logs(service) if line["event"] == "serving")


def cause(response, status):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/json")
    assert (response.headers["cache-control"], response.headers["x-content-type-options"]) == ("no-store", "nosniff")
    return response.json()["error"]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """One server for the tests that leave `shop` as it is. Its first version has one bullet, and its second three."""
    project = Project(tmp_path_factory.mktemp("http"), SimpleNamespace(url="http://model.invalid/v1"))
    unset = dict.fromkeys(("PREPING_REDIS", "PREPING_KAFKA", "PREPING_TLS_CERT", "PREPING_TLS_KEY"), "")
    with Deployment(project, PREPING_HOME=str(project.home), **TOKENS | unset) as deployment:
        deployment.start("all", flags=ANY_PORT)
        deployment.http = address_of(deployment, "all")
        for tools in (["refund"], ["ship", "save"]):
            add_bullets(deployment, "shop", {tool: BULLETS[tool] for tool in tools})
        yield deployment


def cli(served, *arguments):
    return served.project.cli(*arguments, env=served.client_env | {"PREPING_TOKEN": "operator-token"}).stdout


def add_bullets(served, name, contents):
    bullets = [{"section": "pitfalls", "content": text, "tools": [tool]} for tool, text in contents.items()]
    (file := served.project.folder / "bullets.json").write_text(json.dumps({"name": name, "bullets": bullets}))
    cli(served, "import", name, file)


@pytest.fixture
def client(served):
    with httpx2.Client(base_url=f"http://{served.http}", headers=bearer("agent"), trust_env=False) as client:
        yield client


def test_the_answers_are_those_of_the_commands(served, client):
    text = client.get(SHOP)
    selection = {"query": "refund", "max_tokens": 100}

    assert (text.text, text.headers["content-type"]) == (cli(served, "show", "shop"), "text/markdown; charset=utf-8")
    assert client.get(SHOP, headers=AS_JSON).json() == json.loads(cli(served, "show", "shop", "--json"))
    assert client.get(SHOP, params=selection, headers=AS_JSON).json() == json.loads(
        cli(served, "show", "shop", "--query", "refund", "--max-tokens", 100, "--json")
    )
    assert client.get("/v1/playbooks").json() == json.loads(cli(served, "playbooks", "--json"))


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ("", {REFUND, SHIP, SAVE}),
        ("query=refund+it", {REFUND}),
        ("tools=ship&tools=save", {SHIP, SAVE}),
        ("tools=ship,%20save,", {SHIP, SAVE}),
        ("tools=", {REFUND, SHIP, SAVE}),
        ("version=1", {REFUND}),
    ],
)
def test_selection(client, parameters, expected):
    assert set(re.findall("^- (.*)", client.get(f"{SHOP}?{parameters}").text, re.MULTILINE)) == expected


def test_the_budget_always_wins(client):
    assert client.get(f"{SHOP}?max_tokens=22").text.count("\n- ") == 1
    assert client.get(f"{SHOP}?max_tokens=1").text == ""


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        ("*/*", "text/markdown"),
        ("image/png", "text/markdown"),
        ("text/html,application/xml;q=0.9,*/*;q=0.8", "text/markdown"),
        ("application/json;q=0.5, text/*", "text/markdown"),
        ("application/json;q=0", "text/markdown"),
        ("Application/JSON; charset=utf-8", "application/json"),
        ("application/json, text/plain, */*", "application/json"),
        ("text/markdown;q=0, */*", "application/json"),
    ],
)
def test_accept_chooses_the_form(client, accept, expected):
    assert client.get(SHOP, headers={"Accept": accept}).headers["content-type"].startswith(expected)


def test_each_form_and_selection_has_its_own_etag(client):
    requests = [(f"{SHOP}?{each}", form) for each in ("", "query=refund", "version=1") for form in ({}, AS_JSON)]
    requests += [(f"{SHOP}?max_tokens=9000", {}), ("/v1/playbooks", {})]
    etags = [client.get(url, headers=form).headers["etag"] for url, form in requests]

    for (url, form), own in zip(requests, etags, strict=True):
        statuses = [client.get(url, headers=form | {"If-None-Match": etag}).status_code for etag in etags]
        assert statuses == [304 if etag == own else 200 for etag in etags]
    assert len(set(etags)) == len(requests)


def test_head_and_304_have_the_headers_and_no_body(client):
    whole, head = client.get(SHOP), client.head(SHOP)
    held = {"If-None-Match": f'"other", W/{whole.headers["etag"]}'}
    unchanged = client.get(SHOP, headers=held)
    expected = {
        "etag": whole.headers["etag"],
        "cache-control": "private, no-cache",
        "vary": "Accept, Authorization",
        "x-content-type-options": "nosniff",
        "x-preping-version": "2",
        "link": '</openapi.json>; rel="service-desc"',
    }

    assert all(expected.items() <= dict(each.headers).items() for each in (whole, head, unchanged))
    assert (head.content, head.headers["content-length"]) == (b"", str(len(whole.content)))
    assert (unchanged.status_code, unchanged.content) == (304, b"")
    assert client.get(SHOP, headers=held | bearer("wrong")).status_code == 401


def test_a_new_version_replaces_a_held_copy(served, client):
    add_bullets(served, "moving", {"refund": REFUND})
    held = {"If-None-Match": client.get("/v1/playbooks/moving").headers["etag"]}
    add_bullets(served, "moving", {"ship": SHIP})

    assert SHIP in client.get("/v1/playbooks/moving", headers=held).text


@pytest.mark.parametrize(
    ("url", "status", "expected"),
    [
        ("/v1/playbooks/missing", 404, "No playbook named 'missing'"),
        ("/v1/playbooks/%00%ff%E2%82%AC", 404, "No playbook named"),
        (f"{SHOP}?version=9", 404, "no version 9"),
        ("/v1/playbooks/", 404, "/openapi.json"),
        (f"{SHOP}?version=latest", 400, "version takes a whole number"),
        (f"{SHOP}?version=2147483648", 400, "version takes a whole number"),
        (f"{SHOP}?max_tokens=-1", 400, "max_tokens takes a whole number"),
        (f"{SHOP}?max_tokens=%C2%B2", 400, "max_tokens takes a whole number"),
    ],
)
def test_a_bad_request_is_told_its_cause(client, url, status, expected):
    assert expected in cause(client.get(url), status)


def test_another_method_is_told_which_are_allowed(client):
    response = client.post(SHOP)

    assert "POST" in cause(response, 405)
    assert set(response.headers["allow"].split(", ")) == {"GET", "HEAD"}


@pytest.mark.parametrize("character", ["a", "😀"])
@pytest.mark.parametrize("length", [20_000, 20_001, 1_000_000])
def test_the_longest_query_works_and_a_longer_one_is_told_the_limit(served, character, length):
    connection = http.client.HTTPConnection(served.http)  # httpx2 refuses such a URL.
    query = urlencode({"query": "refund ".ljust(length, character)})
    connection.request("GET", f"{SHOP}?{query}", headers=bearer("agent"))
    response = connection.getresponse()
    body = response.read().decode()
    connection.close()

    if length == 20_000:
        assert (response.status, REFUND in body, SHIP in body) == (200, True, False)
    else:
        assert (response.status, "at most 20,000 characters" in json.loads(body)["error"]) == (400, True)


def test_a_url_that_is_not_encoded_is_told_so(served):
    host, port = served.http.split(":")
    with socket.create_connection((host, int(port))) as connection:
        connection.sendall(f"GET {SHOP}?query=a € HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
        (response := http.client.HTTPResponse(connection)).begin()

        assert (response.status, "percent-encoded" in json.load(response)["error"]) == (400, True)


@pytest.mark.parametrize(
    "authorization",
    [None, b"Bearer", b"Bearer wrong", b"Basic agent-token", b"Bearer \xe9", b"Bearer " + b"a" * 30_000],
    ids=["none", "empty", "wrong", "basic", "not ascii", "long"],
)
@pytest.mark.parametrize("url", [SHOP, "/v1/playbooks", "/v1/playbooks/missing"])
def test_a_bad_token_is_refused(client, authorization, url):
    del client.headers["authorization"]
    response = client.get(url, headers={"Authorization": authorization} if authorization else {})

    assert "token is missing or wrong" in cause(response, 401)
    assert response.headers["www-authenticate"].startswith("Bearer")


def test_callers_at_the_same_time_keep_their_own_tokens_and_are_counted(served, client):
    def counts():
        labels = {"method": "PlaybookService/GetPlaybook"}
        return [served.metric("all", "preping_rpcs_total", code=code, **labels) for code in ("OK", "UNAUTHENTICATED")]

    roles, before = ["agent", "wrong", "feedback", "operator", "service"] * 20, counts()
    with ThreadPoolExecutor(10) as pool:
        statuses = list(pool.map(lambda role: client.get(SHOP, headers=bearer(role)).status_code, roles))

    assert statuses == [401 if role == "wrong" else 200 for role in roles]
    assert counts() == [before[0] + 80, before[1] + 20]


async def test_a_call_for_someone_else_never_has_the_channels_own_token(served):
    async with connect(Address(served.env["PREPING_SERVER"], "service-token"), patience=0) as channel:
        store, request = Store(channel), v1.ListRunsRequest()
        for token in ("", "é"):
            with pytest.raises(AuthenticationError):
                await store.as_caller(token).runs.ListRuns(request)
            with pytest.raises(AuthenticationError):
                await store.as_caller(token).ended("shop")
        with pytest.raises(AccessError):
            await store.as_caller("operator-token").as_caller("agent-token").runs.ListRuns(request)
        await store.as_caller("operator-token").runs.ListRuns(request)
        await store.runs.ListRuns(request)


async def test_a_role_that_the_store_refuses_is_forbidden_and_a_crash_is_not_shown(served, monkeypatch):
    """Every role may read playbooks, so this takes routes of its own."""

    async def runs(request):
        await api.store_for(request).runs.ListRuns(v1.ListRunsRequest())

    async def crash(request):
        raise ValueError("a detail")

    monkeypatch.setattr(api, "ROUTES", [api.Route("/runs", runs), api.Route("/crash", crash)])
    async with connect(Address(served.env["PREPING_SERVER"]), patience=0) as channel:
        transport = httpx2.ASGITransport(create_app(channel, local_only=True), raise_app_exceptions=False)
        async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as client:
            assert "'agent token' may not see runs" in cause(await client.get("/runs", headers=bearer("agent")), 403)
            assert "a detail" not in cause(await client.get("/crash"), 500)


def test_the_document_describes_the_routes_and_their_answers(client):
    del client.headers["authorization"]
    document = client.get("/openapi.json").json()
    paths = OpenAPI.model_validate(document).paths

    assert set(paths) == {route.path for route in api.ROUTES}
    in_url = {each.name for each in paths["/v1/playbooks/{name}"].get.parameters if each.param_in != "header"}
    assert in_url == {field.name for field in v1.GetPlaybookRequest.DESCRIPTOR.fields} - {"known_version", "view"}
    assert set(re.findall('"#/components/schemas/(.*?)"', json.dumps(document))) == set(
        document["components"]["schemas"]
    )
    for schema in document["components"]["schemas"].values():
        jsonschema.Draft202012Validator.check_schema(schema)
        schema["additionalProperties"] = False  # So that a field that the document lacks is found.
    for path, item in document["paths"].items():
        for name, role in (("shop", "agent"), ("missing", "agent"), ("shop?version=x", "agent"), ("shop", "wrong")):
            response = client.get(path.format(name=name), headers=AS_JSON | bearer(role))
            described = item["get"]["responses"][str(response.status_code)]
            schema = described["content"]["application/json"]["schema"]
            jsonschema.validate(response.json(), schema | {"components": document["components"]})
            assert all(header in response.headers for header in described.get("headers", ()))
        assert (client.get(path.format(name="shop")).status_code == 200) == (item["get"].get("security") == [])


def test_the_examples_in_the_docs_run(served, tmp_path):
    page = (ROOT / "docs/http.md").read_text().replace("127.0.0.1:8080", served.http)
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    (script := tmp_path / "agent.mjs").write_text(next(code for language, code in blocks if language == "js"))
    options = {"env": served.client_env | {"PREPING_TOKEN": "agent-token"}, "encoding": "utf-8"}
    program("curl")

    text, selection = (
        subprocess.check_output(code, shell=True, **options) for _, code in blocks if code.startswith("curl")
    )
    prompts = subprocess.check_output([program("node"), script], **options)

    assert SHIP in text
    assert [bullet["content"] for bullet in json.loads(selection)["bullets"]] == [REFUND]
    assert prompts.count(text) == 2


def test_with_tokens_any_host_is_served(client):
    assert client.get(SHOP, headers={"Host": "preping.example.com"}).status_code == 200


def test_with_no_tokens_only_loopback_names_are_served_and_it_stops_cleanly(project):
    with project.start("serve", "memory-store", "--listen", "127.0.0.1:0", *ANY_PORT, "--json") as server:
        try:
            address = json.loads(server.stdout.readline())["http"]
            with httpx2.Client(base_url=f"http://{address}", trust_env=False) as client:
                for host in (address, "localhost", "LocalHost:80", "[::1]", "[::1]:80"):
                    assert client.get("/v1/playbooks", headers={"Host": host}).json() == {"playbooks": []}
                for host in ("example.com", "localhost.example.com:80", "127.0.0.1.example.com", ""):
                    assert "Host" in cause(client.get("/v1/playbooks", headers={"Host": host}), 403)
                server.terminate()
                assert server.wait(20) == 0
        finally:
            server.kill()


def test_https_and_a_store_that_is_away(deployment, project, certificates):
    ca, cert, key = map(str, certificates)
    redis = deployment.enter_context(daemons.redis(project.folder))
    deployment.env |= TOKENS | {"PREPING_TLS_CERT": cert, "PREPING_TLS_KEY": key, "PREPING_REDIS": redis.address}
    address = address_of(deployment.start("memory-store", flags=ANY_PORT))
    options = {"verify": ssl.create_default_context(cafile=ca), "trust_env": False, "timeout": 30}

    with httpx2.Client(base_url=f"https://{address}", headers=bearer("agent"), **options) as client:
        assert client.get("/healthz").json() == {"status": "ok"}
        with pytest.raises(httpx2.TransportError):
            client.get(f"http://{address}/healthz")
        redis.kill()
        assert "Redis" in cause(client.get(SHOP), 503)
        redis.start()
        assert client.get("/v1/playbooks").status_code == 200


@pytest.mark.parametrize(
    ("service", "address", "expected"),
    [
        ("solver", "127.0.0.1:0", "--http is for `serve all` and `serve memory-store`"),
        ("all", "0.0.0.0:0", "--insecure"),
        ("all", "8080", "--http takes HOST:PORT"),
    ],
)
def test_a_wrong_flag_is_one_line(project, service, address, expected):
    assert expected in project.error("serve", service, "--listen", "127.0.0.1:0", "--http", address)


def test_a_port_in_use_is_one_line(project, served):
    assert "(--http)" in project.error("serve", "all", "--listen", "127.0.0.1:0", "--http", served.http)


def test_the_command_loads_no_web_server_until_it_is_asked_to():
    code = "import sys, preping_cli.commands.serve; print(*sys.modules)"

    assert not {"starlette", "uvicorn"} & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
