import psutil

from tests.support.project import SHOP


def test_a_real_model_drives_the_whole_loop(project):
    """135M is too weak to learn much. This shows that it downloads, converts, starts and answers in every schema."""
    project.values.pop("model")
    project.set(
        model={"local": "HuggingFaceTB/SmolLM2-135M-Instruct", "temperature": 0},
        practice={"survey": True, "max_steps": 2},
    )
    project.set(environment={"mcp": {"command": SHOP}}).size(1, 3)
    with project.start("build") as build:
        if psutil.LINUX:  # llama.cpp's threads spin for each other, and crawl beside another test.
            (process := psutil.Process(build.pid)).cpu_affinity(process.cpu_affinity()[-1:])
        assert "for trying Preping" in build.stderr.readline()
        next(line for line in build.stderr if line.startswith("Run "))
        children = psutil.Process(build.pid).children()
        _, stderr = build.communicate()

    (run,) = project.json("runs")["runs"]
    spent = {usage["role"]: usage for usage in run["totals"]["usage"]}
    assert "Traceback" not in stderr
    assert all(spent[role]["output_tokens"] > 0 for role in ("proposer", "solver", "validator"))
    assert run["totals"]["calls"]
    assert run["diagnostics"]["cost"] == 0
    assert children
    assert not any(child.is_running() for child in children)
