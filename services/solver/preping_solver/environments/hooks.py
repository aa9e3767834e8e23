"""What the owner runs before an episode: `setup` in its scratch folder, and `reset` on a sandbox elsewhere."""

import asyncio
import os
import shlex
import subprocess

import httpx2

from preping.config.environment import Endpoint
from preping.errors import ConfigError, TaskError
from preping.text import squeeze
from preping_solver.environments.workspace import Workspace


async def set_up(command: list[str], workspace: Workspace, seconds: float) -> None:
    if cause := await asyncio.to_thread(_run, Endpoint(command=command), workspace, seconds):
        raise ConfigError(f"environment.setup (`{shlex.join(command)}`) failed: {cause}")


async def reset(hook: Endpoint, workspace: Workspace, seconds: float) -> None:
    if cause := await (
        _post(hook, workspace, seconds) if hook.url else asyncio.to_thread(_run, hook, workspace, seconds)
    ):
        raise TaskError(f"environment.reset ({hook.url or shlex.join(hook.command)}) failed: {cause}")


def _run(hook: Endpoint, workspace: Workspace, seconds: float) -> str:
    try:
        done = subprocess.run(
            [workspace.expand(part) for part in hook.command],
            cwd=workspace.working_dir,
            env=os.environ | workspace.expand_all(hook.env),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
        )
    except OSError as error:
        return str(error.strerror)
    except subprocess.TimeoutExpired:
        return f"it ran past environment.timeout ({seconds:g} s)"
    complaint = squeeze(done.stderr.decode(errors="replace"))[-300:]
    return f"exit status {done.returncode}: {complaint}" if done.returncode else ""


async def _post(hook: Endpoint, workspace: Workspace, seconds: float) -> str:
    try:
        async with httpx2.AsyncClient(timeout=seconds) as http:
            response = await http.post(workspace.expand(hook.url), headers=workspace.expand_all(hook.headers))
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        return str(error) or type(error).__name__
    return "" if response.is_success else f"HTTP {response.status_code}"
