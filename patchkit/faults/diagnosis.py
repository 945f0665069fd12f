"""Knows the output of the usual ROCm build failures, and what cures each."""

import re
from typing import NamedTuple

from patchkit.toolchain.probe import TOOLCHAIN_FAULTS


class Diagnosis(NamedTuple):
    kind: str
    symbol: str
    cause: str
    cure: str


_CUDA_NAME = r"(?:make_)?(?:cuda|cublas|cu|CU|CUDA_|CUBLAS_|CU_|nv_|__nv_)[A-Za-z]\w*"
_UNKNOWN = r"(?:undeclared identifier|unknown type name|no template named) '"
# In order: the first sign that fits names the fault. `{}` in a text is the sign's first group.
_SIGNS = (
    (
        "two-rocm-installs",
        r"no matching function for call to '(hipStreamWaitEvent)'(?:.*\n){1,12}?/usr/include/hip/.*requires 3 arg"
        r"|/opt/rocm[\s\S]*no matching function for call to '(hip\w+)'(?:.*\n){1,12}?/usr/include/hip/.*candidate",
        "the headers of an old ROCm in /usr/include/hip hide those of the one in use",
        "Remove the old ROCm's packages. A patch is the wrong cure.",
    ),
    (
        "hipblas-7-type",
        _UNKNOWN + r"(hipblasDatatype_t|hipblas(?:Double)?Complex)'",
        "hipBLAS dropped {} in ROCm 7",
        "From HIP 6.5 on, use hipDataType and hipblasComputeType_t; or build with ROCm 6.",
    ),
    (
        "fp8-gate",
        _UNKNOWN + r"(__hip_fp8\w*_e[45]m[23])'",
        "{} came with ROCm 6.3, but the tree uses it from 6.2",
        "Gate it with `#if HIP_VERSION >= 60300000`, or use a newer ROCm.",
    ),
    (
        "missing-definition",
        _UNKNOWN + r"(GGML_CUDA_[A-Z0-9_]+)'",
        "{} is not defined in this build; often only CUDA's CMake file sets it",
        "Mirror the definition in ggml-hip/CMakeLists.txt.",
    ),
    (
        "unmapped-symbol",
        _UNKNOWN + f"({_CUDA_NAME})'",
        "the shim has no alias for {}",
        "Alias it in vendors/hip.h if this ROCm has it, else guard its use. `patchkit scan --fix` tries both.",
    ),
    (
        "nvidia-header",
        r"'((?:cuda|cublas|cub/|cooperative_groups|mma|nvml|nccl)[\w/]*(?:\.c?u?h)?)' file not found",
        "{} is NVIDIA's header",
        "Include common.cuh instead. If that is what includes it, the tree tests a HIP macro that it never defines.",
    ),
    (
        "warp-sync-builtins",
        r"(The mask must be a 64-bit integer)",
        "ROCm's own warp builtins were picked, and they want a 64-bit mask",
        "Define HIP_DISABLE_WARP_SYNC_BUILTINS before the HIP headers, so that the shim's macros are used.",
    ),
    (
        "macro-arguments",
        r"too (?:few|many) arguments provided to function-like macro(?:.*\n){1,12}?.*macro '(\w+)' defined",
        "the call does not fit the shim's macro {}",
        "Pass every argument; for a shuffle, the width.",
    ),
    (
        "missing-instance",
        r"undefined (?:reference to|symbol:) .?(?:void )?(ggml_cuda_\w+|mul_mat_\w+|launch_\w+)<",
        "an instance of {} is used, but HIP does not compile it",
        "Mirror CUDA's list in ggml-hip/CMakeLists.txt. If it was left out on purpose, guard its dispatch too.",
    ),
    (
        "local-memory",
        r"local memory \(\d+\) exceeds limit \(\d+\) in (?:function )?'?(\w*)",
        "a kernel needs more local memory than this GPU has",
        "Leave that instance out for HIP and guard its dispatch: one without the other fails to link.",
    ),
    (
        "rocwmma",
        r"(rocwmma)(?:.*\n){0,6}?.*Unsupported architecture|'(rocwmma)/[\w.-]+' file not found",
        "rocWMMA is missing, or does not support one of the targets",
        "Build with -D GGML_HIP_ROCWMMA_FATTN=OFF.",
    ),
    (
        "kernel-data",
        r"Cannot read .*(TensileLibrary\S*)",
        "rocBLAS has no kernel data for this GPU",
        "Ship rocBLAS's and hipBLASLt's data for each target, or use a ROCm that has it.",
    ),
    (
        "wrong-target",
        r"(invalid device function|no kernel image is available)",
        "the binaries hold no code for this GPU",
        "Build again with its target in --gpu-targets.",
    ),
    (
        "old-rocm",
        r"At least ROCM/HIP V?([\d.]+) is required",
        "this tree needs ROCm {} or newer",
        "Point ROCM_PATH at a newer ROCm.",
    ),
    (
        "missing-package",
        r'package configuration file provided by\s+"(\w+)"|Could NOT find (\w+)(?![\s\S]*CMake Error at)',
        "CMake cannot find {}",
        "Install its development package, or switch off the option that needs it with -D.",
    ),
    (
        "out-of-memory",
        r"(Killed signal terminated|unable to execute command: Killed|out of memory)",
        "a compiler ran out of memory",
        "Run it again with a lower -j.",
    ),
    *(("toolchain", f"({sign})", cause, cure) for sign, (cause, cure) in TOOLCHAIN_FAULTS.items()),
    (
        "gpu-family",
        r"(static assertion failed|division by zero)(?:.*\n)+?.*generated when compiling for gfx",
        "the code does not compile for this GPU family",
        "Leave that family out of the targets, or guard the instance and its dispatch for it.",
    ),
)


def diagnose(output: str) -> Diagnosis | None:
    for kind, sign, cause, cure in _SIGNS:
        if found := re.search(sign, output, re.MULTILINE):
            symbol = next(filter(None, found.groups()), "")
            return Diagnosis(kind, symbol if "{}" in cause else "", cause.replace("{}", symbol), cure)
    return None
