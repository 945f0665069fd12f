"""Lists the ROCm toolchains at hand, and judges them by their files. No compiler is started."""

from collections.abc import Sequence

from patchkit.errors import ToolchainError
from patchkit.events import Recorder
from patchkit.support.versions import in_range
from patchkit.toolchain.kernel_data import lacking_data, toolchain_targets
from patchkit.toolchain.model import OLDEST_ROCM, Toolchain
from patchkit.toolchain.providers import installed
from patchkit.toolchain.store import stored_toolchains


def private_toolchains() -> list[Toolchain]:
    """Those in the cache, newest ROCm first."""
    return stored_toolchains()


def candidates(recorder: Recorder | None = None) -> list[Toolchain]:
    """The machine's own, then the cache's. ROCM_PATH is a choice, so nothing else is offered beside it."""
    if chosen := installed.named_by_rocm_path():
        return [chosen]
    return [*installed.find(recorder or Recorder()), *private_toolchains()]


def version_fault(rocm: str, wanted: str) -> str | None:
    if not rocm or not in_range(rocm, f">={OLDEST_ROCM}"):
        return f"ggml needs ROCm {OLDEST_ROCM} or newer"
    if wanted and not in_range(rocm, wanted):
        return f"ROCm {wanted} was asked for"
    return None


def unfitness(toolchain: Toolchain, wanted: str) -> str | None:
    """What can be said against a toolchain without running it."""
    if fault := version_fault(toolchain.rocm, wanted):
        return fault
    for library in ("hipblas", "rocblas"):
        if not toolchain.rocm_file(f"include/{library}/{library}.h").exists():
            return f"it lacks {library}'s headers. {installed.blas_hint(toolchain)}"
    return None


def unserved(toolchain: Toolchain, gpu_targets: Sequence[str]) -> list[str]:
    """The targets that its rocBLAS has no kernel data for."""
    if not gpu_targets:
        return []
    return lacking_data(gpu_targets, toolchain_targets(toolchain))


def ranked(toolchains: list[Toolchain], gpu_targets: Sequence[str], in_use: Toolchain | None = None) -> list[Toolchain]:
    """Kernel data counts most. Next comes the one in use, since a change of compiler builds everything again."""
    if len(toolchains) == 1:
        return toolchains  # spares a scan the reading of rocBLAS
    return sorted(toolchains, key=lambda found: (len(unserved(found, gpu_targets)), found != in_use))


def expected_toolchain(
    wanted: str, gpu_targets: Sequence[str] = (), in_use: Toolchain | None = None, recorder: Recorder | None = None
) -> Toolchain | None:
    """The one that a build would get, unless it then fails to compile."""
    try:
        found = candidates(recorder)
    except ToolchainError:
        return None
    for toolchain in ranked(found, gpu_targets, in_use):
        if not unfitness(toolchain, wanted):
            return toolchain
    return None
