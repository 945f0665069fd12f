"""Each kind of fault that text shows: found, cured, and not raised where HIP does not see it."""

# ruff: noqa: E501  (each sample of source text stays on one line)
import subprocess
from pathlib import Path

import pytest
from helpers import contents, edit, need, recipe, write
from scanning import CUDA, CUDA_LIST, HIP_LIST, INCLUDE, SHIM, add, append, findings, healthy_tree  # noqa: F401

from patchkit.ggml.setting import Setting
from patchkit.stages.scan import needs_rocm_7
from patchkit.support.trees import Folder

PTX = 'asm volatile("mov.u32 %0, %%laneid;" : "=r"(*p));'
WIDE_SHUFFLE = "__device__ float wide(float v) { return __shfl_down_sync(~0ull, v, 1, 32); }\n"
# Text for a new source, the ROCm that it fails on, and the finding.
CURABLE = {
    "shuffle": ("__device__ int f1(int v) { return __shfl_down_sync(~0u, v, 1); }\n", "6.4", "unmapped-symbol"),
    "vote": ("__device__ unsigned f2(int v) { return __ballot_sync(~0u, v) + __all_sync(~0u, v); }\n", "6.4", "unmapped-symbol"),
    "syncwarp": ("__global__ void f3() { __syncwarp(); }\n", "6.4", "unmapped-symbol"),
    "mask": ("#define ALL 0xffffffff\n__device__ int f4(int v) { return __any_sync(ALL, v); }\n", "7.2", "warp-sync-builtins"),
    "mask-variable": ("__device__ int f5(unsigned m, int v) { return __shfl_sync(m, v, 0, 32); }\n", "7.2", "warp-sync-builtins"),
    "reduction": (
        "__device__ int f16(int v) {\n#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800\nreturn __reduce_add_sync(~0u, v);\n#else\nreturn v;\n#endif\n}\n",
        "7.2",
        "warp-sync-builtins",
    ),
    "bytewise": ("__device__ int f6(int v) { return __vsubss4(v, 1); }\n", "7.2", "unmapped-symbol"),
    "warp-size": (
        "#ifdef GGML_USE_HIP\n__global__ void f7(int * p) { constexpr int n = warpSize; p[n] = __AMDGCN_WAVEFRONT_SIZE; }\n#endif\n",
        "7.2",
        "warp-size",
    ),
    "ptx": (
        f"__global__ void f8(int * p) {{\n#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800\n{PTX}\n#else\n*p = 0;\n#endif\n}}\n",
        "7.2",
        "inline-ptx",
    ),
    "prefetch": (
        '__global__ void f15(int * p) {\n    if (*p) asm volatile("prefetch.global.L2 [%0];" :: "l"(p + abs(*p))); else *p = 1;\n}\n',
        "7.2",
        "inline-ptx",
    ),
    "unused-header": ("#include <cooperative_groups/reduce.h>\n", "7.2", "nvidia-header"),
    "old-cuda": (
        "int f9(cudaPointerAttributes a) {\n#if CUDART_VERSION >= 10000\nreturn a.type;\n#else\nreturn a.memoryType;\n#endif\n}\n",
        "7.2",
        "old-cuda-branch",
    ),
    "halves": (
        "cublasStatus_t f10(half * p) { return cublasHgemmStridedBatched(0, {}, {}, 1, 1, 1, p, p, 1, 0, p, 1, 0, p, p, 1, 0, 1); }\n",
        "7.2",
        "unmapped-symbol",
    ),
    "kernel-pointer": (
        "template <int a, int b> __global__ void k11() {}\n"
        "cudaError_t f11() { return cudaFuncSetAttribute(k11<1, 2>, cudaFuncAttributeMaxDynamicSharedMemorySize, 1); }\n",
        "7.2",
        "unmapped-symbol",
    ),
    "bf16": ("#include <cuda_bf16.h>\nnv_bfloat16 * f12;\n", "7.2", "nvidia-header"),
    "nvidia-shim": ('#include "vendors/cuda.h"\n', "7.2", "nvidia-header"),
    "cuda-only-function": (
        "#ifndef GGML_USE_HIP\nvoid sorted() {}\n#endif\nvoid sorted();\nenum { GGML_OP_SORT };\nstruct ggml_tensor { int op; };\n"
        "void f13(ggml_tensor * dst) { switch (dst->op) { case GGML_OP_SORT: sorted(); break; } }\n"
        "bool toy_supports_op(const ggml_tensor * op) {\n    return op != nullptr;\n}\n",
        "7.2",
        "missing-function",
    ),
    "hipblas-type": ("#ifdef GGML_USE_HIP\n#include <hipblas/hipblas.h>\nhipblasDatatype_t f14;\n#endif\n", "7.2", "hipblas-7-type"),
}  # fmt: skip


def spoil(tree, *names):
    write(tree, {f"{CUDA}/vendors/cuda.h": "#include <cuda_runtime.h>\n"})
    for name in names:
        add(tree, INCLUDE + CURABLE[name][0], f"{name}.cu")
    return tree


@pytest.mark.parametrize("name", CURABLE)
def test_it_is_found_and_its_cure_is_needed_until_it_is_cured(cli, tree, name):
    _, rocm, kind = CURABLE[name]
    outcome = cli("scan", spoil(tree, name), "--rocm", rocm, "--json", code=6)
    assert (kind, f"{CUDA}/{name}.cu") in {(found["kind"], found["file"]) for found in outcome.json["findings"]}
    cli("scan", tree, "--rocm", rocm, "--fix", "-o", "cures")
    # On the other ROCm too, every patch is needed: none may be retired for the sake of the toolchain in use.
    other = {"6.4": "7.2", "7.2": "6.4"}[rocm]
    assert set(cli("patch", tree, "cures", "--rocm", other, "--json").states) == {"applies"}
    assert cli("scan", tree, "--rocm", rocm, "--json").json["findings"] == []


def test_the_compiler_accepts_the_cures_on_either_rocm(cli, tree, any_rocm):
    add(spoil(tree), INCLUDE + "".join(text for text, _, _ in CURABLE.values()))
    outcome = cli("scan", tree, "--fix", "-o", "cures", "--gpu-targets", "gfx90a", "--json")
    assert "the compiler accepts every HIP file for gfx90a" in outcome.text
    assert outcome.json["notices"] == []


def as_cuda_sees_it(tree):
    stubs = write(
        "stubs", dict.fromkeys(["cstdlib", "cuda_runtime.h", "cuda_bf16.h", "cooperative_groups/reduce.h"], "")
    )
    command = ["cpp", "-x", "c++", "-P", "-nostdinc", f"-I{stubs}", "-D__CUDA_ARCH__=890", "-DCUDART_VERSION=12000"]
    sources = sorted(str(path) for path in (tree / CUDA).glob("*.cu"))
    return [subprocess.run([*command, source], capture_output=True, check=True).stdout.split() for source in sources]


@pytest.mark.parametrize("rocm", ["6.4", "7.2"])
def test_the_cures_leave_what_cuda_compiles_unchanged(cli, tree, rocm):
    need("cpp")
    add(spoil(tree, *CURABLE), INCLUDE + "__device__ int f(int x) { return __shfl_xor_sync(~0, x, 1); }\n")
    before = as_cuda_sees_it(tree)
    cli("scan", tree, "--rocm", rocm, "--fix", "-o", "cures")
    cli("patch", tree, "cures")
    assert as_cuda_sees_it(tree) == before


@pytest.mark.parametrize(
    "text",
    [
        '#if __has_include(<cub/cub.cuh>)\n#include <cub/cub.cuh>\n#endif\n#if __has_include("nccl.h")\nint a = cudaFoo();\n#endif\n',
        f"static __device__ void unused(int * p) {{ {PTX} }}\n",
        '__global__ void amd(int * p) { asm volatile("v_mov_b32 %0, 1" : "=v"(*p)); }\n',
        "#ifdef __AMDGCN_WAVEFRONT_SIZE\nint lanes = __AMDGCN_WAVEFRONT_SIZE;\n#endif\n",
        "__device__ int f(int x) { const int n = warpSize; return __expf(x) + n; }\n",
        "#ifndef GGML_USE_HIP\nvoid sorted() {}\n#else\nvoid sorted() {}\n#endif\nvoid f() { sorted(); }\n",
        "#ifndef GGML_USE_HIP\nvoid sorted() {}\n#endif\nvoid sorted();\nstatic void unused() { sorted(); }\n",
        "void f(int x) {\n#ifdef __gfx90a__\nif (x) {\n#else\n{\n#endif\n}\n}\n",
        WIDE_SHUFFLE,
    ],
)  # fmt: skip
def test_what_compiles_raises_nothing(cli, tree, text):
    assert findings(cli("scan", add(tree, INCLUDE + text), "--rocm", "7.2", "--json")) == []


@pytest.mark.parametrize("rocm", ["6.4", "7.2"])
@pytest.mark.parametrize("call", ["__ballot_sync({}, v)", "__shfl_down_sync({}, v, 1)"])
def test_no_stand_in_narrows_a_call_that_asks_for_the_whole_wave(cli, tree, call, rocm):
    add(tree, INCLUDE + f"__device__ int f(int v) {{ return {call.format('~0u')} + {call.format('~0ull')}; }}\n")
    assert "no safe cure" in cli("scan", tree, "--rocm", rocm, "--fix", "-o", "cures", code=6).text
    assert not Path("cures").exists()


def test_the_active_mask_counts_the_same_lanes_as_the_votes(cli, tree):
    add(tree, INCLUDE + "__device__ int f(int v) { return __any_sync(__activemask(), v); }\n")
    assert findings(cli("scan", tree, "--rocm", "7.2", "--json")) == []

    add(tree, INCLUDE + "__device__ int g(int v) { return __all_sync(~0u, v); }\n", "narrow.cu")
    cli("scan", tree, "--rocm", "7.2", "--fix", "-o", "cures")
    assert [name.rpartition("-")[2] for name in contents("cures")] == [
        "all_sync.yaml",
        "activemask.yaml",
        "any_sync.yaml",
    ]
    assert set(cli("patch", tree, "cures", "--rocm", "7.2", "--json").states) == {"applies"}


def test_an_fp8_type_is_gated_on_the_rocm_that_brought_it(cli, tree):
    gated = "#if HIP_VERSION >= {}\n#include <hip/hip_fp8.h>\n__hip_fp8_e4m3 scale;\n#endif\n"
    add(tree, INCLUDE + gated.format(60200000))
    assert findings(cli("scan", tree, "--rocm", "6.4", "--json")) == []
    assert findings(cli("scan", tree, "--rocm", "6.2", "--json", code=6)) == [("fp8-gate", "error")]
    cli("scan", tree, "--rocm", "6.2", "--fix", "-o", "cures")
    assert cli("patch", tree, "cures", "--rocm", "7.2", "--json").states == ["applies"]
    assert (tree / CUDA / "extra.cu").read_text() == INCLUDE + gated.format(60300000)


def test_ptx_that_computes_is_left_to_a_person_beside_a_prefetch_that_is_cured(cli, tree):
    add(spoil(tree, "prefetch"), INCLUDE + f"__global__ void f(int * p) {{ {PTX} }}\n")
    outcome = cli("scan", tree, "--fix", "-o", "cures", "--json", code=6)
    assert [found["file"] for found in outcome.json["findings"]] == [f"{CUDA}/extra.cu"]
    assert "+    (void) (p + abs(*p));" in Path("cures/0001-guard-prefetch.patch").read_text()


def test_braces_that_fail_on_one_family_name_it(cli, tree):
    add(tree, INCLUDE + "void f(int x) {\n#ifndef __gfx90a__\nif (x) {\n#endif\n}\n}\n")
    assert findings(cli("scan", tree, "--gpu-targets", "gfx1100", "--json")) == []
    assert "compiled for gfx90a" in cli("scan", tree, "--gpu-targets", "gfx90a,gfx1100", code=6).text
    assert findings(cli("scan", tree, "--json")) == [("unbalanced-braces", "warning")]


def test_an_alias_is_hipifys_and_goes_into_musas_shim_where_musa_has_the_name(cli, tree):
    musa = f"{CUDA}/vendors/musa.h"
    write(tree, {musa: "#define cudaSuccess musaSuccess\n"})
    add(tree, INCLUDE + "cudaError f() { cudaDeviceSynchronize(); return cudaProfilerStart(); }\n")
    cli("scan", tree, "--fix", "-o", "cures")
    cli("patch", tree, "cures")
    assert "#define cudaError hipError_t\n" in (tree / SHIM).read_text()
    assert (tree / musa).read_text().split() == (
        "#define cudaDeviceSynchronize musaDeviceSynchronize #define cudaSuccess musaSuccess".split()
    )


def test_a_guard_is_preferred_to_an_alias_that_only_rocm_7_has(cli, fork):
    cli("scan", fork.path, "--rocm", "7.2", "--fix", "-o", "cures")
    assert list(contents("cures")) == ["0001-guard-cudaMemcpy3DPeerAsync.yaml", "0002-event-create-with-flags.yaml"]


def test_dp4a_goes_to_the_trees_wrapper(cli, tree):
    add(tree, INCLUDE + "__device__ int f(int a) { return __dp4a(a, a, 0); }\n")
    cli("scan", tree, "--fix", "-o", "cures", code=6)
    append(tree, f"{CUDA}/common.cuh", "static __device__ int ggml_cuda_dp4a(int a, int b, int c) { return c; }\n")
    cli("scan", tree, "--fix", "-o", "cures")
    assert "#define __dp4a ggml_hip_dp4a<ggml_cuda_dp4a>" in Path("cures/0001-stand-in-for-dp4a.yaml").read_text()


def with_instances(tree, externs, dispatch="void run() { blend_case<2, 8>(); }\n"):
    edit(tree / CUDA_LIST, '"*.cu"', '"*.cu" "template-instances/*.cu"')
    declaration = (
        "template <int a, int b> void blend_case() {}\n#define DECL_BLEND_CASE(a, b) template void blend_case<a, b>()\n"
    )
    add(tree, INCLUDE + declaration + externs, "blend.cuh")
    add(tree, f'#include "blend.cuh"\n{dispatch}', "blend.cu")
    return add(tree, '#include "../blend.cuh"\nDECL_BLEND_CASE(2, 8);\n', "template-instances/blend-2.cu")


@pytest.mark.parametrize(
    ("externs", "severity"),
    [
        ("extern DECL_BLEND_CASE(2, 8);\n", "error"),
        ("#define ALL(n) extern DECL_BLEND_CASE(2, (n)/2);\nALL(16)\n", "error"),
        ("#ifndef GGML_USE_HIP\nextern DECL_BLEND_CASE(2, 8);\n#endif\n", "note"),
        ("extern DECL_BLEND_CASE(4, 8);\n#ifndef GGML_USE_HIP\nextern DECL_BLEND_CASE(2, 8);\n#endif\n", "note"),
    ],
)
def test_an_instance_is_missed_only_if_hip_sees_it_declared_extern(cli, tree, externs, severity):
    outcome = cli("scan", with_instances(tree, externs), "--json", code={"error": 6, "note": 0}[severity])
    assert findings(outcome) == [("missing-instance", severity)]


@pytest.mark.parametrize(("condition", "severity"), [("1", "error"), ("!defined(GGML_USE_HIP)", "note")])
def test_an_instance_macro_that_stands_for_several_is_followed(cli, tree, condition, severity):
    macros = (
        f"#if {condition}\n#define DECL_BLEND(n) DECL_BLEND_CASE(n, 4); DECL_BLEND_CASE(n, 8)\n"
        "#define DECL_BLEND_EXTERN(n) extern DECL_BLEND_CASE(n, 4); extern DECL_BLEND_CASE(n, 8)\n"
        "DECL_BLEND_EXTERN(2);\n#else\n#define DECL_BLEND(n)\n#endif\n"
    )
    add(with_instances(tree, macros), '#include "../blend.cuh"\nDECL_BLEND(2);\n', "template-instances/blend-2.cu")
    outcome = cli("scan", tree, "--json", code={"error": 6, "note": 0}[severity])
    assert findings(outcome) == [("missing-instance", severity)]


@pytest.mark.parametrize(
    ("dispatch", "is_called"),
    [
        ("template <int a, int b> void other_case() {}\nvoid run() { other_case<2, 8>(); }\n", False),
        ("void run() { blend_case<2, 4>(); }\n", False),
        ("#define ONE(a) blend_case<a, (a) * 4>();\n#define ALL() ONE(1) ONE(2)\nvoid run() { ALL() }\n", True),
        ("template <int a> static void pick() { blend_case<a, 8>(); }\nvoid run() { pick<2>(); }\n", True),
        ("template <int a> static void pick() { blend_case<a, 8>(); }\nvoid run() { pick<3>(); }\n", False),
        ("DECL_BLEND_CASE(2, 8);\nvoid run() { blend_case<2, 8>(); }\n", False),
    ],
)  # fmt: skip
def test_an_instance_is_called_by_its_name_and_arguments(cli, tree, dispatch, is_called):
    outcome = cli(
        "scan", with_instances(tree, "extern DECL_BLEND_CASE(2, 8);\n", dispatch), "--json", code=6 * is_called
    )
    assert bool(outcome.errors) == is_called


def test_the_older_cmake_layout_is_cured_in_hips_own_block(cli, tree):
    blocks = (
        'if (GGML_CUDA)\n  file(GLOB FOR_CUDA "ggml-cuda/*.cu" "ggml-cuda/more/*.cu")\n'
        "  add_compile_definitions(GGML_CUDA_TOY=3)\nendif()\n"
        'if (GGML_HIP)\n  file(GLOB FOR_HIP "ggml-cuda/*.cu")\n  add_compile_definitions(GGML_USE_HIP)\n{}endif()\n'
        "add_library(ggml ${{FOR_CUDA}} ${{FOR_HIP}})\n"
    )
    write(tree, {HIP_LIST: None, CUDA_LIST: None, "ggml/src/CMakeLists.txt": blocks.format("")})
    add(tree, "int part() { return 1; }\n", "more/part.cu")
    add(tree, INCLUDE + "int part();\nint f() { return part() + GGML_CUDA_TOY; }\n")
    cli("scan", tree, "--fix", "-o", "cures")
    cli("patch", tree, "cures")
    added = '  file(GLOB MORE_HIP_SOURCES "ggml-cuda/more/*.cu")\n  list(APPEND FOR_HIP ${MORE_HIP_SOURCES})\n  add_compile_definitions(GGML_CUDA_TOY=3)\n'
    assert (tree / "ggml/src/CMakeLists.txt").read_text() == blocks.format(added)


def test_sources_that_a_target_names_itself_are_joined_by_the_missing_ones_and_their_language(cli, tree, tmp_path):
    need("cmake", "g++")
    cmake = (
        "cmake_minimum_required(VERSION 3.21)\nproject(toy CXX)\n"
        "if (GGML_CUDA)\n  add_library(ggml SHARED ggml-cuda/first.cu ggml-cuda/part.cu)\n"
        "  set_source_files_properties(ggml-cuda/first.cu PROPERTIES LANGUAGE CUDA)\nendif()\n"
        "if (GGML_HIP)\n  add_library(ggml SHARED ggml-cuda/first.cu # the only one\n  )\n"
        "  if (UNIX)\n    set_source_files_properties(ggml-cuda/first.cu PROPERTIES LANGUAGE CXX)\n  endif()\n"
        "  add_compile_definitions(GGML_USE_HIP)\n  target_link_options(ggml PRIVATE -Wl,--no-undefined)\nendif()\n"
    )
    write(tree, {HIP_LIST: None, CUDA_LIST: None, "ggml/src/CMakeLists.txt": cmake})
    add(tree, "int part();\nint f() { return part(); }\n", "first.cu")
    add(tree, "int part() { return 1; }\n", "part.cu")
    cli("scan", tree, "--fix", "-o", "cures")
    cli("patch", tree, "cures")
    assert (tree / "ggml/src/CMakeLists.txt").read_text().startswith(cmake.partition("if (GGML_HIP)")[0])
    subprocess.run(["cmake", "-S", tree / "ggml/src", "-B", tmp_path / "built", "-DGGML_HIP=ON"], check=True)
    subprocess.run(["cmake", "--build", tmp_path / "built"], check=True)


def test_a_source_that_only_a_missing_source_calls_is_listed_too(cli, tree):
    edit(tree / CUDA_LIST, '"*.cu"', '"*.cu" "more/*.cu"')
    add(tree, "int outer();\nint f() { return outer(); }\n")
    add(tree, "int inner();\nint outer() { return inner(); }\n", "more/outer.cu")
    add(tree, "int inner() { return 1; }\n", "more/inner.cu")
    cli("scan", tree, "--fix", "-o", "cures")
    cli("patch", tree, "cures")
    assert "more/outer.cu" in (tree / HIP_LIST).read_text()
    assert findings(cli("scan", tree, "--json")) == []


def test_a_target_joins_its_siblings_in_the_shim(cli, tree):
    append(tree, SHIM, "#if defined(__gfx1150__) || defined(__gfx1151__)\n#define RDNA3_5\n#endif\n")
    assert findings(cli("scan", tree, "--gpu-targets", "gfx1151,gfx90a", "--json")) == []
    assert "none of its lists" in cli("scan", tree, "--gpu-targets", "gfx1201").text
    assert "review list-gfx1152.patch" in cli("scan", tree, "--gpu-targets", "gfx1152", "--fix", "-o", "cures").text
    assert cli("patch", tree, "cures", "--json").states == ["applies"]
    assert findings(cli("scan", tree, "--gpu-targets", "gfx1152", "--json")) == []


def test_an_option_that_the_tree_lacks_is_a_warning(cli, tree):
    assert findings(cli("scan", tree, "-D", "GGML_HIP=ON", "--json")) == []
    assert "The switch for HIP is GGML_HIP" in cli("scan", tree, "-D", "GGML_HIPBLAS:BOOL=ON").text


def test_rocwmma_on_a_card_without_matrix_cores_is_a_warning(cli, tree):
    add(tree, INCLUDE + "#include <rocwmma/rocwmma.hpp>\n")
    assert findings(cli("scan", tree, "--gpu-targets", "gfx1100,gfx90a", "--json")) == []
    assert findings(cli("scan", tree, "--gpu-targets", "gfx1030", "--json")) == [("rocwmma", "warning")]


def test_an_error_that_rocm_7_does_not_have_says_so(cli, tree):
    assert not needs_rocm_7(Folder(tree), Setting())
    add(tree, INCLUDE + WIDE_SHUFFLE)
    assert "ROCm 7 does not have this error" in cli("scan", tree, "--rocm", "6.4", code=6).text
    assert needs_rocm_7(Folder(tree), Setting())
    cli("scan", tree, "--rocm", "6.4", "--fix", "-o", "cures")
    assert list(contents("cures")) == ["0001-enable-warp-builtins.yaml"]

    add(tree, INCLUDE + WIDE_SHUFFLE.replace("ull", "u"))
    assert "ROCm 7 does not" not in cli("scan", tree, "--rocm", "6.4", code=6).text
    assert not needs_rocm_7(Folder(tree), Setting())


def test_a_patch_is_needed_while_the_use_is_in_a_header_outside_the_back_end(cli, fork, tree):
    write(tree, {"ggml/src/extra.h": "inline void wait() { cudaDeviceSynchronize(); }\n"})
    add(tree, INCLUDE + '#include "extra.h"\n')
    fork.commit()
    cli("scan", recipe(fork), "--fix")
    assert cli("check", "r.yaml", "--json").states == ["applies"]


def test_one_cause_in_many_files_is_shown_once(cli, tree):
    for number in range(8):
        add(tree, INCLUDE + "int a = cudaFoo();\n", f"k{number}.cu")
    outcome = cli("scan", tree, "--json", code=6)
    assert len(outcome.json["findings"]) == 8
    text = cli("scan", tree, code=6).text
    assert text.count("cudaFoo") == 1
    assert "in 7 more places" in text
