"""Text suspects, and the real compiler decides."""

from pathlib import Path

import pytest
from helpers import edit, recipe
from scanning import CUDA, CUDA_LIST, HIP_LIST, INCLUDE, add, findings, healthy_tree  # noqa: F401

# Each compiles and links, and each is an error to the text.
UNKNOWN_TO_THE_TEXT = (
    "#define DECLARE(name) static int name() { return 0; }\nDECLARE(cudaOwn)\nint own() { return cudaOwn(); }\n"
)
NEVER_CALLED = "static bool wanted() { return false; }\nvoid sort();\nvoid f() { if (wanted()) { sort(); } }\n"
CALLED = "void sort();\nvoid f() { sort(); }\n"


def apply(cli, fork, *flags, code=0):
    fork.commit()
    path = recipe(fork, extra="build: {gpu_targets: gfx1100}\n")
    return cli("apply", path, "--until", "preflight", "--json", *flags, code=code)


def with_unlisted_source(tree, caller):
    edit(tree / CUDA_LIST, '"*.cu"', '"*.cu" "more/*.cu"')
    add(tree, "void sort() {}\n", "more/sort.cu")
    return add(tree, caller, "caller.cu")


def test_what_the_compiler_clears_is_a_note_and_gets_no_cure(cli, fork, tree, rocm):
    add(with_unlisted_source(tree, NEVER_CALLED), INCLUDE + UNKNOWN_TO_THE_TEXT)
    assert len(cli("scan", tree, "--json", code=6).errors) == 2
    outcome = apply(cli, fork)
    assert sorted(findings(outcome)) == [("missing-instance", "note"), ("unmapped-symbol", "note")]
    assert outcome.text.index("suspect: ") < outcome.text.index("\nconfigure\n")
    assert cli("scan", tree, "--fix", "-o", "cures", "--json").errors == set()
    assert not Path("cures").exists()


@pytest.mark.parametrize("flags", [(), ("--skip", "preflight")])
def test_what_the_compiler_confirms_stops_the_run_before_the_other_files(cli, fork, tree, rocm, flags):
    add(tree, INCLUDE + "int a = cudaFoo();\n")
    add(tree, "int b = unknown;\n", "other.cu")
    outcome = apply(cli, fork, *flags, code=6)
    assert outcome.errors == {("unmapped-symbol", "cudaFoo")}
    assert "the compiler agrees: use of undeclared identifier 'cudaFoo'" in outcome.text


def test_a_link_that_would_fail_is_confirmed_by_symbols_though_the_text_is_unsure(cli, fork, tree, rocm):
    with_unlisted_source(tree, CALLED)
    edit(tree / HIP_LIST, "add_library", "list(APPEND TOY_SOURCES $ENV{NOTHING})\nadd_library")
    assert findings(cli("scan", tree, "--json")) == [("missing-instance", "warning")]
    outcome = apply(cli, fork, code=6)
    assert outcome.errors == {("missing-instance", "sort.cu")}
    assert "nothing in the build defines sort()" in outcome.text

    add(tree, "#define MAKE(end) void so##end() {}\nMAKE(rt)\n")
    assert findings(apply(cli, fork)) == [("missing-instance", "note")]


def test_what_only_the_code_generator_minds_is_put_before_it(cli, fork, tree, rocm):
    only_cuda = "__device__ int pick(int);\n#ifndef GGML_USE_HIP\n__device__ int pick(int n) { return n; }\n#endif\n"
    add(tree, INCLUDE + only_cuda + "__global__ void k(int * p) { *p = pick(*p); }\n")
    assert apply(cli, fork, code=6).errors == {("missing-function", "pick")}


def test_with_no_compiler_in_reach_the_text_has_the_last_word(cli, fork, tree):
    add(tree, INCLUDE + "int a = cudaFoo();\n")
    outcome = apply(cli, fork, code=6)
    assert outcome.errors == {("unmapped-symbol", "cudaFoo")}
    assert "the compiler could not be asked" in outcome.text


def test_an_error_that_may_come_from_unread_flags_gets_no_cure(cli, fork, tree, rocm):
    edit(tree / HIP_LIST, "add_library", "add_compile_definitions($<$<BOOL:1>:LEAN>)\nadd_library")
    add(tree, INCLUDE + "#ifndef LEAN\nint a = cudaDeviceReset();\n#endif\n")
    outcome = apply(cli, fork, "--fix")
    assert (outcome.errors, outcome.json["written"]) == (set(), [])


def test_what_fix_has_compiled_is_not_compiled_again_by_the_preflight(cli, fork, rocm):
    edit(fork.path / HIP_LIST, "add_library", "set(CMAKE_HIP_STANDARD 17)\nadd_library")  # as in ggml
    fork.commit()
    assert "Next: patchkit apply r.yaml\n" in cli("init", fork.path, "--fix", "-o", "r.yaml").text
    assert "2 checks (host, gfx1100); 2 passed before" in cli("apply", "r.yaml", "--until", "preflight").text
