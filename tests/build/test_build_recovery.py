"""What is interrupted, moved, upgraded or edited between two builds."""

import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest
from helpers import PATCHKIT, RULES, edit, need, recipe, write
from smoke_helpers import machine_with

from patchkit.faults.diagnosis import diagnose
from patchkit.toolchain.cards import override_warnings

CPU = Path(".patchkit/r/build/cpu")
MAIN = "int main(void) { return 0; }\n"
HEAD = "cmake_minimum_required(VERSION 3.21)\nproject(p C)\n"
BY_HAND = "build: {variant: cpu, commands: [[cc, main.c, -o, speak]], outputs: [speak]}\n"
BUILD = ("apply", "r.yaml", "--until", "build")


@pytest.fixture(autouse=True)
def tools():
    need("cc", "cmake", "ninja")


def test_what_a_failed_command_left_is_not_trusted(cli, repo, tmp_path):
    repo.commit({"main.c": MAIN, "make.sh": f"mkdir out && test -e {tmp_path}/go && cc main.c -o out/speak\n"})
    recipe(repo, extra="build: {variant: cpu, commands: [[sh, make.sh]], outputs: [out/speak]}\n")
    cli(*BUILD, code=6)
    write(".", {"go": ""})
    cli(*BUILD)
    assert (CPU / "bin/speak").exists()


def test_a_commands_error_is_placed_in_the_tree(cli, repo):
    repo.commit({"make.sh": "echo \"src/old.cpp:1:1: error: unknown type name 'hipblasDatatype_t'\"; exit 1\n"})
    recipe(repo, extra="build: {variant: cpu, commands: [[sh, make.sh]], outputs: [app]}\n")
    assert [finding["file"] for finding in cli(*BUILD, "--json", code=6).json["findings"]] == ["src/old.cpp"]


def test_an_edit_in_the_builds_copy_is_set_aside(cli, repo):
    repo.commit({"main.c": MAIN, "CMakeLists.txt": "add_executable(speak main.c)\n"})
    write("own", {"CMakeLists.txt": HEAD + "add_subdirectory(fork)\n"})
    recipe(repo, extra="build: {variant: cpu, project: own, tree_at: fork}\n")
    cli(*BUILD)
    edit(CPU / "patchkit-tree/fork/main.c", "0", "0 /* mine */")
    assert "set aside" in cli(*BUILD).text
    (kept,) = Path(".patchkit/r/set-aside").rglob("main.c")
    assert "mine" in kept.read_text()
    assert "set aside" not in cli(*BUILD).text

    repo.commit({"main.c": "int main(void) { return BROKEN; }\n"})
    recipe(repo, extra="build: {variant: cpu, project: own, tree_at: fork}\n")
    assert " .patchkit/r/src/main.c:1:" in cli(*BUILD, code=6).text


def test_a_model_in_the_tree_is_linked_and_not_copied(cli, repo):
    repo.commit({"main.c": MAIN, ".gitignore": "*.gguf\n"})
    recipe(repo, extra=BY_HAND)
    cli(*BUILD)
    with open(".patchkit/r/src/model.gguf", "wb") as model:
        model.truncate(1 << 30)
    cli(*BUILD)
    assert (CPU / "patchkit-tree/model.gguf").is_symlink()


def test_a_package_leaves_a_persons_files_out(cli, repo):
    repo.commit({"main.c": MAIN})
    recipe(repo, extra=BY_HAND)
    cli(*BUILD)
    write(CPU, {"bin/chat.log": "private"})
    outcome = cli("apply", "r.yaml", "--until", "package", "--json")
    assert "chat.log" in outcome.json["warnings"][0]
    with tarfile.open(outcome.json["packages"][0]) as archive:
        assert sorted(Path(name).name for name in archive.getnames()) == ["manifest.json", "speak"]


def test_programs_run_with_a_packagers_rpath(cli, repo):
    targets = "add_library(part SHARED part.c)\nadd_executable(speak main.c)\ntarget_link_libraries(speak part)\n"
    files = {"part.c": "int part(void) { return 0; }", "main.c": "int part(void); int main(void) { return part(); }"}
    repo.commit({"CMakeLists.txt": HEAD + targets, **files})
    recipe(repo, extra="build: {variant: cpu, cmake: {CMAKE_INSTALL_RPATH: /usr/lib/example}}\n")
    cli(*BUILD)
    assert b"$ORIGIN:/usr/lib/example" in (CPU / "bin/speak").read_bytes()
    assert subprocess.run([CPU / "bin/speak"]).returncode == 0


def test_dead_launchers_are_replaced_after_a_move(cli, repo, tmp_path):
    repo.commit({"main.c": MAIN})
    recipe(repo, extra=BY_HAND)
    cli(*BUILD, "--work-dir", "old")
    cli("install", "r.yaml", "--work-dir", "old", "--prefix", "bin")
    cli(*BUILD, "--work-dir", "new")
    cli("install", "r.yaml", "--work-dir", "new", "--prefix", "bin", code=2)
    os.rename("old", "gone")
    cli("install", "r.yaml", "--work-dir", "new", "--prefix", "bin")
    assert subprocess.run([tmp_path / "bin/speak"]).returncode == 0


def test_another_rocm_in_the_same_folder_is_named_and_compiles_again(cli, fork, warm_rocm):
    recipe(fork, [RULES], "build: {gpu_targets: gfx1100}\n")
    flags = (*BUILD, "--skip", "scan,preflight")
    cli(*flags)
    # The records are made to say that an older release built it.
    work = Path(".patchkit/r")
    stamp = work / "build/hipblas-gfx1100/patchkit-configured.json"
    for path in (work / "patchkit-work.json", stamp, *work.glob("kept/*/*/patchkit-build.json")):
        edit(path, warm_rocm.hip, "6.0.1")
    stamp.write_text(json.dumps(json.loads(stamp.read_text()) | {"key": "older"}))
    said = subprocess.run([*PATCHKIT, "run", "r.yaml"], capture_output=True, text=True).stderr
    assert "was built with HIP 6.0.1" in said

    objects = {path: path.stat().st_mtime_ns for path in stamp.parent.glob("ggml/**/*.o")}
    cli(*flags)
    assert objects
    assert all(path.stat().st_mtime_ns > made for path, made in objects.items())


def test_an_optional_package_is_not_blamed():
    said = 'Could not find a package configuration file provided by "spare" with any'
    assert diagnose(f"CMake Warning at a:3 (find_package):\n  {said}\n\nCMake Error at a:4:\n  No source\n") is None
    assert diagnose(f"CMake Error at a:3 (find_package):\n  {said}\n").symbol == "spare"


@pytest.mark.parametrize(("version", "warnings"), [(90010, 1), (100301, 0)])
def test_an_override_of_another_family_is_named(monkeypatch, version, warnings):
    machine_with(monkeypatch, version)
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", "10.3.0")
    assert len(override_warnings()) == warnings
    assert all("HSA_OVERRIDE_GFX_VERSION" in text and "gfx90a" in text for text in override_warnings())


@pytest.mark.parametrize("ending", ["exit 1", "sleep 3; kill -9 $PPID; sleep 600"])
def test_no_process_outlives_a_failed_or_killed_command(repo, tmp_path, ending):
    """What was left behind would hold the lock for ten minutes."""
    lock = tmp_path / "lock"
    repo.commit({"make.sh": f"exec 9> {lock}; flock 9; sleep 600 & {ending}\n"})
    recipe(repo, extra="build: {variant: cpu, commands: [[sh, make.sh]], outputs: [speak]}\n")
    assert subprocess.run([*PATCHKIT, *BUILD], capture_output=True, timeout=120).returncode in (6, -9)
    assert lock.exists()
    assert subprocess.run(["flock", "--wait", "60", lock, "true"]).returncode == 0


def test_clean_frees_what_a_kill_left(cli, repo):
    repo.commit({"main.c": MAIN})
    cli("apply", recipe(repo, extra=BY_HAND), "--until", "package")
    left = [
        "cache/download-ab12cd34/archive",
        "cache/simulator/partial-ab12cd34/x",
        ".patchkit/r/dist/unpacked-ab12cd34/x",
    ]
    write(".", dict.fromkeys([*left, ".patchkit/r/kept/cpu/partial/bin/speak"], "half"))
    cli("clean", "--all")
    assert [path for path in [*left, ".patchkit/r"] if os.path.exists(path)] == []


def test_no_command_reads_a_model_that_lies_in_the_tree(cli, repo):
    repo.commit({"main.c": MAIN})
    recipe(repo, extra=BY_HAND)
    cli(*BUILD)
    with open(".patchkit/r/src/model.gguf", "wb") as model:
        model.truncate(3 << 30)
    edit(".patchkit/r/src/main.c", "0", "0 /* mine */")
    repo.commit({"other.c": MAIN})
    for command in ("status r.yaml", "refresh r.yaml --new mine", "bump r.yaml", " ".join(BUILD), "clean r.yaml"):
        limited = ["sh", "-c", 'ulimit -v 2000000; exec "$@"', "sh", *PATCHKIT, *command.split()]
        result = subprocess.run(limited, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
    assert len(list(Path(".patchkit/r/set-aside").rglob("model.gguf"))) == 1


def test_a_warning_or_a_guess_is_no_diagnosis():
    error = "a.cu:3:1: error: use of undeclared identifier 'cudaFoo'\n"
    assert diagnose(error).symbol == "cudaFoo"
    assert diagnose("a.cu:1:1: warning: unknown type name 'hipblasDatatype_t'\na.cu:2:1: error: expected ';'\n") is None
    assert diagnose("a.cu:1:1: error: no member named 'size'; did you mean 'out of memory'?\n") is None
