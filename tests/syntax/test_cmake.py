"""The CMake interpreter, by itself and against what CMake really does."""

# ruff: noqa: E501  (each sample of source text stays on one line)
import json
import os
import subprocess
from pathlib import Path

import pytest
from helpers import edit, need, recipe, write
from releases import folder_of
from scanning import HIP_LIST, INCLUDE, add, healthy_tree  # noqa: F401

from patchkit.build.compile_commands import read_gpu_commands
from patchkit.ggml.backend import read_backend
from patchkit.ggml.layout import Layout
from patchkit.ggml.setting import Setting
from patchkit.support import process
from patchkit.support.trees import Folder
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.interpreter import Interpreter
from patchkit.syntax.cmake.presets import preset_variables
from patchkit.toolchain.probe import proven_compiler

FILES = dict.fromkeys(["a.cu", "b.cu", "sub/c.cu"], "")


def sources(script, **options):
    root = write("tree", FILES | {"CMakeLists.txt": f"{script}\nadd_library(t ${{S}})\n"})
    interpreter = Interpreter(Folder(root), options, lambda folder: Liveness.LIVE)
    interpreter.run("")
    return interpreter.model.targets["t"]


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


def presets(*listed, include=()):
    return json.dumps({"version": 4, "include": list(include), "configurePresets": list(listed)})


def test_a_preset_is_read_as_cmake_reads_it():
    need("cmake")
    first = {"name": "first", "hidden": True, "cacheVariables": {"A": "first", "B": True, "C": "first"}}
    second = {"name": "second", "cacheVariables": {"A": "second", "D": {"type": "BOOL", "value": False}, "E": "second"}}
    own = {"name": "own", "inherits": ["first", "second"], "cacheVariables": {"C": None, "E": "own"}}
    files = {
        "CMakeLists.txt": 'cmake_minimum_required(VERSION 3.23)\nproject(p NONE)\nfile(WRITE seen "${A} ${B} ${C} ${D} ${E}")',
        "CMakePresets.json": presets(own, include=["cmake/first.json"]),
        "cmake/first.json": presets(first, include=["second.json"]),
        "cmake/second.json": presets(second),
        "CMakeUserPresets.json": presets({"name": "mine", "inherits": "own"}),
    }
    root = write("tree", files)
    subprocess.run(["cmake", "-S", root, "-B", "out", "--preset=mine"], check=True, capture_output=True)
    read = preset_variables(Folder(root), "mine")
    assert " ".join(read.get(name, "") for name in "ABCDE") == (root / "seen").read_text() == "first TRUE  FALSE own"


@pytest.mark.parametrize(
    "text", ["{", "[]", presets({"name": "other"}), presets({"name": "p", "inherits": "p"}, include=["../../x", "CMakePresets.json"])]
)  # fmt: skip
def test_a_faulty_preset_is_left_for_cmake_to_refuse(text):
    assert preset_variables(Folder(write("tree", {"CMakePresets.json": text})), "p") == {}


@pytest.mark.parametrize("way", ["preset: lean", "project: wrapper", "project: wrapper_with_preset, preset: lean"])
def test_code_that_a_preset_or_a_wrapping_project_turns_off_raises_nothing(cli, fork, tree, way):
    option = 'option(GGML_EXTRA "" ON)\nif(GGML_EXTRA)\nadd_compile_definitions(EXTRA)\nendif()\n'
    edit(tree / HIP_LIST, "add_library", f"{option}add_library")
    add(tree, INCLUDE + "#ifdef EXTRA\nint n = cudaFoo();\n#endif\n")
    fork.commit({"CMakePresets.json": presets({"name": "lean", "cacheVariables": {"GGML_EXTRA": "OFF"}})})
    wrapper = "if(GGML_HIP AND {})\nset(GGML_EXTRA OFF)\nendif()\nadd_subdirectory(${{PATCHKIT_TREE}} tree)\n"
    write("wrapper", {"CMakeLists.txt": wrapper.format("UNIX")})
    write("wrapper_with_preset", {"CMakeLists.txt": wrapper.format("LEAN")})
    write("wrapper_with_preset", {"CMakePresets.json": presets({"name": "lean", "cacheVariables": {"LEAN": True}})})

    assert cli("scan", recipe(fork, extra=f"build: {{{way}}}\n"), "--json").errors == set()
    assert cli("scan", recipe(fork, extra="build: {}\n"), "--json", code=6).errors == {("unmapped-symbol", "cudaFoo")}


@pytest.mark.parametrize(
    ("before", "after", "is_defined"),
    [
        ("add_compile_definitions(LEAN)", "", True),
        ("add_definitions(-DLEAN=1)", "", True),
        ("", "target_compile_definitions(ggml-hip PRIVATE LEAN)", True),
        ("", "add_compile_definitions(LEAN)", False),
        ("", "target_compile_definitions(own PRIVATE LEAN)", False),
    ],
)
def test_a_wrapping_project_defines_macros_as_in_cmake(cli, fork, tree, before, after, is_defined):
    add(tree, INCLUDE + "#ifndef LEAN\nint n = cudaFoo();\n#endif\n")
    fork.commit({})
    write("wrapper", {"CMakeLists.txt": f"{before}\nadd_subdirectory(${{PATCHKIT_TREE}} tree)\n{after}\n"})
    outcome = cli("scan", recipe(fork, extra="build: {project: wrapper}\n"), "--json", code=0 if is_defined else 6)
    assert (("unmapped-symbol", "cudaFoo") not in outcome.errors) == is_defined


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
