"""The CMake interpreter, by itself and against what CMake really does."""

# ruff: noqa: E501  (each sample of source text stays on one line)
import os
import subprocess
from pathlib import Path

import pytest
from helpers import need, write
from releases import folder_of

from patchkit.build.compile_commands import read_gpu_commands
from patchkit.ggml.backend import read_backend
from patchkit.ggml.layout import Layout
from patchkit.ggml.setting import Setting
from patchkit.support import process
from patchkit.support.trees import Folder
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.interpreter import Interpreter
from patchkit.toolchain.probe import proven_compiler

FILES = dict.fromkeys(["a.cu", "b.cu", "sub/c.cu"], "")


def sources(script, **options):
    root = write("tree", FILES | {"CMakeLists.txt": f"{script}\nadd_library(t ${{S}})\n"})
    interpreter = Interpreter(Folder(root), options, lambda folder: True)
    interpreter.run("")
    return interpreter.targets["t"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('file(GLOB S CONFIGURE_DEPENDS "*.cu")', "a.cu b.cu"),
        ('file(GLOB_RECURSE S "*.cu")\nlist(FILTER S EXCLUDE REGEX "b\\\\.cu$")', "a.cu sub/c.cu"),
        ("set(S a b)\nlist(TRANSFORM S APPEND .cu)\nlist(REMOVE_ITEM S a.cu)", "b.cu"),
        ("option(X text ON)\nif(NOT X)\nset(S a.cu)\nelseif(X AND (1 OR 0))\nset(S b.cu)\nelse()\nset(S)\nendif()", "b.cu"),
        ("if(1 OR 1 AND 0)\nset(S a.cu)\nendif()", ""),
        ("foreach(n a x b y)\nif(n STREQUAL x)\ncontinue()\nendif()\nlist(APPEND S ${n}.cu)\nif(n MATCHES b)\nbreak()\nendif()\nendforeach()", "a.cu b.cu"),
        ("function(f n)\nset(S ${n} PARENT_SCOPE)\nreturn()\nset(S b.cu PARENT_SCOPE)\nendfunction()\nF(a.cu)", "a.cu"),
        ("function(f)\nset(S a.cu)\nendfunction()\nmacro(m)\nlist(APPEND S ${ARGN})\nendmacro()\nf()\nm(b.cu)", "b.cu"),
        ("#[[\nset(S a.cu)\n]]\nstring(TOLOWER B n)\nset(of_b [=[b.cu]=])\nset(S ${of_${n}}) # a.cu", "b.cu"),
        ("if(1.10 VERSION_GREATER 1.9 AND EXISTS ${CMAKE_SOURCE_DIR}/a.cu)\nset(S a.cu)\nendif()", "a.cu"),
        ("function(f)\nf()\nf()\nendfunction()\nadd_library(t a.cu)\nf()", "a.cu"),
    ],
)  # fmt: skip
def test_the_sources_that_a_script_lists(script, expected):
    target = sources(script)
    assert sorted(target.sources) == expected.split()
    assert all(origin.liveness == Liveness.LIVE for origin in target.sources.values())


def test_what_only_a_real_run_could_tell_stays_in_doubt():
    target = sources("set(S a.cu)\nif(CMAKE_HIP_COMPILER_VERSION VERSION_LESS 17)\nlist(APPEND S b.cu)\nendif()")
    assert [origin.liveness for origin in target.sources.values()] == [Liveness.LIVE, Liveness.MAYBE]
    assert target.is_complete
    assert not sources("set(S $ENV{MORE}/a.cu)").is_complete


def assert_agrees(backend, database, root, ignored):
    """`ignored` are prefixes of the definitions that CMake or a package adds by itself."""
    commands = read_gpu_commands(database)
    assert sorted(backend.sources) == sorted(os.path.relpath(command.file, root) for command in commands)
    argv = commands[0].argv
    real = {word[2:] for word in argv if word.startswith("-D") and not word[2:].startswith(ignored)}
    sure = {name for name, origin in backend.definitions.items() if origin.liveness == Liveness.LIVE}
    assert sure <= real <= set(backend.definitions)
    folders = {os.path.relpath(word[2:], root) for word in argv if word.startswith(f"-I{root}")}
    assert folders == set(backend.include_folders)


def test_a_project_around_ggml_is_read_as_cmake_reads_it():
    need("cmake", "c++")
    ggml = "third/party/ggml/src"
    top = (
        "cmake_minimum_required(VERSION 3.21)\nproject(outer CXX)\noption(GGML_HIP text OFF)\n"
        "add_definitions(-DEARLY)\nadd_library(base INTERFACE)\ntarget_compile_definitions(base INTERFACE SHARED=1)\n"
        f"if(GGML_HIP)\nadd_subdirectory({ggml}/ggml-hip)\nendif()\nadd_compile_definitions(TOO_LATE)\n"
        "target_compile_definitions(hip PRIVATE OUTER $<$<CONFIG:Debug>:SLOW> $<$<CONFIG:Release>:FAST> INTERFACE USER)\n"
    )
    hip = (
        'file(GLOB S "../ggml-cuda/*.cu")\nadd_library(hip ${S})\nadd_compile_definitions(LATE=${SIZE})\n'
        "set_source_files_properties(${S} PROPERTIES LANGUAGE CXX)\ntarget_link_libraries(hip PRIVATE base)\n"
        "target_include_directories(hip PRIVATE ..)\n"
    )
    files = {"CMakeLists.txt": top, f"{ggml}/ggml-hip/CMakeLists.txt": hip, f"{ggml}/ggml-cuda/a.cu": ""}
    root = write("tree", files).absolute()
    flags = ["-DGGML_HIP=ON", "-DSIZE:STRING=4", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    subprocess.run(["cmake", "-S", root, "-B", "out", *flags], check=True, capture_output=True)
    backend = read_backend(Folder(root), Layout(ggml), "hipblas", Setting(cmake={"SIZE:STRING": "4"}))
    assert set(backend.definitions) == {"EARLY", "SHARED=1", "OUTER", "FAST", "LATE=4"}
    assert_agrees(backend, Path("out/compile_commands.json"), root, ("NDEBUG",))


def test_the_real_tree_is_read_as_its_real_compile_commands_have_it(llama, rocm, tmp_path):
    root = folder_of(llama)
    options = {"GGML_HIP_GRAPHS": "OFF", "GGML_CUDA_FORCE_MMQ": "ON", "GGML_CPU": "OFF", "LLAMA_BUILD_COMMON": "OFF"}
    options |= {f"LLAMA_BUILD_{part}": "OFF" for part in ("TESTS", "TOOLS", "EXAMPLES", "SERVER", "APP")}
    given = options | {
        "GGML_HIP": "ON",
        "CMAKE_HIP_COMPILER": proven_compiler(rocm, ("gfx1100",)),
        "CMAKE_HIP_ARCHITECTURES": "gfx1100",
        "CMAKE_PREFIX_PATH": rocm.prefix,
    }
    argv = ["cmake", "-S", root, "-B", "out", "-G", "Ninja", *(f"-D{name}={value}" for name, value in given.items())]
    result = process.run(rocm.command(argv, tmp_path, [root]))
    assert result.ok, result.output
    backend = read_backend(llama, Layout("ggml/src"), "hipblas", Setting(gpu_targets=("gfx1100",), cmake=options))
    assert_agrees(
        backend, tmp_path / "out/compile_commands.json", root, ("NDEBUG", "__HIP_", "USE_PROF", "ggml_hip_EX")
    )
