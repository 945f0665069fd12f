"""The ROCm installs that this machine has: AMD's packages, the distribution's, or wheels of the user's."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from patchkit.errors import ToolchainError
from patchkit.events import Recorder
from patchkit.support import process
from patchkit.support.versions import in_range
from patchkit.toolchain.hints import install_hint
from patchkit.toolchain.model import DISTRIBUTION_PREFIX, Toolchain
from patchkit.toolchain.versions import (
    HIP_VERSION_HEADER,
    RELEASE_FILE,
    hip_version,
    minor_version,
    numbers,
    rocm_version,
)

_RENAMED_PACKAGES = ">=7.9"
"""From this release on, AMD's packages are called amdrocm-*."""


def _answer(argv: list[str], timeout: float | None) -> Path | None:
    if not shutil.which(argv[0]):
        return None
    result = process.run(process.Command(argv), timeout)
    if result.ok and result.output.strip():
        return Path(result.tail(1).strip())
    return None


def _prefixes(recorder: Recorder) -> Iterator[tuple[str, Path | None]]:
    yield "/opt", Path("/opt/rocm")
    versioned = [*Path("/opt/rocm").glob("core-*"), *Path("/opt").glob("rocm?*")]
    for path in sorted(versioned, key=lambda path: numbers(path.name), reverse=True):
        yield "/opt", path
    yield "hipconfig", _answer(["hipconfig", "--rocmpath"], timeout=30)
    yield "the distribution", Path(DISTRIBUTION_PREFIX)
    if shutil.which("rocm-sdk"):
        recorder.info("asking rocm-sdk where its ROCm is; the first time, it unpacks for some minutes")
        # No time limit: if it is stopped, it starts the unpacking again.
        yield "rocm-sdk", _answer(["rocm-sdk", "path", "--root"], timeout=None)


def _toolchain_at(origin: str, prefix: Path) -> Toolchain | None:
    hip = hip_version(prefix)
    if not hip:
        return None
    # /opt/rocm may be a folder of links into /opt/rocm/core-X.Y, which alone has the release file and .kpack.
    linked = (prefix / "include").resolve().parent
    if not (prefix / RELEASE_FILE).exists() and (linked / RELEASE_FILE).exists():
        prefix = linked
    return Toolchain(origin, rocm_version(prefix), os.path.abspath(prefix), hip=hip)


def named_by_rocm_path() -> Toolchain | None:
    chosen = os.environ.get("ROCM_PATH")
    if not chosen:
        return None
    toolchain = _toolchain_at("ROCM_PATH", Path(chosen))
    if toolchain is None:
        raise ToolchainError(
            f"ROCM_PATH is {chosen}, which has no {HIP_VERSION_HEADER}", "Correct ROCM_PATH, or unset it."
        )
    return toolchain


def find(recorder: Recorder) -> list[Toolchain]:
    """Each once, however many paths lead to it."""
    found: dict[Path, Toolchain] = {}
    for origin, prefix in _prefixes(recorder):
        toolchain = prefix and _toolchain_at(origin, prefix)
        if toolchain:
            found.setdefault(toolchain.rocm_file(HIP_VERSION_HEADER).resolve(), toolchain)
    return list(found.values())


def blas_hint(toolchain: Toolchain) -> str:
    """hipBLAS must come from where that ROCm did: another's packages would bring a second HIP with them."""
    if toolchain.root:
        return f"Delete {toolchain.root.parent}, then run `patchkit toolchain install`."
    if toolchain.prefix == DISTRIBUTION_PREFIX:
        return install_hint(["hipblas"])
    if "site-packages" in Path(toolchain.prefix).parts:
        return f'Install "rocm[libraries,devel]=={toolchain.rocm}" from AMD\'s index, then run: rocm-sdk init'
    package = "amd-hipblas"
    if in_range(toolchain.rocm, _RENAMED_PACKAGES):
        package = "amdrocm-blas"
    return f"Install them from the repository that this ROCm came from. {install_hint([package])}"


def second_install(toolchain: Toolchain) -> str | None:
    """clang finds /usr/include/hip before ROCm's own headers, and then mixes the two."""
    other = minor_version(hip_version(Path(DISTRIBUTION_PREFIX)))
    if toolchain.root or not other or other == minor_version(toolchain.hip):
        return None
    return (
        f"/usr/include/hip is HIP {other}, beside {toolchain}. "
        "Remove the old one's packages. Do not patch the fork for this."
    )
