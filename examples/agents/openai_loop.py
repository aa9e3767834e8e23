"""A plain tool loop on the example shop, with its playbook: python openai_loop.py MODEL TASK"""

import asyncio
import json
import sys
from pathlib import Path
from typing import Any

import mcp
from openai import AsyncOpenAI

import preping

SHOP = mcp.StdioServerParameters(command=sys.executable, args=[str(Path(__file__).parents[1] / "shop/server.py")])


async def main(model: str, task: str) -> None:
    async with preping.AsyncClient() as playbooks, mcp.Client(SHOP) as shop, AsyncOpenAI() as openai:
        playbook = await playbooks.playbook("shop", task, max_tokens=2000)
        messages: list[Any] = [
            {"role": "system", "content": f"You run a shop.\n\n{playbook}"},
            {"role": "user", "content": task},
        ]
        tools: list[Any] = [
            {
                "type": "function",
                "function": {"name": tool.name, "description": tool.description, "parameters": tool.input_schema},
            }
            for tool in (await shop.list_tools()).tools
        ]
        for _ in range(20):
            reply: Any = (
                (await openai.chat.completions.create(model=model, messages=messages, tools=tools)).choices[0].message
            )
            if not reply.tool_calls:
                print(reply.content)
                return
            messages.append(reply)
            for call in reply.tool_calls:
                result: Any = await shop.call_tool(call.function.name, json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result.content[0].text})


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
