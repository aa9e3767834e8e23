"""Who may do what: every RPC and route, with every role, inside and outside its environments."""

import hashlib
import json
import pkgutil
import re
import time
from html import unescape
from importlib import import_module
from itertools import product

import grpc
import pytest
from google.protobuf import message_factory
from starlette.routing import Mount

from preping import keys, v1
from preping_cli.web import api
from preping_cli.web.console_app import create_console
from preping_cli.web.site import Site
from tests.support.deployment import Deployment
from tests.support.people import TOKENS, Visitor, http_addresses
from tests.support.processes import eventually
from tests.support.project import Project
from tests.support.scripted_model import ScriptedModel, topic

# Written from docs/access.md, and not from the code.
ADMINS = {"admin", "service"}
OPERATORS = ADMINS | {"operator"}
REVIEWERS = OPERATORS | {"reviewer"}
VIEWERS = REVIEWERS | {"viewer"}
EVERYONE = VIEWERS | {"agent", "feedback"}
RPCS = {
    method: roles
    for roles, methods in (
        (EVERYONE, "GetPlaybook WatchPlaybook ListPlaybooks Identify EndSession"),
        (OPERATORS | {"feedback"}, "SubmitEpisode GetUsePolicy ReportUse"),
        (VIEWERS, "ListEnvironments GetRun WatchRun ListRuns ListLeads ListVersions GetVersion"),
        (VIEWERS, "ListEvents StartSession"),
        (REVIEWERS, "Promote Rollback Edit GetReview Review"),
        # The run that the requests name has made a held version.
        (REVIEWERS, "GetRecord"),
        (OPERATORS, "StartRun CancelRun ResumeRun Propose WriteExam Validate Audit Curate"),
        (OPERATORS, "ListTools Solve Replay Verify Rehearse"),
        (ADMINS, "CreateToken ListTokens RevokeToken"),
        ({"service"}, "Claim Renew Release PutRecord Reserve Charge ListDue GetDraft CommitBatch EndRun"),
        ({"service"}, "Announce GetRegistration TakeAnnounced ReportTools Repair GetPosition SetPosition"),
    )
    for method in methods.split()
}
ABOUT_NO_ENVIRONMENT = {"ListPlaybooks", "Identify", "StartSession", "EndSession"}
# By the first pattern that matches the method and the path. So a new page is for viewers, and a new form for reviewers.
PAGES = (
    (r"\w+ /tokens.*", ADMINS),
    (r"GET .*/review.*", REVIEWERS),
    # They show the records of a run whose version is held.
    (r"GET /runs/.*/(tasks|experiments)/.*", REVIEWERS),
    (r"GET .*", VIEWERS),
    (r"POST .*/runs.*", OPERATORS),
    (r"POST .*", REVIEWERS),
)
PUBLIC = {"/sign-in", "/sign-in/oidc", "/sign-in/oidc/callback", "/static", "/openapi.json", "/healthz"}

SCOPED = ("agent", "feedback", "viewer", "reviewer", "operator")
RELEASED = {"agent-token": "agent", "feedback-token": "feedback", "operator-token": "admin", "service-token": "service"}
OURS, THEIRS, LIVE, HELD = "our-shop", "their-shop", 1, 2
HELD_RULE = f"Spell {topic(0)} in lower case."
DENIED = "PERMISSION_DENIED"

_FILES = (import_module(f"preping.v1.{each.name}") for each in pkgutil.iter_modules(v1.__path__))
METHODS = {
    method.name: method
    for module in _FILES
    if module.__name__.endswith("_pb2")
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}


def stream(channel, token, method, timeout=30, **fields):
    described = METHODS[method]
    request, response = map(message_factory.GetMessageClass, (described.input_type, described.output_type))
    path = f"/{described.containing_service.full_name}/{method}"
    rpc = channel.unary_stream(path, request.SerializeToString, response.FromString)
    return rpc(request(**fields), metadata=[("authorization", f"Bearer {token}")], timeout=timeout)


class Server:
    def __init__(self, deployment):
        self.deployment, (self.http,) = deployment, http_addresses(deployment, "all")
        self.runs, self.rules, self.tokens = {}, {}, {}

    def call(self, token, method, **fields):
        responses = stream(self.deployment.channel, token, method, **fields)
        first = next(responses)
        responses.cancel()
        return first

    def answer(self, token, method, **fields):
        """The status, and all that was said."""
        try:
            return "OK", str(self.call(token, method, **fields))
        except grpc.RpcError as error:
            return error.code().name, error.details()

    def status(self, token, method, **fields):
        return self.answer(token, method, **fields)[0]

    def token(self, name, role, *environments, **fields):
        grant = v1.Grant(role=f"ROLE_{role.upper()}", environments=environments)
        return self.call("operator-token", "CreateToken", token_name=name, grant=grant, **fields).secret

    def hold_a_version(self, name):
        rule = v1.Bullet(section="SECTION_PITFALLS", content=f"Refunds at {name} are in cents.")
        edited = self.call("operator-token", "Edit", name=name, changes=[v1.Change(kind="EDIT_KIND_ADD", bullet=rule)])
        self.rules[name] = edited.playbook.bullets[0].id
        self.runs[name] = self.run(name)

    def run(self, name, **fields):
        run = self.call("operator-token", "StartRun", name=name, **fields).run
        *_, last = stream(self.deployment.channel, "operator-token", "WatchRun", 150, run=run.id)
        assert last.progress.run.state == v1.RUN_STATE_COMPLETED, last.progress.run.reason
        return run.id

    def cli(self, *arguments):
        env = self.deployment.client_env | {"PREPING_TOKEN": "operator-token"}
        return self.deployment.project.json(*arguments, env=env)

    def callers(self):
        """Each token with its role, and the environments that it covers."""
        for role, token in self.tokens.items():
            yield token, role, {OURS} if role in SCOPED else {OURS, THEIRS}
        for token, role in RELEASED.items():
            yield token, role, {OURS, THEIRS}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Each environment has a live version and a held one. The named tokens, but for the admin's, cover only ours."""
    with ScriptedModel() as model:
        project = Project(tmp_path_factory.mktemp("access"), model).size(1, 1).set(review="always")
        files = [project.folder / f"{name}.yaml" for name in (OURS, THEIRS, "our-spare")]
        for file in files:
            file.write_text(json.dumps(project.values | {"name": file.stem}))
        unset = dict.fromkeys(("PREPING_REDIS", "PREPING_KAFKA", "PREPING_TLS_CERT", "PREPING_TLS_KEY"), "")
        with Deployment(project, *files, PREPING_HOME=str(project.home), **TOKENS | unset) as deployment:
            server = Server(deployment.start("all", flags=("--http", "127.0.0.1:0")))
            for name in (OURS, THEIRS):
                server.hold_a_version(name)
            server.tokens = {role: server.token(f"{role}-1", role, "our-*") for role in SCOPED}
            server.tokens["admin"] = server.token("admin-1", "admin")
            yield server


def harmless(server, method, name):
    """Fields that name the environment in each way that the request can, with others that keep it from working."""
    run, has = server.runs[name], METHODS[method].input_type.fields_by_name
    naming = [{"name": name}, {"run": run}, {"run": name}, {"run_id": run}, {"key": keys.survey(run)}]
    spoiling = {"expected_live": 99, "settings": {"no_such_key": 1}}
    spoiled = {field: value for field, value in spoiling.items() if field in has}
    return [each | spoiled for each in naming if each.keys() <= set(has)] or [{}]


def test_the_table_has_every_rpc():
    assert RPCS.keys() == METHODS.keys()


@pytest.mark.parametrize("method", METHODS)
def test_an_rpc_admits_only_its_roles_and_only_in_their_environments(server, method):
    for token, role, covered in server.callers():
        for name in (OURS, THEIRS):
            allowed = role in RPCS[method] and (name in covered or method in ABOUT_NO_ENVIRONMENT)
            # Nothing would stop a service's own call from changing the fixture.
            for fields in [{}] if allowed and RPCS[method] == {"service"} else harmless(server, method, name):
                status, said = server.answer(token, method, **fields)

                assert (status != DENIED) == allowed, (role, fields, said)
                assert status not in ("UNAUTHENTICATED", "INTERNAL", "UNKNOWN", "UNIMPLEMENTED"), (role, fields, said)
                assert THEIRS in {*covered, *map(str, fields.values())} or THEIRS not in said, (role, fields)
    for token in ("", "wrong", "prp_wrong"):
        assert server.status(token, method) == "UNAUTHENTICATED"


@pytest.mark.parametrize("method", ["ListPlaybooks", "ListEnvironments", "ListRuns"])
def test_a_list_has_only_the_callers_environments(server, method):
    for token, role, covered in server.callers():
        if role in RPCS[method]:
            assert set(re.findall(r"\w+-shop", server.answer(token, method)[1])) == covered


def test_our_name_does_not_open_their_run(server):
    for method in ("Replay", "Rehearse"):
        assert server.status(server.tokens["operator"], method, name=OURS, run_id=server.runs[THEIRS]) == DENIED


def test_only_an_admin_reads_the_log_of_tokens_and_only_a_service_vouches_for_a_person(server):
    person = v1.Identity(name="someone", grants=[v1.Grant(role=v1.ROLE_ADMIN)])
    for token, role, _ in server.callers():
        assert server.status(token, "ListEvents") == ("OK" if role in ADMINS else DENIED)
        assert server.status(token, "StartSession", identity=person) == ("OK" if role == "service" else DENIED)


def test_a_service_that_runs_apart_asks_the_store_about_a_token(server):
    server.deployment.start("solver")
    with grpc.insecure_channel(server.deployment["solver"].address) as channel:
        assert next(stream(channel, server.tokens["operator"], "ListTools", name=OURS)).toolset.tools
        for token, name, status in (
            (server.tokens["operator"], THEIRS, DENIED),
            (server.tokens["reviewer"], OURS, DENIED),
            ("prp_wrong", OURS, "UNAUTHENTICATED"),
        ):
            with pytest.raises(grpc.RpcError, match=status):
                next(stream(channel, token, "ListTools", name=name))


def routes():
    for route in (*api.ROUTES, *create_console(None, Site()).routes):
        for method in ["GET"] if isinstance(route, Mount) else sorted(route.methods - {"HEAD"}):
            if route.path not in PUBLIC:
                yield method, route.path


def filled(server, path, name):
    """A parameter stands for what the part of the path before it lists."""
    values = {"playbooks": name, "runs": server.runs[name], "rules": server.rules[name], "tokens": "no-such-token"}
    values["tasks"] = server.call("operator-token", "GetRun", run=server.runs[name]).progress.iterations[0]
    values["tasks"] = values["tasks"].outcomes[0].task.id
    values["experiments"] = f"{server.runs[name]}-s1-1"
    return re.sub(r"([\w-]*)/\{[^}]+\}", lambda found: f"{found[1]}/{values.get(found[1], 1)}", path)


@pytest.fixture(scope="module")
def people(server):
    signed_in = []
    for token, role, covered in server.callers():
        (visitor := Visitor(server.http)).sign_in(token)
        assert bool(visitor.session) == (role in VIEWERS)
        if visitor.session:
            signed_in.append((visitor, visitor.csrf(), role, covered))
    yield signed_in
    for visitor, *_ in signed_in:
        visitor.close()


@pytest.mark.parametrize("path", [path for _, path in routes() if path.startswith("/v1/")])
def test_a_route_of_the_api_takes_any_token_in_its_environments_and_no_cookie(server, people, path):
    with Visitor(server.http) as client:
        for token, _, covered in server.callers():
            for name in (OURS, THEIRS):
                response = client.get(filled(server, path, name), headers={"Authorization": f"Bearer {token}"})

                assert response.status_code == (200 if name in covered or "{" not in path else 403)
                assert response.status_code == 403 or THEIRS in covered or THEIRS not in response.text
    assert people[0][0].get(filled(server, path, OURS)).status_code == 401


CONSOLE = [(method, path) for method, path in routes() if not path.startswith("/v1/")]


@pytest.mark.parametrize(("method", "path"), CONSOLE)
def test_a_route_of_the_console_needs_a_session_and_a_form_needs_its_token(server, people, method, path):
    url, (admin, csrf, *_) = filled(server, path, OURS), people[-1]
    with Visitor(server.http, headers={"Authorization": "Bearer operator-token"}) as stranger:
        assert stranger.request(method, url).headers["location"].startswith("/sign-in")
    assert admin.request(method, url, headers={"Host": "other.example"}).status_code == 403
    if method == "POST":
        assert "out of date" in admin.post(url).text
        assert "out of date" in admin.post(url, data={"csrf": people[0][1]}).text
        assert "another site" in admin.post(url, data={"csrf": csrf}, headers={"Origin": "http://other.example"}).text


@pytest.mark.parametrize(("method", "path"), [each for each in CONSOLE if each[1] != "/sign-out"])
def test_a_route_of_the_console_admits_only_its_roles_and_only_in_their_environments(server, people, method, path):
    roles = next(roles for pattern, roles in PAGES if re.fullmatch(pattern, f"{method} {path}"))
    actions = actions_of(filled(server, path, OURS), *people[-1][:2]) if method == "POST" else [""]
    for visitor, csrf, role, covered in people:
        for name, action in product((OURS, THEIRS), actions):
            form = {"csrf": csrf, "action": action} | FORM if method == "POST" else None
            response = visitor.request(method, url := filled(server, path, name), data=form)
            is_ours = name in covered or url == filled(server, path, OURS)

            assert (response.status_code != 403) == (role in roles and is_ours), (role, url, response.text[-900:])
            assert response.status_code < 500, (role, url)
            assert THEIRS in covered or THEIRS in url or THEIRS not in response.text, (role, url)
            assert role in REVIEWERS or HELD_RULE not in response.text, (role, url)


# Enough for a form to reach the store, which then refuses it.
FORM = {"expected_live": 99, "version": HELD, "max_cost": -1, "section": "pitfalls", "role": "viewer"}


def actions_of(url, visitor, csrf):
    """A form that is sent without its action lists those that it has."""
    listed = re.search("'action' is one of (.*), and not", unescape(visitor.post(url, data=FORM | {"csrf": csrf}).text))
    return listed[1].split(", ") if listed else [""]


def test_only_those_who_may_review_read_a_held_version(server):
    run = server.runs[OURS]
    task = server.call("operator-token", "GetRun", run=run).progress.iterations[0].outcomes[0].task.id
    verification = server.run(OURS, verify=True, base_version=HELD)
    holding = [
        ("GetPlaybook", {"name": OURS, "version": HELD}),
        ("GetPlaybook", {"name": OURS, "version": HELD, "query": f"Spell {topic(0)}"}),
        ("GetVersion", {"name": OURS, "version": HELD}),
        ("GetReview", {"name": OURS}),
        ("GetRecord", {"key": keys.for_task(task, v1.STAGE_REFLECT)}),
    ]
    others = [(method, {"name": OURS}) for method in ("GetPlaybook", "GetVersion", "ListVersions", "ListEvents")]
    others += [("WatchPlaybook", {"name": OURS, "known_version": HELD}), ("ListEnvironments", {"name": OURS})]
    others += [(method, {"run": each}) for method in ("GetRun", "WatchRun") for each in (run, verification)]
    others += [("GetRecord", {"key": v1.Key(run_id=verification, stage=stage)}) for stage in v1.Stage.values()]

    for token, role, _ in server.callers():
        for method, fields in holding:
            status, said = server.answer(token, method, **fields)
            assert (status, HELD_RULE in said) == (("OK", True) if role in REVIEWERS else (DENIED, False)), method
        for method, fields in () if role in REVIEWERS else others:
            assert HELD_RULE not in server.answer(token, method, **fields)[1], (role, method)
        with Visitor(server.http, headers={"Authorization": f"Bearer {token}"}) as client:
            assert (HELD_RULE in client.get(f"/v1/playbooks/{OURS}?version={HELD}").text) == (role in REVIEWERS)


def test_no_page_or_command_shows_a_viewer_a_held_version(server, people):
    viewer = next(visitor for visitor, _, role, _ in people if role == "viewer")
    numbers = dict.fromkeys(("version", "to", "new", "b"), HELD) | dict.fromkeys(("from", "old", "a"), LIVE)
    for path in (path for method, path in CONSOLE if method == "GET"):
        assert HELD_RULE not in viewer.get(filled(server, path, OURS), params=numbers).text, path
    env = server.deployment.client_env | {"PREPING_TOKEN": server.tokens["viewer"]}
    assert "only a reviewer" in server.deployment.project.error("diff", OURS, env=env)


def test_a_rejected_rule_stays_out_of_a_viewers_sight(server):
    server.hold_a_version(name := "our-spare")
    viewer, reviewer = server.tokens["viewer"], server.tokens["reviewer"]
    (change,) = server.call(reviewer, "GetReview", name=name).changes
    decision = v1.ChangeDecision(bullet_id=change.bullet_id, reject=True, reason="Wrong.")
    server.call(reviewer, "Review", name=name, version=HELD, expected_live=LIVE, decisions=[decision])

    assert change.after.content in server.answer(reviewer, "ListEvents", name=name)[1]
    assert server.call(viewer, "ListEvents", name=name).events[0].actor == "reviewer-1"
    for method, fields in (("ListEvents", {}), ("GetVersion", {}), ("GetPlaybook", {"version": HELD})):
        assert change.after.content not in server.answer(viewer, method, name=name, **fields)[1]


def test_a_token_is_made_listed_and_revoked_with_its_sessions_and_watches(server):
    secret = server.cli("token", "create", "brief", "--role", "viewer", "--environment", "our-*")["secret"]
    session = server.call(secret, "StartSession").secret
    next(watch := stream(server.deployment.channel, secret, "WatchPlaybook", name=OURS))
    listing = json.dumps(server.cli("token", "list"))
    stored = b"".join(file.read_bytes() for file in server.deployment.project.home.rglob("*") if file.is_file())

    assert "brief" in listing
    assert hashlib.sha256(secret.encode()).hexdigest().encode() in stored
    for each in (secret, session):
        assert each not in listing + server.deployment["all"].log.read_text()
        assert each.encode() not in stored

    server.cli("token", "revoke", "brief")

    assert {server.status(each, "ListPlaybooks") for each in (secret, session)} == {"UNAUTHENTICATED"}
    with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
        next(watch)
    assert [(each["action"], each["actor"]) for each in server.cli("log", "--limit", 3)["events"]] == [
        ("revoke_token", "operator token"),
        ("sign_in", "brief"),
        ("create_token", "operator token"),
    ]


def test_a_token_expires_with_its_sessions_and_watches(server):
    secret = server.token("expiring", "viewer", expire_time={"seconds": int(time.time()) + 4})
    session = server.call(secret, "StartSession").secret
    next(watch := stream(server.deployment.channel, secret, "WatchPlaybook", name=OURS))

    with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
        next(watch)
    eventually(lambda: server.status(session, "ListPlaybooks") == "UNAUTHENTICATED", 10)


@pytest.mark.parametrize(
    ("name", "role", "environments", "cause"),
    [
        ("viewer-1", "viewer", [], "already"),
        ("preping", "viewer", [], "cannot be"),
        ("new", "service", [], "A role is one of"),
        ("new", "admin", ["our-*"], "cannot be held"),
        ("new", "viewer", ["[a-z]"], "stands for anything"),
    ],
)
def test_a_bad_token_is_refused_with_the_cause(server, name, role, environments, cause):
    with pytest.raises(grpc.RpcError, match=cause):
        server.token(name, role, *environments)
