"""With no compiler, an error is only what nothing unread could change."""

# ruff: noqa: E501  (each sample of source text stays on one line)
import pytest
from helpers import edit, recipe, write
from scanning import CUDA, CUDA_LIST, HIP_LIST, INCLUDE, add, append, findings, healthy_tree  # noqa: F401

SORT = "${CMAKE_CURRENT_SOURCE_DIR}/../ggml-cuda/more/sort.cu"


def with_cmake(tree, code):
    """The target is made at @, or else after the code."""
    before, _, after = code.partition("@")
    edit(tree / HIP_LIST, "add_library", f"{before}\nadd_library")
    return append(tree, HIP_LIST, f"{after}\n")


@pytest.mark.parametrize(
    ("code", "is_error"),
    [
        ("message(STATUS HIP)@set_target_properties(ggml-hip PROPERTIES POSITION_INDEPENDENT_CODE ON)", True),
        ("file(STRINGS more.txt UNUSED)\nadd_library(other STATIC ${UNUSED})", True),
        ("file(STRINGS more.txt MORE)\nlist(APPEND TOY_SOURCES ${MORE})", False),
        ("aux_source_directory(../ggml-cuda/more TOY_SOURCES)", False),
        (f"list(APPEND TOY_SOURCES $<$<BOOL:${{UNIX}}>:{SORT}>)", False),
        (f"@set_property(TARGET ggml-hip APPEND PROPERTY SOURCES {SORT})", False),
        ("@a_function_of_some_package(ggml-hip)", False),
        ("include($ENV{HOME}/more.cmake)", False),
        ("set(N a)\nwhile(N)\nlist(POP_FRONT N n)\nlist(APPEND TOY_SOURCES ${n}.cu)\nendwhile()", False),
        ("function(f)\ncmake_parse_arguments(A \"\" \"\" FILES ${ARGN})\ntarget_sources(ggml-hip PRIVATE ${A_FILES})\nendfunction()@f(FILES x)", False),
        (f"list(APPEND TOY_SOURCES {SORT})\nif(CMAKE_HIP_COMPILER_VERSION VERSION_LESS 9)\nlist(REMOVE_ITEM TOY_SOURCES {SORT})\nendif()", False),
    ],
)  # fmt: skip
def test_a_source_is_surely_missing_only_if_no_command_could_add_it(cli, tree, code, is_error):
    edit(tree / CUDA_LIST, '"*.cu"', '"*.cu" "more/*.cu"')
    add(tree, "void sort() {}\n", "more/sort.cu")
    add(tree, "void sort();\nvoid f() { sort(); }\n")
    assert bool(cli("scan", with_cmake(tree, code), "--json", code=6 * is_error).errors) == is_error


@pytest.mark.parametrize(
    ("code", "severity"),
    [
        ("add_compile_definitions($<$<CONFIG:Debug>:LEAN> $<$<BOOL:${UNIX}>:OTHER>)", "error"),
        ("add_library(other a.c)\nset_target_properties(other PROPERTIES COMPILE_DEFINITIONS LEAN)", "error"),
        ("add_compile_definitions($<$<BOOL:${UNIX}>:LEAN>)", "warning"),
        ("set_source_files_properties(../ggml-cuda/extra.cu PROPERTIES COMPILE_FLAGS -DLEAN)", "warning"),
        ("@set_property(TARGET ggml-hip APPEND PROPERTY COMPILE_DEFINITIONS LEAN=1)", "warning"),
        ("add_compile_options(-include compat.h)", "warning"),
        ("execute_process(COMMAND flags OUTPUT_VARIABLE FLAGS)\nadd_compile_options(${FLAGS})", "warning"),
        ("if(CMAKE_HIP_COMPILER_VERSION VERSION_LESS 9)\nset(D LEAN)\nendif()\nadd_compile_definitions(${D})", "warning"),
        ("macro(m)\nadd_compile_definitions(LEAN)\nendmacro()\nfunction(f)\nif($ENV{X})\nreturn()\nendif()\nm()\nendfunction()\nf()", "warning"),
    ],
)  # fmt: skip
def test_a_macro_that_cmake_may_define_leaves_its_branch_in_doubt(cli, tree, code, severity):
    add(tree, INCLUDE + "#ifndef LEAN\nint n = cudaFoo();\n#endif\n")
    outcome = cli("scan", with_cmake(tree, code), "--json", code=6 * (severity == "error"))
    assert ("unmapped-symbol", severity) in findings(outcome)


@pytest.mark.parametrize(
    ("include", "severity"),
    [('"generated.h"', "warning"), ("CONFIG_HEADER", "warning"), ('"hip/hip_fp16.h"', "error"), ("<zlib.h>", "error")],
)
def test_a_header_that_was_not_read_may_define_what_follows_it(cli, tree, include, severity):
    add(tree, INCLUDE + f"int a = cudaBefore();\n#include {include}\nint b = cudaAfter();\n")
    add(tree, INCLUDE + "int c = cudaElsewhere();\n", "other.cu")
    found = {one["symbol"]: one["severity"] for one in cli("scan", tree, "--json", code=6).json["findings"]}
    assert [found[name] for name in ("cudaBefore", "cudaElsewhere", "cudaAfter")] == ["error", "error", severity]


ONLY_CUDA = "#ifndef GGML_USE_HIP\n{}\n#endif\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ONLY_CUDA.format("static void order_rows() {}") + "void f() { order_rows(); }\n", ["error"]),
        (ONLY_CUDA.format("static float cbrtf(float x) { return x; }") + "float f() { return cbrtf(1); }\n", ["warning"]),
        (ONLY_CUDA.format("static int __hmax(int x) { return x; }") + "int f() { return __hmax(1); }\n", []),
        (ONLY_CUDA.format("__global__ void __launch_bounds__(32) a() {}") + "__global__ void __launch_bounds__(32) b() {}\n", []),
        (ONLY_CUDA.format("void toy_sort() {}") + "#define MAKE(x) void toy_##x() {}\nMAKE(sort)\nvoid toy_sort();\nvoid f() { toy_sort(); }\n", ["warning"]),
    ],
)  # fmt: skip
def test_a_function_for_cuda_alone_is_an_error_unless_hip_may_have_its_own(cli, tree, text, expected):
    outcome = cli("scan", add(tree, INCLUDE + text), "--json", code=6 * (expected == ["error"]))
    assert [severity for _, severity in findings(outcome)] == expected


def test_a_target_of_the_projects_own_is_read_with_its_own_flags_and_cured_in_place(cli, tree):
    own = "add_library(own OBJECT older.cu unused.cu)\nset_source_files_properties(older.cu PROPERTIES LANGUAGE HIP)\n"
    older = "#include <hip/hip_runtime.h>\n#ifndef GGML_USE_HIP\nint a = cudaDeviceReset();\n#endif\n"
    write(tree, {"own/CMakeLists.txt": own, "own/older.cu": older, "own/unused.cu": "int b = cudaFoo();\n"})
    append(tree, "CMakeLists.txt", "add_subdirectory(own)\n")
    assert cli("scan", tree, "--json", code=6).errors == {("unmapped-symbol", "cudaDeviceReset")}
    cli("scan", tree, "--fix", "-o", "cures")
    assert cli("patch", tree, "cures", "--json").states == ["applies"]
    assert "#define cudaDeviceReset hipDeviceReset" in (tree / "own/older.cu").read_text()


@pytest.mark.parametrize(("wanted", "expected"), [(">=7", ["error"]), (">=6.3", ["warning"]), ("<7", []), ("6.4", [])])
def test_the_recipes_range_is_judged_with_no_rocm_installed(cli, fork, tree, wanted, expected):
    add(tree, INCLUDE + "hipblasDatatype_t type;\n")
    fork.commit()
    outcome = cli("scan", recipe(fork, extra=f'build: {{rocm: "{wanted}"}}\n'), "--json", code=6 * (wanted == ">=7"))
    assert [severity for _, severity in findings(outcome)] == expected


def test_the_next_command_installs_a_rocm_where_there_is_none(cli, fork):
    assert "Next: patchkit apply r.yaml --install-toolchain\n" in cli("init", fork.path, "-o", "r.yaml").text
