"""An IT helpdesk as an MCP server, with rules that its tool descriptions leave out. Its data lives in memory."""

import json
from dataclasses import dataclass

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations


@dataclass
class Ticket:
    subject: str
    team: str = "none"
    priority: str = "P3"
    seconds: int = 0
    claimed: bool = False
    closed: bool = False


TEAMS = {"nw-2": "Network", "hw-7": "Hardware", "ac-4": "Accounts"}
PRIORITIES = ("P1", "P2", "P3")
SUBJECTS = ("Printer jams", "Slow wifi", "Locked account", "Broken screen", "Lost badge", "Full mailbox")

server = MCPServer("helpdesk", log_level="ERROR")
reads = server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
writes = server.tool(structured_output=False)
tickets = {number: Ticket(subject) for number, subject in enumerate(SUBJECTS, start=501)}


@reads
def list_tickets() -> str:
    """List open tickets."""
    return json.dumps(
        [{"number": number, "subject": each.subject} for number, each in tickets.items() if not each.closed]
    )


@reads
def list_teams() -> str:
    """List teams."""
    return json.dumps([{"id": team_id, "name": name} for team_id, name in TEAMS.items()])


@reads
def get_ticket(number: int) -> str:
    """Show a ticket."""
    ticket = find(number)
    state = "closed" if ticket.closed else "open"
    return json.dumps(
        {"state": state, "team": ticket.team, "priority": ticket.priority, "time": minutes(ticket.seconds)}
    )


@writes
def assign_ticket(number: int, team_id: str) -> str:
    """Assign a ticket to a team."""
    if team_id not in TEAMS:
        raise ToolError(f"Unknown team {team_id}.")
    find(number).team = TEAMS[team_id]
    return f"Ticket {number} is with {TEAMS[team_id]}."


@writes
def set_priority(number: int, priority: str) -> str:
    """Make a ticket's priority high, medium or low."""
    if priority not in PRIORITIES:
        raise ToolError("Use P1 (high), P2 (medium) or P3 (low).")
    find(number).priority = priority
    return f"Ticket {number} is now {priority}."


@writes
def log_work(number: int, duration: int) -> str:
    """Record time spent on a ticket."""
    find(number).seconds += duration
    return f"Logged {minutes(duration)} on ticket {number}."


@writes
def claim_ticket(number: int) -> str:
    """Take a ticket as your own."""
    find(number).claimed = True
    return f"Ticket {number} is yours."


@writes
def close_ticket(number: int) -> str:
    """Close a ticket."""
    if not find(number).claimed:
        raise ToolError("Only its owner can close a ticket.")
    find(number).closed = True
    return f"Closed ticket {number}."


def find(number: int) -> Ticket:
    if number not in tickets:
        raise ToolError(f"There is no ticket {number}.")
    return tickets[number]


def minutes(seconds: int) -> str:
    return f"{round(seconds / 60, 2):g} minutes"


if __name__ == "__main__":
    server.run()
