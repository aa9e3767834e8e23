"""One server and one browser. Each test has environments of its own."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.console import served
from tests.support.programs import program
from tests.support.project import Project
from tests.support.scripted_model import DEFAULTS, ScriptedModel
from tests.support.studied import CONTACTS

PLAIN = ("started", "cancelled", "failing", "unbuilt")
HELD = ("reviewed", "contested", "discarded", "long", "scoped-held")
MARKUP = "\"'></pre></textarea></title><img src=x onerror=alert(1)><script>alert(2)</script>"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def shared_model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def model(shared_model):
    shared_model.script, shared_model.before = dict(DEFAULTS), lambda request: None
    return shared_model


@pytest.fixture(scope="module")
def projects(tmp_path_factory, shared_model):
    own = {}
    for name in (*PLAIN, *HELD, "studied", "hostile", "tried"):
        own[name] = Project(tmp_path_factory.mktemp(name), shared_model).size(1, 3)
        own[name].set(name=name, model={"price": {"input": 10, "output": 10}})
    for name in (*HELD, "hostile"):
        own[name].set(review="always")
    own["studied"].serve_module(CONTACTS.format(mode=str(own["studied"].folder / "mode")))
    own["hostile"].add_tools([{"name": "odd", "description": MARKUP, "inputSchema": {"type": "object"}}])
    own["tried"].set(playbook={"trial": True})
    for name in ("studied", "hostile"):
        own[name].set(practice={"experiments": 2})
    return own


@pytest.fixture(scope="module")
def server(projects, tmp_path_factory):
    with served(tmp_path_factory.mktemp("home"), *(project.file for project in projects.values())) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser, server):
    """Signs a person in. Afterwards, no page may have logged an error, broken its policy or asked another host."""
    contexts, faults = [], []

    def note(message):
        # The browser also logs a page that is itself a refusal, which tests look at.
        is_refusal = "status of 4" in message.text and "/static/" not in message.location["url"]
        if message.type == "error" and not is_refusal:
            faults.append(message.text)

    def open_page(path, secret=server.admin, **options):
        contexts.append(context := browser.new_context(base_url=server.url, **options))
        page = context.new_page()
        page.on("console", note)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
        page.goto(path)
        page.get_by_label("Token").fill(secret)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
