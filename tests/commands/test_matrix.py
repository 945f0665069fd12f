import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from helpers import CHECKOUT, RULES, edit, recipe, write

from patchkit.cli.output.markdown import escaped

HEAD = "patchkit: 1\nsource: {git: 'https://example.org/fork', pin: abc}\npatches: [p]\n"
MATRIX = """\
build: {cmake: {A: 1, B: 2}}
matrix:
  variant: [hipblas, cpu]
  gpu_targets: [gfx103X, gfx120X, [gfx1201, gfx1200], gfx90a:xnack-]
  exclude: [{variant: hipblas, gpu_targets: gfx103X}]
  include: [{gpu_targets: gfx1100, rocm: '7.0'}]
"""
PATCH = "When: variant hipblas\n\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n"


@pytest.fixture
def jobs(cli):
    write(".", {"r.yaml": HEAD + MATRIX, "p/1.patch": PATCH})
    return lambda: cli("matrix", "r.yaml").json["include"]


def test_the_jobs(jobs):
    assert [(job["id"], job["gpu_targets"]) for job in jobs()] == [
        ("r-hipblas-gfx120X", "gfx1200,gfx1201"),
        (jobs()[1]["id"], "gfx90a:xnack-"),
        ("r-cpu", ""),
        ("r-hipblas-gfx1100-rocm7.0", "gfx1100"),
    ]
    assert jobs()[1]["id"].startswith("r-hipblas-gfx90a-xnack-")


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("r.yaml", "{A: 1, B: 2}}", "{B: 2, A: 1}} # reordered", []),
        ("r.yaml", "pin: abc", "pin: abc, track: main", []),
        ("r.yaml", "patches:", "smoke: {types: [Q8_0]}\npatches:", []),
        ("r.yaml", "pin: abc", "pin: abd", [0, 1, 2, 3]),
        ("r.yaml", "A: 1", "A: 3", [0, 1, 2, 3]),
        ("r.yaml", "'7.0'", "'7.1'", [3]),
        ("p/1.patch", "+b", "+c", [0, 1, 3]),
    ],
)
def test_the_cache_key_changes_exactly_with_the_build(jobs, monkeypatch, file, old, new, changed):
    before = jobs()
    monkeypatch.setenv("GPU_TARGETS", "gfx900")
    edit(file, old, new)
    assert [n for n, job in enumerate(jobs()) if job["cache_key"] != before[n]["cache_key"]] == changed


def test_mistakes(cli, jobs):
    assert "Did you mean 'r-cpu'" in cli("apply", "r.yaml", "--only", "r-cpi", code=2).text
    assert "disagrees" in cli("apply", "r.yaml", "--only", "hipblas-gfx120X", "--gpu-targets", "gfx1100", code=2).text
    edit("r.yaml", "gpu_targets: gfx103X}", "gpu_targets: gfx110X}")
    assert "excludes no job" in cli("matrix", "r.yaml", code=2).text
    many = json.dumps([{"N": number} for number in range(257)])
    write(".", {"r.yaml": f"{HEAD}matrix: {{variant: [cpu], cmake: {many}}}\n"})
    assert "limit of 256" in cli("matrix", "r.yaml", code=2).text


def test_the_workflows_pass_actionlint(conda_bin, repo):
    """With the action beside them, so that its inputs are checked too."""
    for path in (CHECKOUT / "docs/workflows").iterdir():
        write(repo.path, {f".github/workflows/{path.name}": path.read_text().replace("OWNER/patchkit@main", "./tool")})
    write(repo.path, {"tool/action.yml": (CHECKOUT / "action.yml").read_text()})
    result = subprocess.run([conda_bin / "actionlint", "-verbose"], cwd=repo.path, capture_output=True, text=True)
    assert "Found 0 errors in 4 files" in result.stderr, result.stdout


def action_steps():
    steps = yaml.safe_load((CHECKOUT / "action.yml").read_text())["runs"]["steps"]
    return {step.get("id", "save"): step for step in steps}


def test_the_actions_cache_is_saved_whenever_it_has_gained_something(tmp_path):
    steps = action_steps()

    def digest(files):
        write(".cache/patchkit", files)
        env = os.environ | {"HOME": str(tmp_path), "GITHUB_OUTPUT": str(tmp_path / "output")}
        subprocess.run(["bash", "-e", "-o", "pipefail", "-c", steps["contents"]["run"]], env=env, check=True)
        return Path("output").read_text().splitlines()[-1]

    empty, first = digest({}), digest({"ccache/a/1/objectR": "x"})
    assert digest({"ccache/a/stats": "1 hit", "ccache/tmp/left": ""}) == first != empty
    assert digest({"ccache/b/2/from-another-compilerR": "x"}) != first
    assert "steps.contents.outputs.digest" in steps["save"]["with"]["key"]
    assert steps["save"]["with"]["path"] == steps["restore"]["with"]["path"]
    assert all(steps[name]["if"].startswith("always()") for name in ("contents", "save"))


def test_the_action_keeps_text_as_text(jobs):
    script = action_steps()["run"]["run"]
    assert "${{" not in script
    name = "$(touch ran) `touch ran`; x.yaml"
    write(
        ".", {name: Path("r.yaml").read_text(), "scripts/start": f'#!/bin/sh\nexec {sys.executable} -m patchkit "$@"\n'}
    )
    Path("scripts/start").chmod(0o755)
    env = os.environ | {"ARGUMENTS": f"matrix\n{name}\n", "GITHUB_ACTION_PATH": ".", "GITHUB_OUTPUT": "output"}
    subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script], env=env, check=True)
    (line,) = Path("output").read_text().splitlines()
    assert json.loads(line.removeprefix("matrix="))["include"][0]["recipe"] == name
    assert not Path("ran").exists()


def test_folded_logs_and_the_step_summary(cli, fork, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    write("p", {"::stop-commands::x|<b>.patch": "--- a/hello.cpp\n+++ b/hello.cpp\n@@ -1 +1 @@\n-##[error]x\n+y\n"})
    lines = cli("apply", recipe(fork, [RULES, "p"]), code=3).text.splitlines()
    commands = [line.strip().split("::")[1].partition(" ")[0] for line in lines if line.strip().startswith("::")]
    assert commands == ["group", "endgroup", "group", "endgroup", "error", "error"]
    assert r"| ::stop-commands::x\|&lt;b&gt;.patch | stale |" in Path("summary.md").read_text()


def test_markdown_escaping():
    assert escaped("[a](http://b) @c #1\n`d`") == r"\[a\](http:&#8203;//b) @&#8203;c #&#8203;1 \`d\`"


def test_a_part_of_an_id_picks_the_one_job_that_it_can_mean(cli, repo):
    repo.commit({"a": "1\n"})
    recipe(repo, extra="matrix: {variant: [hipblas, cpu], gpu_targets: [gfx1030]}\n")
    cli("check", "r.yaml", "--only", "hipblas")
    recipe(repo, extra="matrix: {variant: [hipblas, cpu], gpu_targets: [gfx1030, gfx1100]}\n")
    assert "fits 2 jobs" in cli("check", "r.yaml", "--only", "hipblas", code=2).text
