"""A Pydantic AI agent on the example shop, with its playbook: python with_pydantic_ai.py MODEL TASK"""

import sys
from pathlib import Path

from pydantic_ai import Agent, RunContext
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.openai import OpenAIChatModel

import preping

playbooks = preping.Client()
agent = Agent(instructions="You run a shop.", toolsets=[MCPToolset(Path(__file__).parents[1] / "shop/server.py")])


@agent.instructions
def playbook(context: RunContext) -> str:
    return playbooks.playbook("shop", str(context.prompt), max_tokens=2000).text


if __name__ == "__main__":
    model, task = sys.argv[1:]
    print(agent.run_sync(task, model=OpenAIChatModel(model)).output)
