"""The package as a user installs it, away from this checkout."""

import os
import shlex
import shutil
import subprocess
import sys
import tomllib

import grimp
import pytest

from preping import v1
from tests.support.project import ROOT, TOY

UV = os.environ.get("UV", "uv")
CLIENT = ROOT / "clients/python"

AGENT = """
import asyncio
import preping
from preping import *
from preping import v1

CALLS = [Call("lookup", {"name": "x"}, "nothing")]
client = Client(max_age=0)
assert [bullet.section for bullet in client.playbook("toy").bullets] == [v1.SECTION_PITFALLS] * 2
assert client.playbook("toy").examples() == []
assert "cents" not in client.playbook("toy").select("Which dates?").text
assert next(client.watch("toy")).version == 1
client.submit("toy", "Find x.", CALLS)

async def main():
    async with AsyncClient() as client:
        assert "UTC" not in (await client.playbook("toy", "refunded")).text
        assert (await anext(client.watch("toy"))).version == 1
        await client.submit("toy", "Find y.", CALLS)

asyncio.run(main())
print(preping.__file__, flush=True)
input()
print(client.playbook("toy", "refunded", max_tokens=100))
"""


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **{"check": True} | options)


def wheel(folder):
    run(UV, "build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the working tree, so that uncommitted changes are tested too."""
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--message", "copy"]):
        run("git", *command, cwd=folder)
    return f"git+file://{folder}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_builds_a_playbook(package, tmp_path, model):
    source, environment = package(tmp_path / "source"), tmp_path / "venv"
    run(UV, "venv", environment, cwd=tmp_path)
    run(UV, "pip", "install", "--python", environment, source, cwd=tmp_path)
    build = [environment / "bin/preping", "build", "--mcp", shlex.join(TOY), "--name", "toy", "--iterations", 1]

    run(
        *build,
        "--model",
        "scripted",
        "--base-url",
        model.url,
        "--tasks",
        2,
        "--set",
        "practice.experiments=0",
        cwd=tmp_path,
    )
    assert "in lower case" in run(environment / "bin/preping", "show", "toy", cwd=tmp_path).stdout

    without_extra = run(*build, cwd=tmp_path, check=False)
    assert without_extra.returncode == 1
    assert "pip install 'preping[local] @ " in without_extra.stderr
    assert str(tmp_path / "source") in without_extra.stderr


def client_folder(folder):
    return CLIENT


def client_git_url(folder):
    return f"{git_url(folder)}#subdirectory=clients/python"


def client_wheel_from_sdist(folder):
    run(UV, "build", "--sdist", "--out-dir", folder, CLIENT)
    run(UV, "build", "--wheel", "--out-dir", folder, next(folder.glob("*.tar.gz")))
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("package", [client_folder, client_git_url, client_wheel_from_sdist])
def test_the_light_client_is_small_and_does_all_that_an_agent_needs(package, tmp_path, project, deployment):
    source, environment = package(tmp_path / "source"), tmp_path / "venv"
    run(UV, "venv", environment, cwd=tmp_path)
    run(UV, "pip", "install", "--compile-bytecode", "--python", environment, source, cwd=tmp_path)
    (installed,) = environment.glob("lib/*/site-packages")
    assert sum(file.stat().st_size for file in installed.rglob("*")) < 40_000_000

    project.set(online={"enabled": True})
    rules = {"lookup": "Refunds are in cents.", "save": "Dates are UTC."}
    bullets = [v1.Bullet(section=v1.SECTION_PITFALLS, content=rule, tools=[tool]) for tool, rule in rules.items()]
    changes = [v1.Change(kind=v1.EDIT_KIND_ADD, bullet=bullet) for bullet in bullets]
    deployment.start("memory-store").call("Version", "Edit", name="toy", changes=changes)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [environment / "bin/python", "-I", "-c", AGENT]
    with subprocess.Popen(command, env=deployment.client_env, text=True, **pipes) as agent:
        imported = agent.stdout.readline()
        deployment["memory-store"].kill()
        in_an_outage, errors = agent.communicate("\n", timeout=60)

    assert agent.returncode == 0, errors
    assert imported.startswith(str(installed))
    assert "Serving the last copy" in errors
    assert [rule in in_an_outage for rule in rules.values()] == [True, False]


def test_the_light_client_has_all_that_it_imports_and_keeps_in_step_with_the_main_package():
    main, light = (tomllib.loads((folder / "pyproject.toml").read_text()) for folder in (ROOT, CLIENT))
    listed = [ROOT / "src/preping" / name for name in light["tool"]["hatch"]["build"]["hooks"]["custom"]["files"]]
    files = [file for path in listed for file in (path, *path.rglob("*")) if file.suffix == ".py"]
    shipped = {".".join(file.relative_to(ROOT / "src").with_suffix("").parts) for file in files}
    shipped = {module.removesuffix(".__init__") for module in shipped}
    graph = grimp.build_graph("preping", include_external_packages=True, cache_dir=None)

    imported = {each for module in shipped for each in graph.find_modules_directly_imported_by(module)}

    assert imported - shipped - sys.stdlib_module_names == {"grpc", "google", "Stemmer"}
    assert set(light["project"]["dependencies"]) <= set(main["project"]["dependencies"])
    assert all(light["project"][key] == main["project"][key] for key in ("version", "requires-python"))
