"""The ways to build other than the tree's own CMake project: a wrapping project, a preset, plain commands."""

import ctypes
import json
import os
import subprocess
from pathlib import Path

import pytest
from helpers import PATCHKIT, RULES, contents, edit, need, recipe, write

from patchkit.ggml.layout import Layout
from patchkit.ggml.options import backend_switches
from patchkit.support.trees import Folder

HEAD = "cmake_minimum_required(VERSION 3.21)\nproject(p C)\n"
HIP = Path(".patchkit/r/build/hipblas-gfx1100")
CPU = Path(".patchkit/r/build/cpu")
WRAPPER = """\
cmake_minimum_required(VERSION 3.21)
project(wrapper CXX)
option(WITH_RADEON "" OFF)
set(GGML_HIP ${WITH_RADEON} CACHE BOOL "" FORCE)
add_subdirectory(sources/fork)
file(WRITE ${CMAKE_SOURCE_DIR}/generated.h "#define GREETING \\"wrapped\\"\\n")
add_executable(own own.cpp)
set_target_properties(own PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/elsewhere)
"""
OWN = '#include <cstdio>\n#include "generated.h"\nint main() { std::puts(GREETING); }\n'
MAKEFILE = """\
libfork.so: kernel.hip
\t$(HIPCXX) -shared -fPIC $(addprefix --offload-arch=,$(GPU_TARGETS)) -nogpuinc -nogpulib -x hip $< -o $@
"""
KERNEL = "__attribute__((device)) int lanes = 32;\n"


def output_of(*argv):
    return subprocess.check_output([*PATCHKIT, "run", "r.yaml", "--", *argv], text=True)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('option(WREN_GGML_HIP "" OFF)\nset(GGML_HIP ${WREN_GGML_HIP} CACHE BOOL "" FORCE)', {"WREN_GGML_HIP": "ON"}),
        ('option(RADEON "" OFF)\nif(RADEON AND NOT WIN32)\nset(GGML_HIP ON)\nendif()', {"RADEON": "ON"}),
        ('option(RADEON "" OFF)\nif(NOT RADEON)\nset(GGML_HIP OFF CACHE BOOL "" FORCE)\nendif()', {"RADEON": "ON"}),
        ('option(RADEON "" OFF)\nif(RADEON)\nmessage(x)\nelse()\nset(GGML_HIP OFF)\nendif()', {"RADEON": "ON"}),
        ('option(A "" OFF)\nset(B ${A})\nset(GGML_HIP "${B}")', {"A": "ON"}),
        ('option(ALL "" OFF)\noption(ROCM "" OFF)\nif(ALL OR ROCM)\nset(GGML_HIP ON)\nendif()', {"ROCM": "ON"}),
        (
            'set(GPU none CACHE STRING "")\nif(GPU STREQUAL "cuda")\nset(GGML_CUDA ON)\nset(GGML_HIP OFF)\n'
            'elseif("${GPU}" STREQUAL "rocm")\nset(GGML_HIP ON)\nendif()',
            {"GPU": "rocm"},
        ),
        (
            'option(GPU "" OFF)\noption(ROCM "" OFF)\nif(GPU)\nif(ROCM)\nset(GGML_HIP ON)\nendif()\nendif()',
            {"GPU": "ON", "ROCM": "ON"},
        ),
        (
            'macro(forward own theirs)\noption(${own} "" OFF)\nset(${theirs} ${${own}})\nendmacro()\n'
            "forward(WREN_RED GGML_HIP)",
            {"WREN_RED": "ON"},
        ),
        ('option(GGML_OTHER_BACK_END "" OFF)\nif(GGML_OTHER_BACK_END)\nset(GGML_HIP ON)\nendif()', {}),
        ('option(SD_HIPBLAS "" OFF)', {"SD_HIPBLAS": "ON"}),
        ('option(NVIDIA "" OFF)\nif(NVIDIA)\nset(GGML_HIP OFF)\nendif()\noption(P_HIP_GRAPHS "" OFF)', {}),
    ],
)
def test_a_projects_own_switch_is_found_whatever_its_name(script, expected):
    tree = Folder(write("tree", {"CMakeLists.txt": script, "ggml/CMakeLists.txt": 'option(GGML_HIP "" OFF)'}))
    assert backend_switches(tree, Layout("ggml/src"), "hipblas") == {"GGML_HIP": "ON", **expected}


def test_a_wrapping_project_is_built_and_never_written_to(cli, fork, warm_rocm):
    write("wrapper", {"CMakeLists.txt": WRAPPER, "own.cpp": OWN, "sources/fork/hello.cpp": "an old checkout"})
    before = contents("wrapper")
    recipe(fork, [RULES], "build: {gpu_targets: gfx1100, project: wrapper, tree_at: sources/fork}\n")
    build = ["apply", "r.yaml", "--until", "build"]
    cli(*build)
    assert (HIP / "bin/libggml-hip.so").exists()
    assert output_of("own") == "wrapped\n"
    assert contents("wrapper") == before
    assert "nothing to compile" in cli(*build).text

    edit("wrapper/own.cpp", "puts(GREETING)", 'puts("edited")')
    cli(*build)
    assert output_of("own") == "edited\n"
    assert "ggml-cuda.cu" not in (HIP / "build.log").read_text()
    assert "back end was not enabled" in cli(*build, "-D", "WITH_RADEON=OFF", code=6).text


def test_a_project_in_the_recipes_own_folder_finds_the_tree_by_a_variable(cli, repo):
    need("cmake", "ninja")
    repo.commit({"main.c": "int main(void) { return 0; }\n"})
    write(".", {"CMakeLists.txt": HEAD + "add_executable(tool ${PATCHKIT_TREE}/main.c)\n"})
    recipe(repo, extra="build: {variant: cpu, project: .}\n")
    cli("apply", "r.yaml", "--until", "build")
    assert "nothing to compile" in cli("apply", "r.yaml", "--until", "build").text
    assert not (CPU / "patchkit-tree/.patchkit/r").exists()


def test_a_preset_gives_defaults_that_the_recipe_overrides(cli, repo):
    need("cmake", "ninja")
    variables = {"CMAKE_BUILD_TYPE": "MinSizeRel", "A": "preset", "B": "preset"}
    presets = [
        {"name": "small", "binaryDir": "${sourceDir}/out", "generator": "Unix Makefiles", "cacheVariables": variables},
        {"name": "bare"},
    ]
    script = HEAD.replace(" C)", " NONE)") + 'file(WRITE ${CMAKE_BINARY_DIR}/seen "${CMAKE_BUILD_TYPE} ${A} ${B}")\n'
    repo.commit(
        {"CMakeLists.txt": script, "CMakePresets.json": json.dumps({"version": 3, "configurePresets": presets})}
    )
    recipe(repo, extra="build: {variant: cpu, preset: small, cmake: {B: recipe}}\n")
    cli("apply", "r.yaml", "--until", "build")
    assert (CPU / "seen").read_text() == "MinSizeRel preset recipe"
    assert not Path(".patchkit/r/src/out").exists()
    edit("r.yaml", "small", "absent")
    assert '"bare"' in cli("apply", "r.yaml", "--until", "build", code=6).text


def test_commands_must_make_hip_code_for_each_target(cli, fork, rocm):
    fork.commit({"Makefile": MAKEFILE, "kernel.hip": KERNEL})
    recipe(fork, [RULES], "build: {commands: [[make]], outputs: [libfork.so]}\n")
    build = ["apply", "r.yaml", "--until", "build", "--gpu-targets", "gfx1030,gfx1100"]
    cli(*build)
    assert Path(".patchkit/r/build/hipblas-gfx1030-gfx1100/bin/libfork.so").exists()
    assert not Path(".patchkit/r/src/libfork.so").exists()
    edit("r.yaml", "[make]", "[make, GPU_TARGETS=gfx1100]")
    assert "libfork.so has no code for gfx1030" in cli(*build, code=6).text
    edit("r.yaml", "[make, GPU_TARGETS=gfx1100]", "[cc, -shared, -xc, /dev/null, -o, libfork.so]")
    assert "no HIP code in libfork.so" in cli(*build, code=6).text
    said = cli("run", "r.yaml", "--", "x", code=2).text
    assert "the build in use is older than the recipe" in said
    assert "none to choose from" in said


def test_commands_build_again_after_any_change_and_go_on_after_a_failure(cli, repo, tmp_path):
    need("make", "cc")
    makefile = "out/libv.so: v.c\n\tcc -shared v.c -o $@\n"  # it does not know of the header
    repo.commit({"Makefile": makefile, "v.c": '#include "v.h"\nint v(void) { return V; }\n', "v.h": "#define V 1\n"})
    commands = f"[[mkdir, out], [test, -e, {tmp_path}/ready], [make]]"
    extra = f"build: {{variant: cpu, commands: {commands}, outputs: ['out/*.so']}}\n"
    build = ["apply", recipe(repo, extra=extra), "--until", "build"]
    assert "ready` exited with 1" in cli(*build, code=6).text
    Path("ready").touch()
    cli(*build)
    assert "nothing to compile" in cli(*build).text

    write(".", {"two.patch": repo.diff({"v.h": "#define V 2\n"})})
    recipe(repo, ["two.patch"], extra)
    cli(*build)
    assert ctypes.CDLL(os.path.abspath(CPU / "bin/libv.so")).v() == 2
    edit("r.yaml", "out/*.so", "libv.so")
    assert "did not make libv.so" in cli(*build, code=6).text
    edit("r.yaml", "[make]", "[no-such-make]")
    assert "no-such-make is not in the toolchain" in cli(*build, code=5).text


def test_the_matrix_sweeps_commands(cli, repo):
    repo.commit({"README": ""})
    commands = "[[sh, -c, 'echo \"$PATCHKIT_VARIANT $CMAKE_ARGS\" > said', '; no shell']]"
    extra = f"build: {{variant: cpu, commands: {commands}, outputs: said}}\nmatrix: {{cmake: [{{N: 1}}, {{N: 2}}]}}\n"
    cli("apply", recipe(repo, extra=extra), "--all", "--until", "build")
    said = [path.read_text().split() for path in sorted(Path(".patchkit/r/build").glob("*/bin/said"))]
    assert [(words[0], words[-1]) for words in said] == [("cpu", "-DN=1"), ("cpu", "-DN=2")]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("tree_at: a", "`project`, which is missing"),
        ("project: absent", "'absent' is not a folder"),
        ("project: ., tree_at: ../a", "leaves its folder"),
        ("commands: [make all], outputs: a", "each command is a list"),
        ("commands: [[make]]", "needs `outputs`"),
        ("outputs: a", "`commands`, which is missing"),
        ("commands: [[make]], outputs: a, preset: p", "which `commands` replaces"),
    ],
)
def test_keys_that_would_be_ignored_are_refused(cli, repo, keys, said):
    assert said in cli("matrix", recipe(repo, extra=f"build: {{variant: cpu, {keys}}}\n", pin="v1"), code=2).text


def test_the_cache_key_follows_a_wrappers_content_and_not_its_place(cli, repo):
    def key(folder):
        recipe(repo, extra=f"build: {{variant: cpu, project: {folder}}}\n", pin="v1")
        return cli("matrix", "r.yaml").json["include"][0]["cache_key"]

    write(".", {"a/x.c": "1", "b/x.c": "1", "b/build/CMakeCache.txt": "", "c/x.c": "2"})
    assert key("a") == key("b") != key("c")
    os.truncate(write("c", {"model.gguf": ""}) / "model.gguf", 2**32)
    assert "model.gguf is too large" in cli("matrix", "r.yaml", code=2).text
