"""Serves the `Worker` of a script: a JSON line in, and a JSON line out."""

import asyncio
import inspect
import json
import os
import runpy
import sys


async def main(script: str) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever the benchmark prints must not pass for a reply.
    worker = runpy.run_path(script)["Worker"]()
    for line in sys.stdin:
        method, arguments = json.loads(line)
        try:
            result = getattr(worker, method)(**arguments)
            reply = {"result": await result if inspect.isawaitable(result) else result}
        except Exception as error:
            reply = {"error": repr(error)}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
