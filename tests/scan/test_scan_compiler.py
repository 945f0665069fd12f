"""`--fix` with the real compiler in the loop, and the table of names against the real headers."""

# ruff: noqa: E501  (each sample of source text stays on one line)
import re
from pathlib import Path

from helpers import contents, edit, recipe, write
from scanning import CUDA, HIP_LIST, INCLUDE, SHIM, add, append, findings, healthy_tree  # noqa: F401

from patchkit.ggml.rocm import Rocm, table
from patchkit.support import process
from patchkit.toolchain.probe import proven_compiler

ONLY_THE_COMPILER_SEES = """\
void dropped(cudaEvent_t * event) {
    cudaEventCreateWithFlags(event, 0);
}
int old(hipDeviceProp_t properties) {
#if CUDART_VERSION < 9000
    return properties.longGone;
#else
    return properties.major;
#endif
}
hipblasStatus_t product(hipblasHandle_t h, const float ** a, const void ** b, void ** c) {
    return cublasGemmBatchedEx(h, {}, {}, 1, 1, 1, b, a, HIP_R_32F, 1, b, HIP_R_32F, 1, b, c, HIP_R_32F, 1, 1, HIP_R_32F, {});
}
bool same(int a, int b) { memcpy(&a, &b, 1); return !memcmp(&a, &b, 4); }
__device__ float streamed(const float * p) { return __bfloat162float(__float2bfloat16(__ldcs(p))); }
__device__ int odd(int v) { return __any_sync(1u << v, v); }
template <int n> __device__ int lanes() { return n; }
__device__ int wave() { return lanes<warpSize>(); }
"""


def only_source(tree, text):
    """Each source costs seconds, so the toy's own is taken out."""
    (tree / CUDA / "ggml-cuda.cu").unlink(missing_ok=True)
    return add(tree, INCLUDE + text)


def test_errors_that_only_the_compiler_sees_are_cured_until_it_accepts_all(cli, fork, tree, rocm):
    append(tree, SHIM, "#include <hipblas/hipblas.h>\n#define cublasGemmBatchedEx hipblasGemmBatchedEx\n")
    edit(tree / HIP_LIST, "add_library", "add_compile_options(-Werror -Wall)\nadd_library")
    only_source(tree, ONLY_THE_COMPILER_SEES)
    assert "No compiler has checked" in cli("scan", tree, "--fix", "--no-compiler", "-o", "cures").text
    assert not Path("cures").exists()

    fork.commit()
    assert "the compiler accepts every HIP file" in cli("scan", recipe(fork), "--fix").text
    assert {Path(name).stem.partition("-")[2] for name in contents("patches/r")} == {
        "discard-results",
        "other-branch-for-code-for-an-old-CUDA",
        "convert-argument-8-of-cublasGemmBatchedEx",
        "convert-argument-19-of-cublasGemmBatchedEx",
        "constant-wave-size",
        "include-cstring",
        "include-hip_bf16",
        "stand-in-for-ldcs",
        "stand-in-for-any_sync",
    }
    assert set(cli("check", "r.yaml", "--json").states) == {"applies"}


def test_a_cure_that_does_not_compile_is_dropped_and_the_rest_is_handed_over(cli, fork, tree, rocm):
    only_source(tree, "void f() { (void) cudaDeviceSynchronize(1, 2); (void) cudaGetLastError(); }\nint n = unknown;\n")
    fork.commit()
    outcome = cli("scan", recipe(fork), "--fix", "--json", code=6)
    assert list(contents("patches/r")) == ["0001-alias-cudaGetLastError.yaml"]
    assert outcome.errors == {("unmapped-symbol", "cudaDeviceSynchronize"), ("compile-error", "")}
    assert "accepts" not in outcome.text
    assert "`patchkit refresh r.yaml --new NAME`" in outcome.text


def test_an_unknown_name_is_one_error_whatever_surrounds_it(cli, tree, rocm):
    only_source(tree, "int rotated(int * p);\nint f(int n) { return rotatd(n); }\n")
    assert findings(cli("scan", tree, "--fix", "-o", "cures", "--json", code=6)) == [("compile-error", "error")]

    only_source(
        tree, "__device__ int f() {\n#ifdef __HIP_DEVICE_COMPILE__\nreturn unknown;\n#endif\nreturn 1 / 0;\n}\n"
    )
    assert findings(cli("scan", tree, "--fix", "-o", "cures", "--json", code=6)) == [("compile-error", "error")]


def test_a_flag_that_would_load_code_does_not_reach_the_compiler(cli, tree, rocm):
    edit(tree / HIP_LIST, "add_library", "add_compile_options(-fplugin=absent.so -ffast-math -Werror)\nadd_library")
    only_source(tree, "__device__ float lowest() { return -__builtin_inff(); }\n")
    assert "the compiler accepts every HIP file" in cli("scan", tree, "--fix", "-o", "cures").text
    assert list(contents("cures")) == ["0001-drop-fast-math.patch"]


def with_late_switch(tree, switch):
    """As in llama.cpp, where ggml-common.h includes one of ROCm's headers before the shim is read."""
    edit(tree / SHIM, "#include <hip/hip_runtime.h>", f"#define {switch} 1\n#include <hip/hip_runtime.h>")
    edit(tree / CUDA / "common.cuh", '#include "vendors/hip.h"', '#include <hip/hip_fp16.h>\n#include "vendors/hip.h"')
    return only_source(tree, "__device__ int vote(int v) { return __ballot_sync(~0ull, v); }\n")


def test_a_switch_that_comes_too_late_does_not_take_rocm_7s_builtins_away(cli, tree, rocm):
    with_late_switch(tree, "HIP_DISABLE_WARP_SYNC_BUILTINS")
    assert "the compiler accepts every HIP file" in cli("scan", tree, "--fix", "-o", "cures").text
    assert not Path("cures").exists()

    edit(tree / CUDA / "common.cuh", "#include <hip/hip_fp16.h>", "")
    assert cli("scan", tree, "--json", code=6).errors == {("unmapped-symbol", "__ballot_sync")}


def test_a_switch_that_comes_too_late_for_rocm_6_is_given_in_cmake(cli, tree, rocm6):
    with_late_switch(tree, "HIP_ENABLE_WARP_SYNC_BUILTINS")
    assert cli("scan", tree, "--json", code=6).errors == {("unmapped-symbol", "__ballot_sync")}
    assert "the compiler accepts every HIP file" in cli("scan", tree, "--fix", "-o", "cures").text
    assert list(contents("cures")) == ["0001-enable-warp-builtins-in-cmake.patch"]


def test_a_header_that_a_cure_adds_is_not_misled_by_a_late_switch(cli, tree, rocm6):
    only_source(with_late_switch(tree, "HIP_ENABLE_WARP_SYNC_BUILTINS"), "nv_bfloat162 pair;\n")
    assert "the compiler accepts every HIP file" in cli("scan", tree, "--fix", "-o", "cures").text
    assert list(contents("cures")) == ["0001-alias-nv_bfloat162.yaml"]


def test_the_table_agrees_with_the_real_headers(any_rocm, tmp_path):
    installed, tabled = Rocm(any_rocm.rocm, any_rocm.rocm_file("include")), Rocm(any_rocm.rocm)
    assert [name for name in table() if installed.has_counterpart(name) != tabled.has_counterpart(name)] == []

    absent = {name for name, row in table().items() if row.hip_name == name and not tabled.has_counterpart(name)}
    headers = "".join(f"#include <hip/hip_{name}.h>\n" for name in ("runtime", "fp16", "bf16"))
    uses = "".join(f"#ifndef {name}\nusing ::{name};\n#endif\n" for name in sorted(absent))
    write(".", {"names.hip": f"{headers}namespace probe {{\n{uses}}}\n"})
    flags = ["-fsyntax-only", "--cuda-host-only", "-ferror-limit=0", "-fno-spell-checking", "-D__HIP_PLATFORM_AMD__"]
    result = process.run(any_rocm.command([proven_compiler(any_rocm, ("gfx1100",)), *flags, "names.hip"], tmp_path))
    assert set(re.findall(r"no member named '(\w+)'", result.output)) == absent
