"""Chooses the toolchain for a build."""

import os
import shutil
from dataclasses import dataclass

from patchkit.errors import ToolchainError
from patchkit.events import Recorder
from patchkit.toolchain.discover import candidates, private_toolchains, second_install, unfitness
from patchkit.toolchain.model import Toolchain, require_supported_machine
from patchkit.toolchain.packages import install_hint
from patchkit.toolchain.probe import proven_compiler

BUILD_TOOLS = ("cmake", "ninja", "c++")
GET_ONE = (
    "Add --install-toolchain, or run `patchkit toolchain install`, for a private ROCm (5.1 GB). "
    "`patchkit doctor` shows the other ways."
)


@dataclass(frozen=True)
class Compilers:
    toolchain: Toolchain
    gpu_compiler: str = ""


def missing_tools(toolchain: Toolchain) -> list[str]:
    return [tool for tool in BUILD_TOOLS if not toolchain.which(tool) and not (tool == "c++" and os.environ.get("CXX"))]


def likely_rocm(wanted: str) -> str | None:
    """The version that `select` would settle on, told without starting a compiler."""
    try:
        return next((found.rocm for found in candidates() if not unfitness(found, wanted)), None)
    except ToolchainError:
        return None


def find_nvcc() -> str | None:
    return shutil.which(os.environ.get("CUDACXX") or "nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")


def select(variant: str, wanted_rocm: str, gpu_targets: tuple[str, ...], recorder: Recorder) -> Compilers:
    require_supported_machine()
    if variant == "hipblas":
        return _select_rocm(wanted_rocm, gpu_targets, recorder)
    missing = missing_tools(Toolchain())
    nvcc = find_nvcc() if variant == "cuda" else ""
    if nvcc is None:
        missing.append("nvcc")
    if not missing:
        return Compilers(Toolchain(), nvcc or "")
    if variant == "cpu" and (private := private_toolchains()):
        return Compilers(private[0])
    raise ToolchainError(f"not installed: {', '.join(missing)}", install_hint(missing))


def _select_rocm(wanted: str, gpu_targets: tuple[str, ...], recorder: Recorder) -> Compilers:
    refusals: list[str] = []
    for toolchain in candidates():
        reason = unfitness(toolchain, wanted)
        if not reason and (missing := missing_tools(toolchain)):
            reason = f"not installed: {', '.join(missing)}. {install_hint(missing)}"
        if not reason:
            try:
                compiler = proven_compiler(toolchain, gpu_targets)
            except ToolchainError as error:
                reason = f"{error.message}. {error.hint}\n{error.detail}".rstrip()
            else:
                for refusal in refusals:
                    recorder.notice(f"passed over {refusal.splitlines()[0]}")
                if clash := second_install(toolchain):
                    recorder.warning(clash)
                return Compilers(toolchain, compiler)
        refusals.append(f"{toolchain}: {reason}")
    message = f"no usable ROCm: {refusals[0].splitlines()[0]}" if refusals else "no ROCm was found"
    detail = "\n".join(refusals) if len(refusals) > 1 else "".join(refusals).partition("\n")[2]
    raise ToolchainError(message, "Correct ROCM_PATH, or unset it." if os.environ.get("ROCM_PATH") else GET_ONE, detail)
