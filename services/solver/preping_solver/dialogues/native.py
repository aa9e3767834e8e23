"""Native tool calls."""

import re
from collections.abc import Sequence

from preping import v1
from preping.episodes import MAX_RESULT_CHARACTERS
from preping.models.prompting import Message, Prompt
from preping.models.replies import without_thinking
from preping.models.request import arguments_of, content_of
from preping.models.session import Models
from preping.playbook.messages import conversation
from preping.text import clip
from preping_solver.dialogues import Call
from preping_solver.dialogues.functions import Functions, alias

# The marks of the common chat templates, or a bare call in JSON.
_WRITTEN_CALL = re.compile(
    r"<\W{0,3}(?:\w+:)?(?:tool.?calls?|function.?calls?|python_tag)\b|<function=|\[TOOL_(?:CALLS|REQUEST)\]|\bto=functions\."
    r'|"(?:name|tool)":\s*"([\w-]+)",\s*"(?:arguments|parameters)"'
)


class NativeDialogue:
    def __init__(
        self, models: Models, opening: Prompt, tools: Sequence[v1.Tool], earlier: Sequence[v1.Episode] = ()
    ) -> None:
        self._models, self._opening, self._earlier = models, opening, earlier
        self._functions = Functions(tools)
        # Kept as they came: some providers refuse a conversation that lacks their own opaque fields.
        self._replies: list[Message] = []

    def offer(self, opening: Prompt, tools: Sequence[v1.Tool]) -> None:
        """For the steps to come."""
        self._opening, self._functions = opening, Functions(tools)

    async def next_move(self, steps: Sequence[v1.Step]) -> list[Call] | str:
        reply = await self._models.chat(
            "solver", lambda scale: self._messages(steps, scale), self._read, tools=self._functions.definitions
        )
        if not reply.get("tool_calls"):
            return without_thinking(content_of(reply))
        self._replies.append(reply | {"role": "assistant"})
        return [self._functions.call(each["function"]["name"], arguments_of(each)) for each in reply["tool_calls"]]

    def _read(self, reply: Message) -> Message:
        requests, text = reply.get("tool_calls") or [], without_thinking(content_of(reply))
        if not all(isinstance((request.get("function") or {}).get("name"), str) for request in requests):
            raise ValueError("a tool call has no name")
        if not requests and not text:
            raise ValueError("it was empty")
        if (
            not requests
            and (written := _WRITTEN_CALL.search(text))
            and (not written[1] or written[1] in self._functions)
        ):
            raise ValueError(
                "it has a tool call as text. If the endpoint does not parse this model's tool calls, "
                "model.native_tools must be false"
            )
        return reply

    def _messages(self, steps: Sequence[v1.Step], scale: float) -> list[Message]:
        (*messages, task), results = self._opening(scale), iter(steps)
        for place, turn in enumerate(self._earlier):
            made = [
                v1.Step(tool=alias(step.tool), arguments_json=step.arguments_json, result=_shown(step, scale))
                for step in turn.trajectory.steps
                if not step.refused
            ]
            messages += conversation(f"turn{place}", turn.task.instruction, made, turn.trajectory.answer or "…")
        messages.append(task)
        for reply in self._replies:
            messages.append(reply)
            for request, step in zip(reply["tool_calls"], results, strict=False):
                messages.append({"role": "tool", "tool_call_id": request.get("id", ""), "content": _shown(step, scale)})
        return messages


def _shown(step: v1.Step, scale: float) -> str:
    result = step.result if scale == 1 else clip(step.result, int(MAX_RESULT_CHARACTERS * scale))
    return f"ERROR: {result}" if step.failed else result or "(no output)"
