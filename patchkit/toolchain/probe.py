"""Proves a toolchain by compiling a tiny kernel for the wanted targets."""

import os
import re
import tempfile
from pathlib import Path

from patchkit.errors import ToolchainError, raise_if_disk_full
from patchkit.support import process
from patchkit.support.cache import cache_root, digest
from patchkit.support.files import read_json, write_json
from patchkit.toolchain.discover import hip_compiler
from patchkit.toolchain.model import Toolchain
from patchkit.toolchain.packages import install_hint

_KERNEL = """\
#include <cmath>
#include <hip/hip_runtime.h>
#include <hipblas/hipblas.h>
__global__ void root(float * values) { values[threadIdx.x] = sqrtf(values[threadIdx.x]); }
"""
TOOLCHAIN_FAULTS = {
    r"'(cmath|cstdlib|type_traits)' file not found|Could not find standard C\+\+ header": (
        "clang finds no C++ library headers",
        "Install the libstdc++ headers of the newest GCC on this machine (libstdc++-N-dev, or gcc-c++).",
    ),
    r"cannot find ROCm device library": (
        "clang finds no ROCm device library",
        "Install rocm-device-libs, or set HIP_DEVICE_LIB_PATH to the folder that holds ocml.bc.",
    ),
    r"(invalid target ID|unsupported HIP gpu architecture)": (
        "this ROCm does not know one of the GPU targets",
        "Check --gpu-targets, or use a newer ROCm.",
    ),
    r"^bwrap: ": ("bubblewrap cannot start", "Run `patchkit doctor`."),
}


def proven_compiler(toolchain: Toolchain, gpu_targets: tuple[str, ...], use_memory: bool = True) -> str:
    """The HIP compiler, once it has compiled the kernel. A success is remembered until the compiler changes."""
    record = cache_root() / "probes" / f"{digest(toolchain.to_json(), gpu_targets)}.json"
    known = read_json(record) if use_memory else {}
    if known and known["identity"] == compiler_identity(toolchain, known["compiler"]):
        return str(known["compiler"])
    compiler = hip_compiler(toolchain)
    if compiler is None:
        raise ToolchainError("it has no HIP compiler, or cannot be entered", install_hint(["rocm"]))
    with tempfile.TemporaryDirectory(prefix="patchkit-") as name:
        folder = Path(name)
        (folder / "probe.hip").write_text(_KERNEL)
        flags = [f"--offload-arch={target}" for target in gpu_targets]
        argv = [compiler, "-x", "hip", *flags, "-D__HIP_PLATFORM_AMD__", "-c", "probe.hip", "-o", "probe.o"]
        result = process.run(toolchain.command(argv, folder), timeout=300)
        is_built = result.ok and (folder / "probe.o").exists()
    if not is_built:
        raise_if_disk_full(result.output)
        faults = (fault for sign, fault in TOOLCHAIN_FAULTS.items() if re.search(sign, result.output, re.MULTILINE))
        cause, hint = next(faults, ("it cannot compile a small kernel", "Repair that ROCm, or set ROCM_PATH."))
        raise ToolchainError(cause, hint, "\n".join(result.output.splitlines()[:8]))
    record.parent.mkdir(parents=True, exist_ok=True)
    write_json(record, {"compiler": compiler, "identity": compiler_identity(toolchain, compiler)})
    return compiler


def compiler_identity(toolchain: Toolchain, compiler: str) -> str:
    """Changes when the compiler or ROCm's headers are replaced."""
    paths = (toolchain.on_host(compiler), toolchain.on_host(f"{toolchain.prefix}/include/hip/hip_version.h"))
    sizes = [(path.stat().st_size, path.stat().st_mtime) if path.exists() else None for path in paths]
    return digest(compiler, toolchain.rocm, sizes, None if toolchain.root else os.environ.get("HIPCXX"))
