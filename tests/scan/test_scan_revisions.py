"""The scan as a check on a fork's own changes."""

import shlex
import subprocess
from pathlib import Path

import pytest
import yaml
from helpers import CHECKOUT, PATCHKIT, Repo, recipe, write
from scanning import CUDA, INCLUDE, add, findings, healthy_tree  # noqa: F401

BROKEN = INCLUDE + "int a = cudaFoo();\n"


def test_only_what_is_new_since_a_revision_is_an_error(cli, fork):
    assert {severity for _, severity in findings(cli("scan", fork.path, "--since", "HEAD", "--json"))} == {"note"}
    add(fork.path, BROKEN)
    assert cli("scan", fork.path, "--since", "HEAD", "--json", code=6).errors == {("unmapped-symbol", "cudaFoo")}
    assert cli("scan", fork.path / "ggml", "--since", "HEAD", "--json", code=6).errors == {
        ("unmapped-symbol", "cudaFoo")
    }
    assert "no git repository that has 'v9'" in cli("scan", fork.path, "--since", "v9", code=2).text


def test_a_renamed_file_keeps_its_old_errors(cli, fork, tree):
    add(tree, BROKEN)
    fork.commit()
    (tree / CUDA / "extra.cu").rename(tree / CUDA / "moved.cu")
    assert findings(cli("scan", tree, "--since", "HEAD", "--json")) == [("unmapped-symbol", "note")]
    add(tree, "int b = cudaFoo();\nint c;\nint d;\n", "moved.cu")
    cli("scan", tree, "--since", "HEAD", code=6)


def test_a_submodule_is_compared_with_its_own_revision(cli, fork):
    outer = Repo("outer")
    outer.git("submodule", "add", fork.path, "vendor")
    outer.commit()
    assert {severity for _, severity in findings(cli("scan", "outer", "--since", "HEAD", "--json"))} == {"note"}
    add(outer.path / "vendor", BROKEN)
    assert cli("scan", "outer", "--since", "HEAD", "--json", code=6).errors == {("unmapped-symbol", "cudaFoo")}


def test_ref_scans_that_revision_and_not_the_files(cli, fork, tree):
    add(tree, BROKEN)
    cli("scan", tree, "--ref", "HEAD")
    cli("scan", tree, "--ref", "HEAD~", code=6)


@pytest.mark.parametrize("flags", [["--work-dir", "w"], ["--source", "."], ["--only", "job"], ["--no-compiler"]])
def test_a_flag_that_does_not_apply_to_a_folder_is_refused(cli, fork, flags):
    assert flags[0] in cli("scan", fork.path, *flags, code=2).text


def test_waivers_without_a_recipe(cli, fork, tree):
    write(".", {"w.yaml": "waive:\n  - {symbol: cudaFoo, reason: ours}\n"})
    assert findings(cli("scan", add(tree, BROKEN), "--waivers", "w.yaml", "--json")) == [("unmapped-symbol", "note")]
    assert "is for a folder, and this is a recipe" in cli("scan", recipe(fork), "--waivers", "w.yaml", code=2).text
    cli("scan", tree, "--waivers", "absent.yaml", code=2)


def test_git_bisect_finds_the_commit_that_broke_hip(fork):
    good = fork.head
    fork.commit({"README": "text"})
    add(fork.path, BROKEN)
    culprit = fork.commit()
    fork.git("bisect", "start", fork.commit({"README": "more"}), good)
    fork.git("bisect", "run", *PATCHKIT, "scan", ".", "--rocm", "7.2", "--since", good)
    assert fork.git("rev-parse", "refs/bisect/bad") == culprit


def test_the_hook_stops_a_commit_that_breaks_hip(fork):
    (hook,) = yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text())
    command = [*PATCHKIT, *shlex.split(hook["entry"])[1:]]
    assert subprocess.run(command, cwd=fork.path, capture_output=True).returncode == 0
    add(fork.path, BROKEN)
    assert subprocess.run(command, cwd=fork.path, capture_output=True).returncode == 6


def test_the_verdict_is_among_the_annotations_that_github_keeps(cli, tree, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd()))
    calls = "".join(f"int a{number} = cudaMadeUp{number}();\n" for number in range(12))
    add(tree, "#error \x1b[2J\u202etext\n", "a.cu")
    add(tree, INCLUDE + "#include <nvml.h>\n" + calls, "b\x1b\u202e.cu")
    annotations = [line for line in cli("scan", tree, code=6).text.splitlines() if line.startswith("::error")]
    assert len(annotations) == 10
    assert annotations[0].startswith("::error title=patchkit::")
    assert all(line.isprintable() for line in annotations)


def test_pre_commit_on_a_clean_checkout_judges_the_whole_tree(cli, fork, monkeypatch):
    cli("scan", fork.path, "--since", "HEAD")
    monkeypatch.setenv("PRE_COMMIT", "1")
    cli("scan", fork.path, "--since", "HEAD", code=6)
    (fork.path / "hello.cpp").write_text("// edited\n")
    cli("scan", fork.path, "--since", "HEAD")
