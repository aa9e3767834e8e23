"""Each job of the console, in Chromium. They are in one module so that they share a server."""

import html
import json
import os
import re
import subprocess
import threading

from playwright.sync_api import expect

from preping import v1
from tests.console.conftest import MARKUP
from tests.support import scripted_model as scripted
from tests.support.programs import program
from tests.support.scripted_model import Http, add, call, calls, topic
from tests.support.studied import IGNORED, REPLACES, first_round, is_wording, script_study, set_mode

PHONE = {"width": 375, "height": 700}
LESSONS = [f"Spell {topic(number)} in lower case." for number in range(3)]


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def follow(scope, name):
    scope.get_by_role("link", name=name, exact=True).click()


def unfold(scope, summary):
    scope.locator("summary", has_text=summary).click()


def change(page, words):
    return page.locator(".change", has_text=words)


def reject(page, words, reason):
    change(page, words).get_by_label("Reject").check()
    change(page, words).get_by_label("Reason").fill(reason)


def test_the_fleet_is_searched_sorted_and_paged_by_keyboard_and_by_link(server, visit):
    for number in range(52):
        server.add(f"many-{number:02}", *(f"Rule {each}." for each in range(1 + 2 * (number == 30))))
    page = visit("/")
    names = page.locator("#fleet tbody th a")

    page.keyboard.press("/")
    page.keyboard.type("MANY-")
    page.keyboard.press("Enter")
    expect(names).to_have_text([f"many-{number:02}" for number in range(50)])
    follow(page, "Next")
    expect(names).to_have_text(["many-50", "many-51"])
    follow(page, "Live")
    expect(page.locator("#fleet tbody tr").first).to_contain_text(re.compile(r"many-30.*v1.*3 rules", re.DOTALL))

    shared = visit(page.url.removeprefix(server.url))
    expect(shared.locator("#fleet tbody th a").first).to_have_text("many-30")
    shared.get_by_role("link", name="Await review").click()
    expect(shared.get_by_role("heading", name="No environment matches")).to_be_visible()


def test_a_build_is_started_from_the_fleet_and_followed_live(server, visit, model):
    go_on = threading.Event()
    model.before = lambda request: request.role == "validator" and go_on.wait(120) and None
    page = visit("/?q=started")
    follow(page, "Build started")
    page.get_by_label("Tasks in each").fill("500")
    press(page, "Start a build")
    expect(page.get_by_role("alert")).to_contain_text("practice.tasks")
    page.get_by_label("Tasks in each").fill("2")
    press(page, "Start a build")

    expect(page.locator("#tasks .badge")).to_have_text(["running"] * 2)
    cost = page.locator("#cost dd").inner_text()
    page.evaluate("window.unreloaded = true")
    page.get_by_role("link", name=topic(1)).focus()
    go_on.set()
    expect(page.locator("#state")).to_have_text("completed")
    expect(page.locator("#admitted dd")).to_have_text("2 of 2")
    expect(page.get_by_role("link", name=topic(1))).to_be_focused()
    assert page.evaluate("window.unreloaded")
    spent = page.locator("#cost dd").inner_text()
    assert spent != cost

    page.keyboard.press("Enter")
    expect(page.locator(".episode")).to_contain_text(re.compile(f"lookup.*{topic(1)}.*Feasibility 5", re.DOTALL))
    page.goto("/?q=started")
    expect(page.locator("#fleet tbody tr")).to_contain_text(
        re.compile(rf"v1.*2 rules.*completed.*33%.*{re.escape(spent)}", re.DOTALL)
    )


def test_a_run_is_cancelled_and_resumed_with_no_script(server, visit, model):
    go_on = threading.Event()
    model.before = lambda request: go_on.wait(120) and None
    page = visit("/playbooks/cancelled/runs", java_script_enabled=False)
    press(page, "Start a build")
    press(page, "Cancel the run")
    expect(page.locator("#state")).to_have_text("cancelled")

    go_on.set()
    press(page, "Resume")
    expect(page.locator("#state")).not_to_have_text("cancelled")
    expect(visit(page.url.removeprefix(server.url)).locator("#state")).to_have_text("completed")


def test_a_failed_run_says_why(server, visit, model):
    model.script["proposer"] = Http(401, f"The key has lapsed. {MARKUP}")
    server.build("failing")
    page = visit("/?show=failing&q=failing")
    follow(page, "failed")
    expect(page.locator("#reason")).to_contain_text(f"The key has lapsed. {MARKUP}")

    model.script["proposer"] = scripted.propose
    press(page, "Resume")
    expect(page.locator("#state")).to_have_text("completed")


def test_evidence_experiments_and_a_verify_that_fails(server, visit, model, projects):
    script_study(projects["studied"], model, REPLACES, IGNORED)
    run = server.build("studied")
    page = visit("/playbooks/studied")
    page.get_by_role("link", name="replaces the tags").click()
    expect(page.locator(".trap")).to_contain_text("update_contact")
    expect(page.locator(".fix")).to_contain_text('"keep": true')
    unfold(page, "Question 1?")
    expect(page.locator("details[open] .call").last).to_contain_text("get_contact")

    page.goto(f"/runs/{run.id}")
    page.locator("#study-1 summary").click()
    follow(page.locator("#study-1"), "Question 1?")
    expect(page.locator(".call").first).to_contain_text("create_contact")

    set_mode(projects["studied"], "merging")
    page.goto("/playbooks/studied/runs")
    press(page, "Verify v1")
    expect(page.locator("#results li", has_text="replaces")).to_contain_text("outdated")
    page.goto("/?show=failing&q=studied")
    expect(page.locator("#fleet")).to_contain_text("1 failing")
    follow(page, "studied")
    expect(page.locator("#failing")).to_contain_text("replaces the tags")


def test_rules_are_read_changed_compared_and_rolled_back_with_no_script(server, visit):
    server.add("edited", "Keys are in lower case.", "A miss is an error.", tools=["lookup"])
    server.add("edited", *(f"Rule {number}." for number in range(50)))
    name, secret = server.token("reviewer", "edited")
    page = visit("/playbooks/edited", secret, java_script_enabled=False)
    expect(page.locator(".groups h2")).to_have_text(["lookup", "General"])
    follow(page, "Next")
    expect(page.locator(".rules .words")).to_have_text(["Rule 48.", "Rule 49."])
    page.get_by_role("searchbox").fill("lookup keys")
    press(page, "Search")
    page.locator(".rules a").click()

    unfold(page, "Edit the wording")
    page.get_by_label("Wording").fill("Keys are in upper case.")
    press(page, "Save and serve")
    press(page, "Pin")
    expect(page.locator("#rule")).to_contain_text("pinned")
    follow(page, "Rules")
    page.get_by_role("link", name="A miss is an error.").click()
    unfold(page, "Retire")
    press(page, "Retire the rule")
    unfold(page, "Write a rule")
    page.get_by_label("Wording").fill("Ask twice.")
    press(page, "Add the rule")
    expect(page.get_by_role("status")).to_contain_text("added")
    assert [each for each in server.live("edited") if "Rule" not in each] == ["Keys are in upper case.", "Ask twice."]

    follow(page, "Versions")
    follow(page, "Changes in v6")
    page.get_by_label("From version").fill("2")
    press(page, "Compare")
    expect(page.locator(".added, del, ins, .removed")).to_have_text(
        ["Ask twice.", "lower", "upper", "A miss is an error."]
    )
    follow(page, "Versions")
    unfold(page, "Roll back")
    press(page, "Roll back to v5")
    expect(page.locator(".heading")).to_contain_text("v5 live")
    unfold(page.locator("#versions tbody tr").last, "Make live")
    press(page, "Make v1 live")
    follow(page, "Log")
    expect(page.locator("#events tr", has_text=name).locator(".badge")).to_have_text(
        ["promote", "rollback", *["edit"] * 4]
    )
    assert server.live("edited") == ["Keys are in lower case.", "A miss is an error."]


def test_the_later_of_two_editors_is_told_and_keeps_their_words(server, visit):
    bullet = server.add("raced", "The first wording.").bullets[0]
    name, secret = server.token("reviewer")
    first, later = visit(path := f"/playbooks/raced/rules/{bullet.id}", secret), visit(path)
    for page, words in ((first, "The second wording."), (later, "My own wording.")):
        unfold(page, "Edit the wording")
        page.get_by_label("Wording").fill(words)
        press(page, "Save and serve")
        expect(page.locator(".lead")).to_have_text("The second wording.")
    expect(later.get_by_role("alert")).to_contain_text(f"'edit' by {name}")
    expect(later.get_by_label("Wording")).to_have_value("My own wording.")

    unfold(first, "Retire")
    press(first, "Retire the rule")
    expect(first.get_by_role("status")).to_contain_text("retired")
    press(later, "Save and serve")
    expect(later.locator("#unsaved")).to_contain_text("My own wording.")
    assert server.live("raced") == []


def test_a_review_accepts_and_rejects_each_change(server, visit, model):
    server.build("reviewed")
    name, secret = server.token("reviewer", "review*")
    page = visit("/?show=review", secret)
    follow(page, "v1 awaits review")
    expect(page.locator(".added")).to_have_count(3)

    reject(page, topic(1), "")
    press(page, "Promote what is accepted")
    expect(page.get_by_role("alert")).to_contain_text("A rejection needs a reason")
    expect(change(page, topic(1)).get_by_label("Reject")).to_be_checked()
    change(page, topic(1)).get_by_label("Reason").fill("It is wrong.")
    page.keyboard.press("Enter")  # It must not send the form.
    change(page, topic(0)).get_by_label("Reason").fill("Seen in use.")
    press(page, "Promote what is accepted")

    expect(page.get_by_role("status")).to_contain_text("Promoted")
    assert sorted(server.live("reviewed")) == [LESSONS[0], LESSONS[2]]
    follow(page, "Log")
    expect(page.locator("#events tr", has_text=name)).to_contain_text(["Seen in use.", "Reason: It is wrong."])
    follow(page, "Review")
    expect(page.get_by_role("heading", name="Nothing awaits review")).to_be_visible()


def test_a_review_shows_the_trial_and_what_is_reworded_and_removed(server, visit, model):
    first = server.build("tried")
    kept, dropped, _ = server.call("Version", "GetVersion", name="tried").playbook.bullets
    model.script["curator"] = lambda request: {
        "operations": [
            add("Never look anything up.", request.tasks[0], op="update", id=kept.id),
            add("", request.tasks[0], op="retire", id=dropped.id),
        ]
    }
    model.script["solver"] = lambda request: "No." if "Never look" in request.text else scripted.solve(request)
    run = server.build("tried")
    page = visit("/playbooks/tried/review")

    expect(page.locator("#trial")).to_contain_text(f"passed 0, and version {first.version} passed 3")
    expect(page.locator(".change .badge")).to_have_text(["changed", "removed"])
    expect(page.locator(".removed")).to_have_text(dropped.content)
    follow(page, run.trial.broken[0])
    expect(page.get_by_text("No.", exact=True)).to_be_visible()


def test_the_later_of_two_reviewers_is_told_and_keeps_their_reasons(server, visit, model):
    server.add("contested", "By hand.")
    server.build("contested")
    name, secret = server.token("reviewer")
    first, later = visit("/playbooks/contested/review", secret), visit("/playbooks/contested/review")
    reject(later, topic(0), "It is too narrow.")

    server.add("contested", "Another, meanwhile.")
    press(first, "Promote what is accepted")
    expect(first.get_by_role("alert")).to_contain_text("Version 3 of contested is live now, and not 1")
    press(later, "Promote what is accepted")
    expect(change(later, topic(0)).get_by_label("Reason")).to_have_value("It is too narrow.")
    press(first, "Promote what is accepted")
    expect(first.get_by_role("status")).to_contain_text("Promoted")
    press(later, "Promote what is accepted")

    expect(later.get_by_role("alert")).to_contain_text(f"'promote' by {name}")
    expect(later.locator("#unsaved .words")).to_have_text([f"Reject: {LESSONS[0]}", "It is too narrow."])
    assert sorted(server.live("contested")) == ["Another, meanwhile.", "By hand.", *LESSONS]


def test_decisions_go_from_page_to_page_of_a_long_review(server, visit, model):
    server.add("long", *(rules := [f"Rule {number}." for number in range(52)]), kind=v1.EDIT_KIND_IMPORT)
    server.build("long", fresh=True, settings={"practice": {"tasks": 1}})
    page = visit("/playbooks/long/review", java_script_enabled=False)
    reject(page, rules[0], "Still needed.")
    press(page, "Next")
    reject(page, rules[51], "This too.")
    server.add("long", "Meanwhile.")
    press(page, "Previous")
    expect(change(page, rules[0]).get_by_label("Reason")).to_have_value("Still needed.")

    press(page, "Promote what is accepted")
    expect(page.get_by_role("alert")).to_contain_text("Version 3 of long is live now")
    press(page, "Promote what is accepted")
    expect(page.get_by_role("status")).to_contain_text("Promoted")
    assert sorted(server.live("long")) == ["Meanwhile.", rules[0], rules[51], LESSONS[0]]


def test_a_held_version_is_discarded_on_a_phone(server, visit, model):
    server.build("discarded")
    page = visit("/playbooks/discarded/review", viewport=PHONE)
    page.get_by_label("Note for the log").fill("The server was half set up.")
    unfold(page, "Discard")
    press(page, "Discard v1")
    expect(page.get_by_role("status")).to_contain_text("set aside")
    expect(page.locator("#versions .badge")).to_have_text("rejected")


def test_what_is_copied_connects_an_agent(server, visit, tmp_path):
    server.add("connected", "Knock first.")
    page = visit("/playbooks/connected/connect", permissions=["clipboard-read", "clipboard-write"])
    env = os.environ | {"PREPING_SERVER": server.address, "PREPING_TOKEN": server.token("agent")[1]}

    def copied(way):
        page.locator(f"#{way} button").first.click()
        expect(page.locator(f"#{way} button").first).to_have_text("Copied")
        return page.evaluate("navigator.clipboard.readText()")

    program("curl")
    for command in (
        copied("curl"),
        f"{copied('export')} && cat AGENTS.md",
        f"python -c '{copied('python')}; print(playbook)'",
    ):
        assert "Knock first." in subprocess.check_output(command, shell=True, env=env, cwd=tmp_path, text=True)
    assert json.loads(copied("proxy"))["mcpServers"]["connected"]["args"][:3] == ["proxy", "connected", "--"]


def test_an_admin_makes_and_revokes_a_token(server, visit):
    page = visit("/tokens")
    page.get_by_label("Name").fill("viewer 1")
    page.get_by_label("Role").select_option("viewer")
    page.get_by_label("Environments").fill("unbuilt, nothing-*")
    page.get_by_label("Days").fill("30")
    press(page, "Make the token")
    expect(page.get_by_role("alert")).to_contain_text("token's name")
    page.get_by_label("Name").fill("viewer-1")
    press(page, "Make the token")
    holder = visit("/", secret := page.locator("#secret pre").inner_text())
    expect(holder.locator("#fleet tbody th")).to_have_text(["unbuilt"])

    page.goto("/tokens")
    assert secret not in page.content()
    unfold(page.locator("#tokens tr", has_text="viewer-1"), "Revoke")
    press(page, "Revoke viewer-1")
    expect(page.locator("#events tr", has_text="viewer-1").locator(".badge")).to_have_text(
        ["revoke token", "sign in", "create token"]
    )
    holder.reload()
    expect(holder.get_by_role("heading", name="Sign in")).to_be_visible()


def crawl(page, *paths, within):
    """The markup of every page that links lead to, by path. A link that is shown has to work."""
    found, waiting = {}, set(paths)
    while waiting:
        response = page.request.get(path := waiting.pop())
        assert response.status == 200, path
        found[path] = response.text()
        links = map(html.unescape, re.findall(r'<a [^>]*href="([^"]*)"', found[path]))
        waiting |= {link for link in links if link.startswith(within)} - found.keys()
    return found


def test_each_role_is_offered_only_what_it_may_do(server, visit, model):
    server.add("scoped-held", "By hand.")
    server.add("scoped-held", "And another.")
    held, offered = server.build("scoped-held", settings={"practice": {"tasks": 1}}), {}
    for role in ("viewer", "reviewer", "operator"):
        page = visit("/", server.token(role, "scoped*")[1])
        markup = "".join(crawl(page, "/", within=("/playbooks", "/runs")).values())
        offered[role] = set(re.findall(r'name="action" value="(\w+)"', markup))
        assert (LESSONS[0] in markup) == (role != "viewer")
        expect(page.get_by_role("link", name="Tokens")).to_have_count(0)
        assert page.request.get("/playbooks/unbuilt").status == 403

    assert held.hold
    assert offered["viewer"] == set()
    assert offered["reviewer"] == {"reword", "pin", "retire", "rollback", "promote", "discard"}
    assert offered["operator"] == offered["reviewer"] | {"build", "verify"}


def test_hostile_text_stays_text_and_every_page_fits_a_phone(server, visit, model):
    long = "x" * 300
    echo = call("lookup", ("contains", MARKUP[3:]), key=MARKUP)
    check = {"trap": [echo], "fix": [call("lookup", ("contains", "other"), key="other")]}
    model.script |= {
        "proposer": {"tasks": [{"instruction": f"Look up {topic(0)}. {MARKUP}", "tools": ["odd"]}]},
        "solver": lambda request: MARKUP if request.results else calls(("odd", {"text": MARKUP + long})),
        "experimenter": lambda request: {
            "experiments": [each | {"question": MARKUP} for each in first_round([echo])(request)["experiments"]]
        },
        "curator": lambda request: {
            "operations": [add(f"`{MARKUP}` {long}", request.tasks[0], tools=["odd"], check=check)]
            * is_wording(request)
        },
    }
    server.add("hostile", f"{MARKUP} typed", tools=[MARKUP])
    server.add("hostile", f"Second {MARKUP}")
    note = v1.Change(
        kind=v1.EDIT_KIND_PIN, bullet=server.call("Version", "GetVersion", name="hostile").playbook.bullets[0]
    )
    server.call("Version", "Edit", name="hostile", changes=[note], note=f"\u202e{MARKUP}")
    run = server.build("hostile")
    page, shown = visit("/", viewport=PHONE, color_scheme="dark"), set()

    starts = ("/", "/tokens", f"/?q={MARKUP}", f"/playbooks/hostile?q={MARKUP}")
    pages = crawl(page, *starts, within=("/playbooks/hostile", f"/runs/{run.id}"))
    assert not [path for path, markup in pages.items() if "<img src=x" in markup or "\u202e" in markup]
    # Of each kind, the page that has most of it.
    fullest = sorted(pages, key=lambda path: pages[path].count("onerror"))
    for kind, path in {re.sub(r"\?.*|(?<=rules)/.*|/\w+-.*", "", path): path for path in fullest}.items():
        page.goto(path)
        page.locator(".fold").evaluate_all("all => all.forEach(each => each.open = true)")
        assert page.locator("main img, body script").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path
        if MARKUP in page.locator("main").text_content():
            shown.add(kind.rpartition("/")[2])

    assert shown == {"hostile", "rules", "versions", "compare", "review", "log", run.id, "tasks", "experiments"}


def test_empty_pages_and_bad_addresses_say_what_is_wrong(server, visit):
    server.add("small", "One rule.")
    page = visit("/")
    markup = "".join(crawl(page, "/playbooks/unbuilt", within="/playbooks").values())
    assert sorted(re.findall(r'empty"><h2>(.*?)<', markup)) == [
        "No runs yet",
        "No version is live",
        "No versions yet",
        "Nothing awaits review",
        "Nothing has been logged",
    ]
    for path, status, cause in (
        ("/playbooks/absent/log", 404, "no environment named 'absent'"),
        ("/playbooks/small/rules/absent", 404, "no rule 'absent'"),
        ("/playbooks/small?version=9", 404, "version 9"),
        ("/playbooks/small/review?version=1", 409, "does not await review"),
        ("/playbooks/small/compare?from=99999999999", 400, "'from' takes a whole number"),
        ("/runs/absent", 404, "absent"),
        ("/?page=-1", 400, "'page' takes a whole number"),
        ("/?sort=<b>", 400, "and not '<b>'"),
    ):
        assert page.goto(path).status == status, path
        expect(page.get_by_role("alert")).to_contain_text(cause)
