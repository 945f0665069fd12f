"""A cure never makes working code worse, and reads like a maintainer's patch."""

# ruff: noqa: E501  (each sample of source text stays on one line)
import subprocess
from pathlib import Path

import pytest
from helpers import contents, edit, need, write
from scanning import CUDA, CUDA_LIST, HIP_LIST, INCLUDE, SHIM, add, append, healthy_tree  # noqa: F401

BACK_END = """\
#include <cstdio>
#include <cstdlib>
enum { GGML_OP_ADD, GGML_OP_SORT };
struct ggml_tensor { int op, size; };
void sort_with_library(ggml_tensor * dst);
#ifndef GGML_USE_HIP
void sort_with_library(ggml_tensor * dst) { dst->size = 0; }
#endif
static void toy_sort(ggml_tensor * dst) {
    CALL
}
void toy_compute(ggml_tensor * dst) {
    switch (dst->op) {
        case GGML_OP_ADD:
            dst->size++;
            break;
        case GGML_OP_SORT:
            toy_sort(dst);
            break;
    }
}
static bool toy_supports_op(int device, const ggml_tensor * op) {
    return op->op >= device;
}
int main() {
    for (ggml_tensor tensor = {GGML_OP_ADD, 1}; tensor.op <= GGML_OP_SORT; tensor.op++) {
        std::printf("%d", toy_supports_op(0, &tensor));
    }
}
"""


def test_an_operation_that_hip_loses_is_no_longer_claimed(cli, tree):
    need("c++")
    add(tree, BACK_END.replace("CALL", "sort_with_library(dst);"))
    assert "GGML_OP_SORT runs on the CPU" in cli("scan", tree, "--fix", "-o", "cures").text
    cli("patch", tree, "cures")
    for macro, claimed in (("-DGGML_USE_HIP", b"10"), ("-DCUDA", b"11")):
        subprocess.run(["c++", macro, "-xc++", tree / CUDA / "extra.cu", "-o", "program"], check=True)
        assert subprocess.check_output(["./program"]) == claimed


@pytest.mark.parametrize(
    "text",
    [
        BACK_END.replace("CALL", "if (dst->size > 9) { sort_with_library(dst); }"),
        BACK_END.replace("CALL", "if (dst->size < 9) { return; }\n    sort_with_library(dst);"),
        BACK_END.replace("CALL", "sort_with_library(dst);").replace("dst->size++;\n            break;", "dst->size++;"),
        BACK_END.replace("CALL", "sort_with_library(dst);").replace("supports_op", "has"),
    ],
    ids=["some cases", "early return", "fall through", "no supports_op"],
)
def test_no_abort_is_written_that_could_be_reached_or_costs_working_cases(cli, tree, text):
    assert "have supports_op refuse the case" in cli("scan", add(tree, text), "--fix", "-o", "cures", code=6).text
    assert not Path("cures").exists()


@pytest.mark.parametrize(
    ("condition", "is_cured"),
    [("info.peer_access", True), ("canAccessPeer", True), ("fast_copy_available(cc)", True)]
    + [(name, False) for name in ("direction", "has_bias", "use_mask", "peer", "no_peer_access", "peer_accessor")],
)
def test_only_a_question_about_the_hardware_marks_a_fast_path(cli, tree, condition, is_cured):
    add(
        tree,
        INCLUDE
        + f"void f() {{\n    if ({condition}) {{\n        cudaNoSuchThing();\n        return;\n    }}\n    slow();\n}}\n",
    )
    cli("scan", tree, "--fix", "-o", "cures", code=0 if is_cured else 6)


@pytest.mark.parametrize(
    ("other", "is_cured"), [("*p = 0; // no error here", True), ("GGML_UNUSED(p); // *p = 0;", False)]
)
def test_the_other_branch_is_judged_by_its_code(cli, tree, other, is_cured):
    add(
        tree,
        INCLUDE
        + f"void f(int * p) {{\n#if !defined(__CUDA_ARCH__)\n*p = cudaNoSuchThing();\n#else\n{other}\n#endif\n}}\n",
    )
    cli("scan", tree, "--fix", "-o", "cures", code=0 if is_cured else 6)


@pytest.mark.parametrize(
    ("beside", "entry"), [({}, "more/*.cu"), ({"more/nvidia.cu": "void unused() {}\n"}, "more/sort.cu")]
)
def test_a_glob_is_written_unless_it_brings_in_what_hip_does_not_need(cli, tree, beside, entry):
    edit(tree / CUDA_LIST, '"*.cu"', '"*.cu" "*/*.cu"')
    append(tree, HIP_LIST, "# TODO: sort.cu is the last resort\n")
    write(
        tree / CUDA, beside | {"more/sort.cu": "void sort() {}\n", "extra.cu": "void sort();\nvoid f() { sort(); }\n"}
    )
    cli("scan", tree, "--fix", "-o", "cures")
    cli("patch", tree, "cures")
    assert f'"../ggml-cuda/{entry}"' in (tree / HIP_LIST).read_text()


def test_a_run_of_aliases_is_one_patch(cli, tree):
    add(tree, INCLUDE + "nv_bfloat16 a;\nnv_bfloat162 b;\nint c = cudaDeviceReset();\n")
    cli("scan", tree, "--fix", "-o", "cures")
    assert list(contents("cures")) == ["0001-aliases.yaml"]
    assert "Map 3 CUDA names in the HIP shim." in Path("cures/0001-aliases.yaml").read_text()
    assert cli("patch", tree, "cures", "--json").states == ["applies"]
    assert (tree / SHIM).read_text().count("hip_bf16.h") == 1
    assert cli("scan", tree, "--json").json["findings"] == []


@pytest.mark.parametrize(("mask", "code"), [("0xFFFFFFFFULL", 0), ("0x1FFFFFFFFULL", 6), ("lanes", 6)])
def test_a_mask_asks_for_64_lanes_by_its_value_and_not_its_suffix(cli, tree, mask, code):
    calls = f"__shfl_down_sync(~0u, v, 1) + __shfl_down_sync({mask}, v, 1)"
    add(tree, INCLUDE + f"__device__ int f(uint64_t lanes, int v) {{ return {calls}; }}\n")
    cli("scan", tree, "--rocm", "7.2", "--fix", "-o", "cures", code=code)
