"""What the proxy adds to one client's results. Every other part of a message is left as it came."""

from dataclasses import dataclass, field

import structlog
from mcp import types

from preping import v1
from preping.results import succeeded
from preping.text import leaves, mapping, printable, printable_json, sequence
from preping_solver.environments.mcp_server import CLIENT
from preping_solver.proxy.following import Follower
from preping_solver.proxy.lessons import LOOSE_LIMIT
from preping_solver.proxy.peers import Json, Message
from preping_solver.proxy.upstream import Upstream
from preping_solver.proxy.use import Use

log = structlog.get_logger()

HANDSHAKES = ("initialize", "server/discover")

_LOOSE_CLIENTS = ("claude-code",)
# A result that reports an error without the protocol's flag is short.
_MAX_ERROR = 4000


@dataclass(frozen=True)
class Proxy:
    """What all of its clients share."""

    upstream: Upstream
    follower: Follower
    use: Use
    max_description: int = 0
    # An evaluation is Preping's own client, and still has to see the lessons.
    evaluating: bool = False


@dataclass
class Overlay:
    proxy: Proxy
    client: str = ""
    # Each tool as the server last listed it, and the fingerprints that it may have had in a build.
    tools: dict[str, Json] = field(default_factory=dict)
    _fingerprints: dict[str, set[str]] = field(default_factory=dict)

    @property
    def is_plain(self) -> bool:
        """A build has to meet the server as it is."""
        return self.client == CLIENT.name and not self.proxy.evaluating

    def note_request(self, request: Message) -> None:
        info = request.params.get("clientInfo") or request.meta.get(types.CLIENT_INFO_META_KEY)
        self.client = str(mapping(info).get("name") or self.client)

    def amend(self, request: Message, answer: Json) -> bool:
        """Returns whether the answer may have changed."""
        result, error = mapping(answer.get("result")), mapping(answer.get("error"))
        if request.method == "tools/list":
            listed = map(mapping, sequence(result.get("tools")))
            self._describe([tool for tool in listed if isinstance(tool.get("name"), str)])
            return bool(result)
        if self.is_plain:
            return False
        if request.method in HANDSHAKES and result:
            self._introduce(result)
            return True
        if request.method == "tools/call" and error:
            # A protocol error reaches the client unchanged. Only one about the arguments says anything of the tool.
            self._note_call(request, str(error.get("message")), is_lead=error.get("code") == types.INVALID_PARAMS)
        return (
            request.method == "tools/call" and isinstance(result.get("content"), list) and self._advise(request, result)
        )

    def _introduce(self, result: Json) -> None:
        if instructions := self.proxy.follower.lessons.instructions(str(result.get("instructions") or "")):
            result["instructions"] = instructions
        if isinstance(tools := mapping(result.get("capabilities")).get("tools"), dict):
            tools["listChanged"] = True

    def _describe(self, listed: list[Json]) -> None:
        for tool in listed:
            if self.tools.get(tool["name"]) != tool:
                self.tools[tool["name"]] = dict(tool)
                self._fingerprints[tool["name"]] = self.proxy.upstream.fingerprints(tool)
        changed, limit = self._changed(), self.proxy.max_description or LOOSE_LIMIT * (self.client in _LOOSE_CLIENTS)
        for tool in () if self.is_plain else listed:
            own, name = str(tool.get("description") or ""), self._learned_name(tool["name"])
            if name in changed:
                log.warning(
                    f"Left out the lessons for {name}", cause="its definition has changed since they were learned"
                )
            elif (text := self.proxy.follower.lessons.description(name, own, changed, limit)) != own:
                tool["description"] = text

    def _advise(self, request: Message, result: Json) -> bool:
        blocks = (str(mapping(block).get("text", ""))[: _MAX_ERROR + 1] for block in result["content"])
        text = printable("\n".join(blocks))
        failed = result.get("isError") or (len(text) <= _MAX_ERROR and not succeeded(v1.Step(result=text)))
        if advice := self._note_call(request, text if failed else None, is_lead=True):
            result["content"].append({"type": "text", "text": advice})
        return bool(advice)

    def _note_call(self, request: Message, error: str | None, *, is_lead: bool) -> str:
        """Returns the rule that bears on the error, if there is one."""
        lessons, tool = (
            self.proxy.follower.lessons,
            self._learned_name(printable(str(request.params.get("name"))[:200])),
        )
        self.proxy.use.count(tool, lessons.version, failed=error is not None)
        if error is None:
            return ""
        arguments = printable_json(mapping(request.params.get("arguments")))
        values = " ".join(str(value)[:200] for _, value in leaves(arguments))[:_MAX_ERROR]
        if not (advice := lessons.advice(tool, values, error[:_MAX_ERROR], self._changed())) and is_lead:
            self.proxy.use.note_lead(tool, arguments, error[:_MAX_ERROR])
        return advice

    def _learned_name(self, tool: str) -> str:
        return self.proxy.follower.lessons.name_of(tool, self._fingerprints.get(tool, ()))

    def _changed(self) -> set[str]:
        learned = self.proxy.follower.lessons.fingerprints
        return {tool for tool, own in self._fingerprints.items() if tool in learned and learned[tool] not in own}
