"""The entry point and the table of commands. It loads little more than typer, which keeps `--help` quick."""

import io
import os
import sys

import typer

from preping.errors import PrepingError
from preping_cli.lazy_group import Command, LazyGroup

COMMANDS = {
    "Set up": {
        "init": Command("init:init", "Write a preping.yaml for a command, a URL or an editor's file."),
        "login": Command("login:login", "Log in to a remote MCP server that uses OAuth."),
        "doctor": Command("doctor:doctor", "Try the model and the servers, and say what to fix."),
    },
    "Build a playbook": {
        "build": Command("build:build", "Practise on a tool server and write its playbook."),
        "agent": Command("agent:app", "Answer the requests of a command that runs with --agent."),
        "runs": Command("runs:runs", "List runs, newest first."),
        "cancel": Command("cancel:cancel", "Stop a run. It can be resumed."),
        "resume": Command("resume:resume", "Continue a run that was interrupted or failed."),
        "report": Command("report:report", "Write a run as one HTML page."),
    },
    "Read it": {
        "console": Command("console:console", "Serve the web console, and print a link that signs you in."),
        "playbooks": Command("playbooks:playbooks", "List playbooks."),
        "show": Command("show:show", "Print a playbook, ready for an agent's prompt."),
        "explain": Command("explain:explain", "Show a bullet's check, and the experiments and tasks behind it."),
        "versions": Command("versions:versions", "List a playbook's versions."),
        "diff": Command("versions:diff", "Compare two versions: by default, the latest with the one before."),
        "log": Command("log:log", "Show who changed what, newest first."),
    },
    "Give it to an agent": {
        "proxy": Command("proxy:proxy", "Add its rules to the tools of an MCP server, for any client."),
        "export": Command("export:export", "Write a playbook in a format that agents read."),
        "mcp": Command("mcp:mcp", "Offer playbooks to an MCP client, over stdio."),
    },
    "Keep it true": {
        "verify": Command("verify:verify", "Run its checks, with no model, and name those that fail."),
        "leads": Command("leads:leads", "List the failures in real use that wait for a build."),
        "review": Command("review:review", "Show what a held version changes, and accept or reject that."),
        "promote": Command("versions:promote", "Make a version live: by default, the latest."),
        "rollback": Command("versions:rollback", "Return to the version that was live before."),
        "bullet": Command("bullet:app", "Change one bullet by hand. Later runs respect it."),
        "import": Command("import_:import_file", "Add the bullets of a file to a playbook."),
        "retract": Command("retract:retract", "Withdraw a task, and every bullet that only it supported."),
    },
    "Measure it": {
        "exam": Command("exam:exam", "Write a task file for `eval`, with checks that code has proved."),
        "eval": Command("eval:evaluate", "Run the same tasks with and without a playbook."),
        "compare": Command("compare:compare", "Build and evaluate variants of the method. Nothing goes live."),
        "sweep": Command("sweep:sweep", "Curate a run again under other gates. No tool is called."),
    },
    "Run it for a team": {
        "serve": Command("serve:serve", "Run one of the five services, or all of them."),
        "token": Command("token:app", "Make, list and revoke named tokens."),
        "backup": Command("backup:backup", "Write everything in the store to one file."),
        "restore": Command("backup:restore", "Load a backup into an empty store."),
    },
}


class _Group(LazyGroup):
    table = COMMANDS


app = typer.Typer(
    cls=_Group,
    callback=lambda: None,  # Typer makes a group only of an app that has a callback or registered commands.
    help="Builds an agent's playbook for a tool server by practising on it.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def main() -> None:
    # Otherwise gRPC's C core writes to standard error whenever a tool server is spawned.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="preping")
    except PrepingError as error:
        from preping_cli.output import fail

        fail(error, as_json="--json" in sys.argv)
        sys.exit(1)
