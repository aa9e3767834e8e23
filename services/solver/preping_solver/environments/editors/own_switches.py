"""The switches that only one editor has. `switches` reads those that many share."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from preping.text import leaves, mapping, sequence
from preping_solver.environments.editors.switches import Settings, Switch, not_understood, prefixes_of, spellings_of


def opencode(server: str, settings: Settings, file: str) -> Iterator[Switch]:
    """The default agent's rules come last, and so win. Either version may be in use, so each can withhold a tool."""
    policies = sequence(mapping(settings.get("experimental")).get("policies"))
    if any(mapping(policy).get("action") != "provider.use" for policy in policies):
        raise not_understood(f"`experimental.policies` in {file}")
    agent = settings.get("default_agent") or "build"
    scopes = [settings, *(mapping(mapping(settings.get(key)).get(agent)) for key in ("mode", "agent", "agents"))]
    prefixes = tuple(f"{each}_" for each in spellings_of(server))
    first = tuple(rule for scope in scopes for rule in _opencode_1(server, scope, file))
    yield Switch(f"`tools` or `permission` in {file}", first, prefixes)
    second = tuple(rule for scope in scopes for rule in _opencode_2(scope, file))
    yield Switch(f"`permissions` in {file}", second, prefixes)


def _opencode_1(server: str, scope: Settings, file: str) -> Iterator[tuple[str, bool]]:
    """opencode.ai/v1/docs/permissions."""
    for key in ("tools", "permission"):
        if not isinstance(table := scope.get(key), dict | str | None):
            raise not_understood(f"`{key}` in {file}")
        for pattern, action in ({"*": table} if isinstance(table, str) else table or {}).items():
            actions = {value for _, value in leaves(action)}
            if not actions <= {True, False, "allow", "ask", "deny"}:
                raise not_understood(f"`{key}.{pattern}` in {file}")
            yield "*" if pattern in spellings_of(server) else pattern, not actions & {False, "deny"}


def _opencode_2(scope: Settings, file: str) -> Iterator[tuple[str, bool]]:
    """opencode.ai/v2/docs/permissions. A rule for some resources can withhold a tool, but cannot give it back."""
    if not isinstance(rules := scope.get("permissions"), list | None):
        raise not_understood(f"`permissions` in {file}")
    for number, rule in enumerate(rules or ()):
        match rule:
            case {"action": str(action), "resource": str(resource), "effect": "allow" | "ask" | "deny", **rest} if (
                not rest
            ):
                if (denies := rule["effect"] == "deny") or set(resource) == {"*"}:
                    yield action.replace("[", "[[]"), not denies  # Its only wildcards are * and ?.
            case _:
                raise not_understood(f"`permissions[{number}]` in {file}")


def zed(server: str, settings: Settings, file: str) -> Iterator[Switch]:
    """zed.dev/docs/ai/agent-profiles and /docs/ai/tool-permissions. If no profile is the default, all count."""
    agent = mapping(settings.get("agent") or settings.get("assistant"))
    if settings.get("disable_ai") or agent.get("enabled") is False:
        yield Switch.denying(f"`disable_ai` or `agent.enabled` in {file}", ["*"])
    for name, profile in mapping(agent.get("profiles")).items():
        is_default = name == agent.get("default_profile", "write")
        if is_default or "default_profile" not in agent:
            tools = mapping(mapping(mapping(mapping(profile).get("context_servers")).get(server)).get("tools"))
            others = not is_default or mapping(profile).get("enable_all_context_servers", name in ("write", "ask"))
            rules = (("*", others is True), *((tool, on is True) for tool, on in tools.items()))
            yield Switch(f"`agent.profiles.{name}` in {file}", rules)
    permissions = mapping(agent.get("tool_permissions"))
    default = permissions.get("default")
    own = (
        (tool, mapping(each).get("default", default) != "deny" and not mapping(each).get("always_deny"))
        for tool, each in mapping(permissions.get("tools")).items()
    )
    yield Switch(f"`agent.tool_permissions` in {file}", (("*", default != "deny"), *own), (f"mcp:{server}:",))


def gemini(server: str, settings: Settings, file: str) -> Iterator[Switch]:
    """Gemini CLI's docs/reference/policy-engine.md. A rule against some of a tool's calls withholds the tool."""
    if elsewhere := [key for key in ("policyPaths", "adminPolicyPaths") if settings.get(key)]:
        raise not_understood(f"`{elsewhere[0]}` in {file}")
    rules: list[tuple[str, bool]] = []
    for rule in sorted(map(mapping, sequence(settings.get("rule"))), key=_precedence):
        is_narrow = bool({"argsPattern", "commandPrefix", "commandRegex", "toolAnnotations", "modes"} & rule.keys())
        if not fnmatchcase(server, str(rule.get("mcpName", "*"))) or (is_narrow and rule.get("decision") != "deny"):
            continue
        tools = sequence(rule.get("toolName")) or [rule.get("toolName") or "*"]
        if "mcpName" in rule or "toolName" in rule or not {"commandPrefix", "commandRegex"} & rule.keys():
            rules += [(str(tool), rule.get("decision") != "deny") for tool in tools]
    yield Switch(f"a policy in {file}", tuple(rules), prefixes_of(server))


def none(server: str, settings: Settings, file: str) -> Iterator[Switch]:
    yield from ()


def _precedence(rule: dict[str, Any]) -> tuple[float, bool]:
    priority = rule.get("priority")
    return priority if isinstance(priority, int | float) else 0, rule.get("decision") == "deny"
