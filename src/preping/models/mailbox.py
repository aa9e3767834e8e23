"""Model requests that wait for the user's own agent, in a file that builds and agents share.

An answer stays until its work is over, so work that is interrupted and resumed finds it again.
"""

import json
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from preping.errors import ConfigError, NotFoundError, RefusedError

# After this long with no word from an agent, its requests and its role pass to others.
PATIENCE_SECONDS = 900
# An episode that ran out of steps sends no further request, and nothing says so.
_NEXT_STEP_SECONDS = 120

_SCHEMA = """
CREATE TABLE IF NOT EXISTS requests (
    id TEXT PRIMARY KEY, scope TEXT, process TEXT, role TEXT, tasks TEXT, body TEXT,
    agent TEXT, touched REAL, reply TEXT
);
CREATE TABLE IF NOT EXISTS agents (name TEXT PRIMARY KEY, roles TEXT, seen REAL);
CREATE TABLE IF NOT EXISTS shown (agent TEXT, digest TEXT, PRIMARY KEY (agent, digest));
"""


@dataclass(frozen=True)
class AgentRequest:
    id: str
    role: str
    tasks: list[str]
    body: dict[str, Any]


@dataclass(frozen=True)
class Agent:
    # With no name, it is a stranger at each call.
    name: str = ""
    roles: Sequence[str] = ()
    max_tasks: int = 0


class Mailbox:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self._folder, self._database = folder, database

    @contextmanager
    def sending(self) -> Iterator[str]:
        """Yields a name for this process. Its lock ends with it, even under a kill, which tells agents to stop."""
        process = secrets.token_hex(8)
        with self._transaction():
            if not self._senders():  # The conversations that answered earlier work are over.
                self._write("DELETE FROM agents")
                self._write("DELETE FROM shown")
            held = FileLock(self._folder / f"{process}.lock").acquire()
        with held:
            yield process

    def post(self, request: AgentRequest, scope: str, process: str) -> None:
        self._write(
            "INSERT INTO requests (id, scope, process, role, tasks, body) VALUES (?, ?, ?, ?, ?, ?) "
            "ON CONFLICT DO UPDATE SET process = excluded.process, agent = iif(reply IS NULL, NULL, agent)",
            (request.id, scope, process, request.role, ",".join(request.tasks), json.dumps(request.body)),
        )

    def reply_to(self, request_id: str) -> dict[str, Any] | None:
        row = self._database.execute("SELECT reply FROM requests WHERE id = ?", (request_id,)).fetchone()
        return json.loads(row["reply"]) if row and row["reply"] else None

    def withdraw(self, request_id: str) -> None:
        """It is no longer handed out, but an agent that has it can still answer."""
        self._write("UPDATE requests SET process = NULL WHERE id = ?", (request_id,))

    def forget(self, scope: str) -> None:
        self._write("DELETE FROM requests WHERE scope = ?", (scope,))

    def is_active(self) -> bool:
        return bool(self._senders())

    def take(self, agent: Agent, accept: Callable[[AgentRequest, bool], bool]) -> list[AgentRequest]:
        """Hands over open requests, oldest first, until `accept` declines one. It is told if the agent has had it."""
        requests = []
        with self._transaction():
            if agent.name:
                entry = (agent.name, json.dumps(list(agent.roles)), time.time())
                self._database.execute("REPLACE INTO agents VALUES (?, ?, ?)", entry)
            for row in self._open_rows():
                if self._is_for(agent, row):
                    if not accept(request := _request(row), row["agent"] == agent.name):
                        break
                    self._database.execute(
                        "UPDATE requests SET agent = ?, touched = ? WHERE id = ?", (agent.name, time.time(), request.id)
                    )
                    requests.append(request)
        return requests

    def has_finished(self, agent: Agent) -> bool:
        """Whether its own tasks are over, and it may begin none of those that wait."""
        last_steps = self._tasks_of(agent.name).values()
        if not (agent.max_tasks and last_steps) or any(map(_may_go_on, last_steps)):
            return False
        waiting = [row for row in self._open_rows() if row["role"] == "solver"]
        other_arm = bool(waiting) and not any(self._may_begin(agent, row) for row in waiting)
        return other_arm or len(last_steps) >= agent.max_tasks

    def answer(self, request_id: str, checked: Callable[[AgentRequest], dict[str, Any]]) -> None:
        """If `checked` raises, the request stays open."""
        with self._transaction():
            if not (row := self._database.execute("SELECT * FROM requests WHERE id = ?", (request_id,)).fetchone()):
                raise NotFoundError(f"There is no request {request_id[:40]!r}. `preping agent next` lists them.")
            if row["reply"]:
                raise RefusedError(f"Request {request_id} has been answered already.")
            reply = json.dumps(checked(_request(row)))
            self._database.execute(
                "UPDATE requests SET reply = ?, touched = ? WHERE id = ?", (reply, time.time(), request_id)
            )
            self._database.execute("UPDATE agents SET seen = ? WHERE name = ?", (time.time(), row["agent"]))

    def shown_to(self, agent: str) -> set[str]:
        return {row["digest"] for row in self._database.execute("SELECT digest FROM shown WHERE agent = ?", (agent,))}

    def note_shown(self, agent: str, digests: set[str]) -> None:
        with self._transaction():
            self._database.executemany("INSERT OR IGNORE INTO shown VALUES (?, ?)", ((agent, each) for each in digests))

    def _open_rows(self) -> list[sqlite3.Row]:
        senders, rows = self._senders(), self._database.execute("SELECT * FROM requests WHERE reply IS NULL")
        return [row for row in rows if row["process"] in senders]

    def _is_for(self, agent: Agent, row: sqlite3.Row) -> bool:
        present = self._database.execute("SELECT * FROM agents WHERE seen > ?", (time.time() - PATIENCE_SECONDS,))
        others = {each["name"]: json.loads(each["roles"]) for each in present if each["name"] != agent.name}
        owner = row["agent"] or self._beginner_of(row)
        if owner and owner == agent.name and (not agent.roles or row["role"] in agent.roles):
            return True  # Even if another has claimed the role since, who may not take it while its owner is present.
        if row["role"] not in agent.roles and (agent.roles or any(row["role"] in own for own in others.values())):
            return False
        if row["agent"] == "" and row["touched"] > time.time() - PATIENCE_SECONDS:
            return False
        return owner not in others and self._may_begin(agent, row)

    def _beginner_of(self, row: sqlite3.Row) -> str:
        query = "SELECT max(rowid), agent FROM requests WHERE (scope, tasks, role) = (?, ?, 'solver') AND agent != ''"
        latest = self._database.execute(query, (row["scope"], row["tasks"])).fetchone()
        return (latest["agent"] or "") if row["role"] == "solver" else ""

    def _may_begin(self, agent: Agent, row: sqlite3.Row) -> bool:
        if not agent.max_tasks:
            return True
        begun = self._tasks_of(agent.name)
        # A conversation that has read a playbook cannot forget it for the arm that has none.
        same_arm = row["role"] != "solver" or all(_arm(task) == _arm(row["tasks"]) for _, task in begun)
        return len(begun) < agent.max_tasks and same_arm

    def _tasks_of(self, agent: str) -> dict[tuple[str, str], sqlite3.Row]:
        """The latest step of each."""
        query = "SELECT scope, tasks, touched, reply FROM requests WHERE role = 'solver' AND agent = ? ORDER BY rowid"
        return {(row["scope"], row["tasks"]): row for row in self._database.execute(query, (agent,))}

    def _senders(self) -> set[str]:
        with self._transaction():  # Two processes that tried a lock at once would take each other for its holder.
            return {path.stem for path in self._folder.glob("*.lock") if _is_held(path)}

    def _write(self, statement: str, values: Sequence[str] = ()) -> None:
        with self._transaction():
            self._database.execute(statement, values)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        if self._database.in_transaction:
            yield
            return
        with _explaining(self._folder), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield


@contextmanager
def open_mailbox(home: Path) -> Iterator[Mailbox]:
    folder = home / "agent"
    with _explaining(folder):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        database = sqlite3.connect(folder / "mailbox.sqlite", timeout=30, isolation_level=None)
        database.executescript(_SCHEMA)
    database.row_factory = sqlite3.Row
    with closing(database):
        yield Mailbox(folder, database)


@contextmanager
def _explaining(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise ConfigError(f"Cannot keep requests in {folder}: {error}. Check PREPING_HOME and its disk.") from None


def _is_held(lock: Path) -> bool:
    try:
        FileLock(lock, blocking=False).acquire().lock.release()
    except Timeout:
        return True
    lock.unlink(missing_ok=True)
    return False


def _request(row: sqlite3.Row) -> AgentRequest:
    return AgentRequest(row["id"], row["role"], list(filter(None, row["tasks"].split(","))), json.loads(row["body"]))


def _may_go_on(step: sqlite3.Row) -> bool:
    calls_tools = step["reply"] and "tool_calls" in json.loads(step["reply"])
    return not step["reply"] or bool(calls_tools and step["touched"] > time.time() - _NEXT_STEP_SECONDS)


def _arm(task: str) -> str:
    """An evaluation's task ids end in a dot and a mark for their arm."""
    return task.partition(".")[2]
