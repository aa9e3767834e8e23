"""What a newcomer does before spending anything."""

import json
import shlex

import pytest
import typer

from preping.config.file import load
from preping_cli.main import app
from tests.support.project import TOY


def test_init_writes_a_file_that_builds_and_keeps_one_that_exists(project, model):
    command = shlex.join([*TOY, "--instructions", 'Say: "#1" & {it}'])
    assert "exists" in project.error("init", command)

    project.cli("init", command, "--force", "--name", "mine", "--model", "scripted", "--base-url", model.url)

    assert load(project.file).environment.mcp.command == shlex.split(command)
    assert "# Practice makes real calls" in project.file.read_text()
    assert project.json("doctor")["ok"]


@pytest.mark.parametrize("server", ["https://tools.example.com/mcp", "servers.json"])
def test_init_takes_a_url_or_an_editors_file_and_copies_no_secret(project, server):
    entry = {"command": "serve", "env": {"TOKEN": "open-sesame"}}
    (project.folder / "servers.json").write_text(json.dumps({"mcpServers": {"mail": entry}}))
    project.file.unlink()

    project.cli("init", "--mcp", server)

    environment = load(project.file).environment
    assert (str(environment.mcp_servers or environment.mcp.url), environment.sandbox) == (server, False)
    assert "open-sesame" not in project.file.read_text()


def test_a_dry_run_estimates_from_the_size_of_the_build_and_of_the_docs_and_calls_nothing(project, model):
    project.set(model={"price": {"input": 1, "output": 1}}, practice={"max_cost": 0.01})
    small = project.json("build", "--dry-run")["estimate"]
    long = project.json("build", "--dry-run", "--iterations", 20)["estimate"]
    wordy = project.add_tools([{"name": "wordy", "description": "On and on. " * 500}]).json("build", "--dry-run")

    assert small["cost"] == pytest.approx(small["tokens"] / 1e6, rel=0.01)
    assert long["requests"] == pytest.approx(10 * small["requests"], rel=0.05)
    assert wordy["estimate"]["tokens"] > small["tokens"]
    assert "more than your cap" in project.cli("build", "--dry-run").stdout
    assert model.requests == project.calls == []


def test_help_lists_every_command_once_under_its_job(project):
    jobs = {
        section.partition(":")[0]: [line.split()[0] for line in section.splitlines()[1:]]
        for section in project.cli("--help").stdout.partition("and exit.\n\n")[2].split("\n\n")
    }

    assert jobs["Give it to an agent"] == ["proxy", "export", "mcp"]
    assert sorted(name for names in jobs.values() for name in names) == sorted(typer.main.get_group(app).commands)
