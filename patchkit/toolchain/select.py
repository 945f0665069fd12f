"""Chooses the toolchain for a build."""

import os
import shutil
from dataclasses import replace

from patchkit.errors import ToolchainError
from patchkit.events import Recorder
from patchkit.toolchain.build_tools import missing_tools
from patchkit.toolchain.discover import candidates, ranked, unfitness
from patchkit.toolchain.hints import install_hint
from patchkit.toolchain.model import Toolchain, require_supported_machine
from patchkit.toolchain.probe import proven_compiler
from patchkit.toolchain.providers.installed import second_install
from patchkit.toolchain.store import Vendor, stored_toolchains

GET_ONE = (
    "Add --install-toolchain, or run `patchkit toolchain install`, to fetch what is missing into the cache. "
    "`patchkit doctor` shows the other ways."
)


def find_nvcc() -> str | None:
    return shutil.which(os.environ.get("CUDACXX") or "nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")


def select(
    variant: str, wanted_rocm: str, gpu_targets: tuple[str, ...], recorder: Recorder, in_use: Toolchain | None = None
) -> Toolchain:
    """With its `gpu_compiler` filled in. `in_use` is kept, unless it is unfit or another has more kernel data."""
    require_supported_machine()
    if variant == "hipblas":
        return _select_rocm(wanted_rocm, gpu_targets, recorder, in_use)
    host = Toolchain()
    missing = missing_tools(host)
    if variant == "cuda":
        host = replace(host, gpu_compiler=find_nvcc() or "")
        if not host.gpu_compiler:
            missing.append("nvcc")
    if not missing:
        return host
    roots = stored_toolchains(Vendor.DEBIAN)
    if variant == "cpu" and roots:
        return ranked(roots, (), in_use)[0]
    raise ToolchainError(f"not installed: {', '.join(missing)}", install_hint(missing))


def prove(toolchain: Toolchain, wanted: str, gpu_targets: tuple[str, ...], use_memory: bool = True) -> Toolchain:
    """Raises ToolchainError unless this ROCm can make the build."""
    if reason := unfitness(toolchain, wanted):
        raise ToolchainError(reason)
    if missing := missing_tools(toolchain):
        raise ToolchainError(f"not installed: {', '.join(missing)}", install_hint(missing))
    return replace(toolchain, gpu_compiler=proven_compiler(toolchain, gpu_targets, use_memory))


def _select_rocm(wanted: str, gpu_targets: tuple[str, ...], recorder: Recorder, in_use: Toolchain | None) -> Toolchain:
    refusals: list[ToolchainError] = []
    for toolchain in ranked(candidates(), gpu_targets, in_use):
        try:
            proven = prove(toolchain, wanted, gpu_targets)
        except ToolchainError as error:
            refusals.append(ToolchainError(f"{toolchain}: {with_hint(error)}", detail=error.detail))
            continue
        for refusal in refusals:
            recorder.notice(f"passed over {refusal.message}")
        if clash := second_install(proven):
            recorder.warning(clash)
        return proven
    if not refusals:
        raise ToolchainError("no ROCm was found", GET_ONE)
    hint = GET_ONE
    if os.environ.get("ROCM_PATH"):
        hint = "Only the ROCm in ROCM_PATH is used. Repair it, or correct or unset ROCM_PATH."
    first, *others = refusals
    evidence = [first.detail]
    for other in others:
        evidence += [other.message, other.detail]
    raise ToolchainError(f"no usable ROCm: {first.message}", hint, "\n".join(filter(None, evidence)))


def with_hint(error: ToolchainError) -> str:
    """An error as one line of a list."""
    if error.hint:
        return f"{error.message}. {error.hint}"
    return error.message
