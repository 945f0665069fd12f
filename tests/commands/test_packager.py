"""A packager's whole build: the pin in a Makefile, sources laid into the tree, and a CMake project around it."""

import subprocess
from pathlib import Path

from helpers import contents, need, write

import patchkit

UPSTREAM = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.14)\nproject(up C)\nadd_library(engine engine.c)\n",
    "engine.c": "int engine(void) {\n    return 1;\n}\n",
    "tools/server/reply.c": "int reply(void) { return 10; }\n",
}
OWN = {
    "Makefile": "# The engine.\nENGINE_VERSION?=v1\n\nall:\n\tpatchkit apply r.yaml\n",
    "grpc/main.c": "#include <stdio.h>\nint engine(void), reply(void);\n"
    'int main(void) { printf("%d", engine() + reply()); }\n',
    "grpc/CMakeLists.txt": "add_executable(grpc-server main.c server/reply.c)\n"
    "target_link_libraries(grpc-server engine)\n",
    "wrapper/CMakeLists.txt": "cmake_minimum_required(VERSION 3.14)\nproject(own C)\n"
    "add_subdirectory(sources/engine)\nadd_subdirectory(sources/engine/tools/grpc-server)\n",
}
RECIPE = """\
patchkit: 1
source:
  git: upstream
  pin: {file: Makefile, variable: ENGINE_VERSION}
files:
  - {from: grpc, to: tools/grpc-server}
  - {from_tree: tools/server, to: tools/grpc-server/server}
patches: [patches]
build: {variant: cpu, project: wrapper, tree_at: sources/engine, targets: [grpc-server]}
"""


def answer():
    command = patchkit.tool_command("r.yaml", "grpc-server")
    return subprocess.check_output(command.argv, cwd=command.cwd, env=command.env, text=True)


def test_apply_bump_and_apply_again(cli, repo):
    need("cmake", "ninja", "cc")
    repo.commit(UPSTREAM)
    repo.git("tag", "v1")
    repo.series("patches/engine", {"engine.c": UPSTREAM["engine.c"].replace("1", "2")})
    write(".", OWN | {"r.yaml": RECIPE})
    wrapper = contents("wrapper")
    cli("apply", "r.yaml", "--until", "build")
    assert answer() == "12"

    repo.commit(
        {"engine.c": "// new\n" + UPSTREAM["engine.c"], "tools/server/reply.c": "int reply(void) { return 20; }\n"}
    )
    repo.git("tag", "v2")
    assert cli("bump", "r.yaml", "--to", "v2", "--json").states == ["carried"]
    assert Path("Makefile").read_text() == OWN["Makefile"].replace("=v1", "=v2")
    assert Path("r.yaml").read_text() == RECIPE

    cli("apply", "r.yaml", "--until", "build", "--strict")
    assert answer() == "22"
    assert contents("wrapper") == wrapper
    assert cli("clean", "r.yaml", "--json").json["warnings"] == []


def test_a_build_that_only_its_matrix_completes(cli, repo):
    repo.commit(UPSTREAM)
    keys = "build: {variant: cpu, commands: [[make]]}\nmatrix: {outputs: [a, b]}\n"
    write(".", {"r.yaml": f"patchkit: 1\nsource: {{git: upstream, pin: main}}\n{keys}"})
    assert len(cli("matrix", "r.yaml").json["include"]) == 2
    assert "`commands` needs `outputs`" in cli("apply", "r.yaml", code=2).text
