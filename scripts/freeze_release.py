"""Records what a release offers and stores, for tests/test_release.py to hold every later version to.

Run it with the Python in which that release is installed, from outside its checkout:

    RELEASE_VENV/bin/python scripts/freeze_release.py tests/fixtures/releases/COMMIT
"""

import dataclasses
import enum
import inspect
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click

import patchkit
from patchkit.cli.main import cli

ROOT = "@ROOT@"
"""Stands in the stored files for the folder in which they were made."""

_CMAKE = """\
cmake_minimum_required(VERSION 3.14)
project(tool NONE)
add_custom_target(tool ALL COMMAND mkdir -p bin COMMAND cp ${CMAKE_SOURCE_DIR}/tool.sh bin/tool)
"""
# Dies at its fourth rename: the plan and two of the three files are then in place.
_KILLED = """
import os, sys
from patchkit.cli.main import main
renames = []
def count(event, arguments):
    if event == "os.rename" and "__pycache__" not in str(arguments[0]):
        renames.append(arguments)
        if len(renames) == 4:
            os.kill(os.getpid(), 9)
sys.addaudithook(count)
main()
"""


def commands(group, prefix=""):
    found = {}
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            found |= commands(command, f"{prefix}{name} ")
            continue
        options = {}
        arguments = []
        for parameter in command.params:
            shape = {"required": parameter.required, "many": parameter.multiple or parameter.nargs == -1}
            if isinstance(parameter, click.Argument):
                arguments.append(shape)
                continue
            shape |= {"switch": parameter.is_flag, "choices": list(map(str, getattr(parameter.type, "choices", [])))}
            options |= dict.fromkeys(parameter.opts, shape)
        found[prefix + name] = {"arguments": arguments, "options": options}
    return found


def parameters(function):
    return [
        {"name": parameter.name, "kind": parameter.kind.name, "default": _default(parameter)}
        for parameter in inspect.signature(function).parameters.values()
    ]


def _default(parameter):
    if parameter.default is parameter.empty:
        return None
    return repr(parameter.default)


def public(value):
    if not isinstance(value, type):
        return {"parameters": parameters(value)}
    if issubclass(value, enum.Enum):
        return {"members": {member.name: member.value for member in value}}
    methods = {name: parameters(method) for name, method in inspect.getmembers(value, inspect.isfunction)}
    described = {"methods": {name: method for name, method in methods.items() if not name.startswith("_")}}
    if dataclasses.is_dataclass(value) or issubclass(value, Exception):
        described["parameters"] = parameters(value)
    if issubclass(value, Exception):
        described["exit_code"] = value.exit_code
    return described


def interface():
    return {"commands": commands(cli), "python": {name: public(getattr(patchkit, name)) for name in patchkit.__all__}}


def numbered_lines(name, middle):
    lines = [f"{name} line {number}\n" for number in range(1, 10)]
    lines[4] = f"{middle}\n"
    return "".join(lines)


def make_upstream(folder):
    """Two commits, whose ids are the same wherever they are made. The second changes the middle of a and b."""
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "patchkit tests", f"GIT_{role}_EMAIL": "tests@patchkit.invalid"}
        env[f"GIT_{role}_DATE"] = "@1700000000 +0000"
    folder.mkdir(parents=True)
    (folder / "CMakeLists.txt").write_text(_CMAKE)
    (folder / "tool.sh").write_text("#!/bin/sh\necho built\n")
    (folder / "tool.sh").chmod(0o755)
    for tag, middle in (("v1", "base"), ("v2", "upstream")):
        for name in "ab":
            (folder / name).write_text(numbered_lines(name, middle))
        for command in ("init -q -b main", "add -A", f"commit -q -m {tag}", f"tag {tag}"):
            subprocess.run(["git", *command.split()], cwd=folder, env=env, check=True)


def _project(root):
    make_upstream(root / "upstream")
    (root / "patches").mkdir()
    for name in "ab":
        hunk = f"@@ -4,3 +4,3 @@\n {name} line 4\n-base\n+patched\n {name} line 6\n"
        (root / f"patches/{name}.patch").write_text(f"--- a/{name}\n+++ b/{name}\n{hunk}")
    recipe = "patchkit: 1\nsource: {git: upstream, pin: v1}\npatches: [patches]\nbuild: {variant: cpu}\n"
    (root / "r.yaml").write_text(recipe)


def _run(root, command, code, start=("-m", "patchkit")):
    env = os.environ | {"PATCHKIT_CACHE": str(root / "cache")}
    result = subprocess.run([sys.executable, *start, *command.split()], cwd=root, env=env, capture_output=True)
    assert result.returncode == code, result.stderr.decode()


def work_folder(root):
    """Built, then edited by its user."""
    _run(root, "apply r.yaml --until build", 0)
    (root / ".patchkit/r/src/b").write_text(numbered_lines("b", "patched") + "an edit\n")


def stopped_bump(root):
    """The first conflict is resolved, and the second waits."""
    _run(root, "bump r.yaml --to v2", 3)
    (root / ".patchkit/r/src/a").write_text(numbered_lines("a", "resolved"))
    _run(root, "bump r.yaml --continue", 3)


def interrupted_write(root):
    (root / "tree").mkdir()
    for name in "ab":
        (root / "tree" / name).write_text(numbered_lines(name, "base"))
    (root / "patches/c.patch").write_text("--- /dev/null\n+++ b/c/new\n@@ -0,0 +1 @@\n+new\n")
    _run(root, "patch tree patches", -9, start=("-c", _KILLED))


def stored(scene):
    """The files that a scene leaves, but for upstream, the cache, and CMake's own."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name).resolve()
        _project(root)
        scene(root)
        files = {}
        for path in sorted(root.rglob("*")):
            parts = path.relative_to(root).parts
            is_cmakes = "build" in parts and "bin" not in parts
            if path.is_file() and parts[0] not in ("upstream", "cache") and not is_cmakes:
                text = path.read_bytes().decode(errors="surrogateescape").replace(str(root), ROOT)
                files["/".join(parts)] = {"text": text, "executable": os.access(path, os.X_OK)}
        return files


def main():
    output = Path(sys.argv[1])
    output.mkdir(parents=True, exist_ok=True)
    records = {scene.__name__: stored(scene) for scene in (work_folder, stopped_bump, interrupted_write)}
    for name, record in (records | {"interface": interface()}).items():
        (output / f"{name}.json").write_text(json.dumps(record, indent=1) + "\n")


if __name__ == "__main__":
    main()
