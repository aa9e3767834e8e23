"""What someone has switched off in their editor stays off."""

import json

import pytest

from preping.config.file import load
from preping.errors import ConfigError
from preping_solver.session import open_session
from tests.support.project import TOY


@pytest.fixture(autouse=True)
def _no_settings_of_the_developers(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))


def configure(project, entry, settings=(), others=(), **environment):
    server = {"command": TOY[0], "args": [*TOY[1:], "--log", str(project.log)]}
    servers = {"mail": server | entry} | {name: server | own for name, own in dict(others).items()}
    (project.folder / ".mcp.json").write_text(json.dumps({"mcpServers": servers, **dict(settings)}))
    return load(project.set(environment={"mcp": None, "mcp_servers": ".mcp.json", "allow": "*", **environment}).file)


async def toolset(config):
    async with open_session(config) as episode:
        return episode.toolset


DENYING = ["disabledTools", "disabled_tools", "excludeTools", "blockedTools", "disallowedTools"]
ALLOWING = ["includeTools", "enabled_tools", "allowedTools", "tools"]


@pytest.mark.parametrize(
    ("entry", "settings"),
    [
        *(({key: ["save"]}, {}) for key in DENYING),
        *(({key: ["lookup", "cont*"]}, {}) for key in ALLOWING),
        ({"includeTools": ["*"], "excludeTools": "save"}, {}),
        ({"tools": {"save": False, "lookup": {"approval_mode": "approve"}}}, {}),
        ({"tools": {"save": {"enabled": False}}}, {}),
        ({"tools": {"exclude": ["sa*"]}}, {}),
        ({}, {"excludeTools": ["mail__save", "run_shell_command(rm)"]}),
        ({}, {"tools": {"exclude": ["mcp_mail_save"]}}),
        ({}, {"tools": {"mail_save": False}}),
        ({}, {"permissions": {"deny": ["mcp__mail__save", "mcp__other", "Read(.env)"], "allow": ["Bash"]}}),
        ({}, {"permissions": {"deny": ["Mcp(mail:save)"]}}),
    ],
)
async def test_a_tool_that_is_off_is_withheld_even_from_a_sandbox(project, entry, settings):
    async with open_session(configure(project, entry, settings)) as episode:
        steps = [await episode.call("save", '{"name": "x"}'), await episode.call("contents", "{}")]

    (withheld,) = episode.toolset.withheld
    assert withheld.name == "save"
    assert any(key in withheld.reason for key in entry | settings)
    assert [step.refused for step in steps] == [True, False]
    assert [call["tool"] for call in project.calls] == ["contents"]


async def test_a_switch_concerns_its_own_server_and_an_empty_allow_list_allows_nothing(project):
    found = await toolset(configure(project, {"includeTools": []}, others={"notes": {"disabledTools": ["lookup"]}}))

    assert [tool.name for tool in found.tools] == ["notes.contents", "notes.save"]


@pytest.mark.parametrize(
    "settings",
    [
        {"mcp": {"excluded": ["mail"]}},
        {"mcp": {"allowed": ["notes"]}},
        {"disabledMcpjsonServers": ["mail"]},
        {"enabledMcpjsonServers": ["notes"]},
        {"deniedMcpServers": [{"serverName": "mail"}, {"serverUrl": "https://*.test/*"}]},
        {"allowedMcpServers": [{"serverName": "notes"}]},
    ],
)
async def test_a_server_that_is_off_is_never_started(project, settings):
    found = await toolset(configure(project, {"command": "no-such-program"}, settings, {"notes": {}}))

    assert len(found.tools) == 3


async def test_the_settings_beside_a_projects_file_count(project):
    (project.folder / ".claude").mkdir()
    (project.folder / ".claude/settings.local.json").write_text('{"permissions": {"deny": ["mcp__mail"]}}')

    assert not (await toolset(configure(project, {}))).tools


@pytest.mark.parametrize(
    ("entry", "settings", "named"),
    [
        ({"toolFilter": {"drop": ["save"]}}, {}, "toolFilter"),
        ({"readOnly": True}, {}, "readOnly"),
        ({"mutedTools": ["save"]}, {}, "mutedTools"),
        ({"options": {"blocklist": ["save"]}}, {}, "options.blocklist"),
        ({"disabledTools": {"save": True}}, {}, "disabledTools"),
        ({"tools": {"save": "never"}}, {}, "tools"),
        ({}, {"mcp": {"toolPolicy": "strict"}}, "mcp.toolPolicy"),
        ({}, {"blocklist": ["mail"]}, "blocklist"),
    ],
)
async def test_a_restriction_that_is_not_understood_is_named(project, entry, settings, named):
    with pytest.raises(ConfigError, match=f"`{named}`"):
        await toolset(configure(project, entry, settings))


async def test_approvals_other_settings_and_other_servers_stop_nothing(project):
    entry = {"alwaysAllow": [], "autoApprove": ["lookup"], "disabled": False, "env": {"DISABLE_TOOLS": "1"}}
    settings = {"files.exclude": {"x": True}, "tools": {"allowed": ["ls"], "core": []}, "enabledMcpjsonServers": []}

    found = await toolset(configure(project, entry, settings, {"odd": {"toolFilter": "x"}}, only="mail"))

    assert len(found.tools) == 3


async def test_a_build_never_calls_it_and_records_why(project):
    configure(project, {"disabledTools": ["contents"]})

    built = await project.size(1, 2).set(practice={"survey": True}).build()

    assert [tool.name for tool in built.run.withheld] == ["contents"]
    assert {call["tool"] for call in project.calls} == {"lookup"}


def rule(action, effect="deny", resource="*"):
    return {"action": action, "resource": resource, "effect": effect}


def for_agent(*rules, key="agents", name="build"):
    return {key: {name: {"permissions": list(rules)}}}


def opencode(project, settings, file="opencode.json"):
    servers = {"mcp": {"timeout": {"startup": 9000}, "servers": {"mail": {"type": "local", "command": TOY}}}}
    (project.folder / file).write_text(json.dumps(servers | settings))
    return load(project.set(environment={"mcp": None, "mcp_servers": file, "allow": "*"}).file)


@pytest.mark.parametrize(
    "settings",
    [
        {"permissions": [rule("mail_save"), rule("shell"), rule("lookup"), rule("mail_[l]ookup")]},
        {"permissions": [rule("*"), rule("mail_*", "ask"), rule("mail_sav?")]},
        {"permissions": [rule("mail_save", resource="drafts/*")]},
        {"permissions": [rule("mail_save"), rule("mail_save", "allow", "drafts/*")]},
        for_agent(rule("mail_save")),
        for_agent(rule("mail_save"), key="agent") | {"mcp": {"mail": {"type": "local", "command": TOY}}},
        for_agent(rule("mail_save"), name="careful") | {"default_agent": "careful"},
        for_agent(rule("mail_*", "allow"), rule("mail_save")) | {"permissions": [rule("*")]},
        for_agent(rule("*"), name="plan") | {"permissions": [rule("mail_save")]},
        for_agent(rule("*", "allow")) | {"permission": {"mail_save": "deny"}},
        for_agent(rule("mail_save")) | {"mcp": {"servers": {}, "mail": {"type": "local", "command": TOY}}},
    ],
)
async def test_the_permissions_of_opencode_2_are_obeyed(project, settings):
    async with open_session(opencode(project, settings)) as episode:
        step = await episode.call("save", '{"name": "x"}')

    assert [tool.name for tool in episode.toolset.withheld] == ["save"]
    assert step.refused


async def test_opencode_2_is_known_under_any_name_and_its_agents_file_counts(project):
    (project.folder / ".opencode/agents").mkdir(parents=True)
    (project.folder / ".opencode/agents/build.md").write_text(f"---\npermissions: [{rule('mail_save')}]\n---\n")

    (withheld,) = (await toolset(opencode(project, {}, "work.json"))).withheld

    assert withheld.name == "save"
    assert "`permissions` in ./.opencode/agents/build.md" in withheld.reason


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"permissions": {"mail_save": "deny"}}, "`permissions`"),
        (for_agent(rule("shell"), rule("mail_save", "never")), r"`permissions\[1]`"),
        (for_agent({"action": "mail_save", "effect": "deny"}), r"`permissions\[0]`"),
        (for_agent(rule("mail_save", "allow") | {"when": "weekdays"}), r"`permissions\[0]`"),
        ({"policies": [rule("tool.use", resource="mail_save:*")]}, "`policies`"),
        ({"experimental": {"policies": [rule("tool.use")]}}, "`experimental.policies`"),
    ],
)
async def test_a_rule_of_opencode_2_that_is_not_understood_is_named(project, settings, named):
    with pytest.raises(ConfigError, match=named):
        await toolset(opencode(project, settings))
