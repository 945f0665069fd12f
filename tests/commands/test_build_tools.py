"""What becomes of a build's programs: `run`, `install`, and the `bin` folder from one build to the next."""

import os
import subprocess
from pathlib import Path

import pytest
from helpers import PATCHKIT, need, recipe, write

BIN = Path(".patchkit/r/build/cpu/bin")
SCRIPT = """\
cmake_minimum_required(VERSION 3.14)
project(tools C CXX)
file(GLOB EXTRA extra/*)
add_executable(first main.c ${EXTRA})
add_executable(second main.c)
"""
MAIN = """\
#include <stdio.h>
__attribute__((weak)) const char * word(void) { return "old"; }
int main(int count, char ** words) { printf("%s %s\\n", word(), words[count - 1]); }
"""
BUILD = "build: {variant: cpu, targets: [first]}\n"


@pytest.fixture
def built(cli, repo):
    need("cmake", "ninja")
    repo.commit({"CMakeLists.txt": SCRIPT, "main.c": MAIN})
    cli("apply", recipe(repo, extra=BUILD), "--until", "build")
    return repo


def patch_with(repo, files):
    write(".", {"p.patch": repo.diff(files)})
    return recipe(repo, ["p.patch"], BUILD)


def test_any_new_file_makes_cmake_look_again_and_a_persons_file_stays(cli, built):
    write(BIN, {"model.gguf": "mine"})
    new = {"extra/word.cc": 'extern "C" const char * word() { return "new"; }\n'}
    cli("apply", patch_with(built, new), "--until", "build")
    assert subprocess.check_output([BIN / "first", "x"]) == b"new x\n"
    assert (BIN / "model.gguf").read_text() == "mine"


def test_run_builds_a_missing_tool_and_later_builds_keep_it_current(cli, built):
    assert not (BIN / "second").exists()
    assert "Did you mean 'second'" in cli("run", "r.yaml", "--", "secnod", code=2).text
    source = Path(".patchkit/r/src/main.c")
    source.write_text(MAIN + "// an edit\n")
    assert "the tree has changed" in cli("run", "r.yaml", "--", "second", code=2).text
    source.write_text(MAIN)
    result = subprocess.run([*PATCHKIT, "run", "r.yaml", "--", "second", "x"], capture_output=True, text=True)
    assert result.stdout == "old x\n"
    assert "second was not built yet" in result.stderr
    cli("apply", patch_with(built, {"main.c": MAIN.replace("old", "new")}), "--until", "build")
    assert subprocess.check_output([BIN / "second", "x"]) == b"new x\n"


def test_launchers(cli, built, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "it's home"))
    folder = tmp_path / "it's home/.local/bin"
    assert "not on your PATH" in cli("install", "r.yaml").text
    elsewhere = write("elsewhere", {"patchkit/__init__.py": "raise SystemExit(9)"})
    assert subprocess.check_output([folder / "first", "a $b"], cwd=elsewhere) == b"old a $b\n"
    assert cli("install", "r.yaml", "--json").json["written"] == [str(folder / "first")]

    write(folder, {"other": "#!/bin/sh\n"})
    cli("install", "r.yaml", "--remove", "--work-dir", "another")
    assert (folder / "first").exists()
    cli("install", "r.yaml", "--remove")
    assert os.listdir(folder) == ["other"]

    cli("install", "r.yaml")
    edited = (folder / "first").read_text().replace("exec", "export MINE=1\nexec")
    (folder / "first").write_text(edited)
    assert "already has first" in cli("install", "r.yaml", code=2).text
    cli("install", "r.yaml", "--remove")
    assert (folder / "first").read_text() == edited
