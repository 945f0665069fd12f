"""Every kind of fault. The scan, `needed_while`, `--fix`, the diagnosis and the tables in the docs all read this."""

from functools import cache
from importlib import import_module

from patchkit.faults.model import Fault

# The files in kinds/. Where two fit the same output or the same name, the earlier one has it.
KINDS = (
    "two_rocm_installs",
    "missing_include",
    "guard_macro",
    "nvidia_header",
    "hipblas_7_type",
    "fp8_gate",
    "warp_size",
    "missing_definition",
    "warp_builtin",
    "warp_mask",
    "intrinsic",
    "unmapped_symbol",
    "inline_ptx",
    "macro_arguments",
    "missing_instance",
    "missing_function",
    "other_signature",
    "unused_result",
    "fast_math",
    "old_cuda_branch",
    "unbalanced_braces",
    "error_directive",
    "family_list",
    "wave64",
    "active_mask",
    "dead_option",
    "unknown_sources",
    "local_memory",
    "rocwmma",
    "position_dependent",
    "old_rocm",
    "missing_package",
    "out_of_memory",
    "toolchain",
    "compiler_crash",
    "gpu_family",
    "no_device",
    "kernel_data",
    "empty_kernel",
    "wrong_target",
    "gpu_memory",
)


@cache
def all_faults() -> tuple[Fault, ...]:
    return tuple(import_module(f"patchkit.faults.kinds.{name}").FAULT for name in KINDS)
