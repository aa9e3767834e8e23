"""A command group that imports a command's module only when that command is asked for."""

from collections import UserDict
from importlib import import_module
from typing import Any, ClassVar, NamedTuple

import typer
from typer.core import TyperGroup


class Command(NamedTuple):
    target: str  # MODULE:NAME in preping_cli.commands, of a function or of a Typer with subcommands.
    summary: str


class LazyGroup(TyperGroup):
    # By job, and then by name.
    table: ClassVar[dict[str, dict[str, Command]]]

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _LazyCommands({name: each for job in self.table.values() for name, each in job.items()})

    def list_commands(self, ctx: Any) -> list[str]:
        return list(self.commands)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, commands in self.table.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), command.summary) for name, command in commands.items()])


class _LazyCommands(UserDict[str, Any]):
    def __getitem__(self, name: str) -> Any:
        target, summary = self.data[name]
        module, _, attribute = target.partition(":")
        command = getattr(import_module(f"preping_cli.commands.{module}"), attribute)
        parent = typer.Typer(rich_markup_mode=None)
        if isinstance(command, typer.Typer):
            parent.add_typer(command, name=name, help=summary)
        else:
            parent.command(name, help=summary)(command)
        return typer.main.get_group(parent).commands[name]
