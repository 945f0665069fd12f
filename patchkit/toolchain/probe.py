"""Proves a toolchain by compiling a tiny kernel for the wanted targets."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from patchkit.errors import ToolchainError, raise_if_disk_full
from patchkit.support import process
from patchkit.support.cache import cache_root, digest
from patchkit.support.records import read_cached, write_record
from patchkit.toolchain.hints import install_hint
from patchkit.toolchain.model import DISTRIBUTION_PREFIX, Toolchain
from patchkit.toolchain.versions import HIP_VERSION_HEADER

TRIAL_TARGET = "gfx1100"
"""To try a toolchain with where no target is named. Every ROCm that ggml accepts knows it."""
_KERNEL = """\
#include <cmath>
#include <hip/hip_runtime.h>
#include <hipblas/hipblas.h>
__global__ void root(float * values) { values[threadIdx.x] = sqrtf(values[threadIdx.x]); }
"""
_REPAIR = "Repair that ROCm, or set ROCM_PATH."


@dataclass(frozen=True)
class _Proof:
    compiler: str
    identity: str


def hip_compiler(toolchain: Toolchain) -> str | None:
    """CMake wants clang itself, not the hipcc wrapper."""
    chosen = os.environ.get("HIPCXX")
    if chosen and toolchain.root is None:
        return shutil.which(chosen)
    for name in ("llvm/bin/clang++", "lib/llvm/bin/clang++"):
        if toolchain.rocm_file(name).exists():
            return f"{toolchain.prefix}/{name}"
    # A distribution keeps clang apart from ROCm.
    answer = process.run(toolchain.command([f"{toolchain.prefix}/bin/hipconfig", "-l"], Path("/")), timeout=30)
    compiler = f"{answer.tail(1).strip()}/clang++"
    if answer.ok and os.path.lexists(toolchain.on_host(compiler)):
        return compiler
    return None


def proven_compiler(toolchain: Toolchain, gpu_targets: tuple[str, ...], use_memory: bool = True) -> str:
    """The HIP compiler, once it has compiled the kernel. A success is remembered until the compiler changes."""
    record = cache_root() / "probes" / f"{digest(toolchain.location.resolve(), gpu_targets)}.json"
    proof = read_cached(record, _Proof)
    if use_memory and proof and proof.identity == compiler_identity(toolchain, proof.compiler):
        return proof.compiler
    compiler = hip_compiler(toolchain)
    if compiler is None:
        hint = _REPAIR
        if toolchain.location == Path(DISTRIBUTION_PREFIX):
            hint = install_hint(["rocm"])
        raise ToolchainError("it has no HIP compiler, or cannot be entered", hint)
    _compile_kernel(toolchain, compiler, gpu_targets)
    record.parent.mkdir(parents=True, exist_ok=True)
    write_record(record, _Proof(compiler, compiler_identity(toolchain, compiler)))
    return compiler


def _compile_kernel(toolchain: Toolchain, compiler: str, gpu_targets: tuple[str, ...]) -> None:
    from patchkit.faults.diagnosis import diagnose

    with tempfile.TemporaryDirectory(prefix="patchkit-") as name:
        folder = Path(name)
        (folder / "probe.hip").write_text(_KERNEL)
        flags = [f"--offload-arch={target}" for target in gpu_targets]
        argv = [compiler, "-x", "hip", *flags, "-D__HIP_PLATFORM_AMD__", "-c", "probe.hip", "-o", "probe.o"]
        result = process.run(toolchain.command(argv, folder), timeout=300)
        if result.ok and (folder / "probe.o").exists():
            return
    raise_if_disk_full(result.output)
    first_lines = "\n".join(result.output.splitlines()[:8])
    if diagnosis := diagnose(result.output):
        raise ToolchainError(diagnosis.cause, diagnosis.cure, first_lines)
    raise ToolchainError("it cannot compile a small kernel", _REPAIR, first_lines)


def compiler_identity(toolchain: Toolchain, compiler: str) -> str:
    """Changes when the compiler or ROCm's headers are replaced."""
    facts: list[object] = [compiler, toolchain.rocm]
    for path in (toolchain.on_host(compiler), toolchain.rocm_file(HIP_VERSION_HEADER)):
        if path.exists():
            facts += [path.stat().st_size, path.stat().st_mtime]
    if toolchain.root is None:
        facts.append(os.environ.get("HIPCXX"))
    return digest(*facts)
