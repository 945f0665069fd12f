"""Finds the ROCm installs of this machine. No compiler is started."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from patchkit.errors import ToolchainError
from patchkit.support import process
from patchkit.support.cache import cache_root
from patchkit.support.files import read_json
from patchkit.support.versions import in_range
from patchkit.toolchain.model import OLDEST_ROCM, Toolchain
from patchkit.toolchain.packages import install_hint

PRIVATE = "private Debian root"
RECORD = "toolchain.json"


def rocm_version(prefix: Path) -> str:
    header = prefix / "include/hip/hip_version.h"
    text = header.read_text(errors="replace") if os.path.isfile(header) else ""
    version = ".".join(re.findall(r"#define HIP_VERSION_(?:MAJOR|MINOR)\s+(\d+)", text))
    release = prefix / ".info/version"
    exact = re.match(r"\d+\.\d+\.\d+", release.read_text(errors="replace")) if os.path.isfile(release) else None
    return exact[0] if exact and version else version


def _answer(*argv: str) -> Path | None:
    if not shutil.which(argv[0]):
        return None
    result = process.run(process.Command(argv), timeout=30)
    return Path(result.tail(1).strip()) if result.ok and result.output.strip() else None


def _prefixes() -> Iterator[tuple[str, Path | None]]:
    yield "/opt", Path("/opt/rocm")
    versioned = Path("/opt").glob("rocm?*")
    for path in sorted(versioned, key=lambda path: [int(n) for n in re.findall(r"\d+", path.name)], reverse=True):
        yield "/opt", path
    yield "hipconfig", _answer("hipconfig", "--rocmpath")
    yield "the distribution", Path("/usr")
    yield "rocm-sdk", _answer("rocm-sdk", "path", "--root")


def private_toolchains() -> list[Toolchain]:
    entries = sorted((cache_root() / "toolchains").glob(f"*/{RECORD}"), key=os.path.getmtime, reverse=True)
    entries = [entry for entry in entries if entry.parent.suffix != ".partial"]
    return [Toolchain(PRIVATE, read_json(entry).get("rocm", ""), "/usr", entry.parent / "root") for entry in entries]


def candidates() -> list[Toolchain]:
    """In the order of preference. ROCM_PATH is a choice, so nothing else is offered beside it."""
    if chosen := os.environ.get("ROCM_PATH"):
        if not (version := rocm_version(Path(chosen))):
            raise ToolchainError(
                f"ROCM_PATH is {chosen}, which has no include/hip/hip_version.h",
                "Correct ROCM_PATH, or unset it.",
            )
        return [Toolchain("ROCM_PATH", version, os.path.abspath(chosen))]
    found: dict[Path, Toolchain] = {}
    for origin, prefix in _prefixes():
        if prefix and (version := rocm_version(prefix)):
            found.setdefault(prefix.resolve(), Toolchain(origin, version, str(prefix)))
    return [*found.values(), *private_toolchains()]


def unfitness(toolchain: Toolchain, wanted: str) -> str | None:
    """What can be said against a toolchain without running it."""
    if not toolchain.rocm or not in_range(toolchain.rocm, f">={OLDEST_ROCM}"):
        return f"ggml needs ROCm {OLDEST_ROCM} or newer"
    if wanted and not in_range(toolchain.rocm, wanted):
        return f"ROCm {wanted} was asked for"
    for library in ("hipblas", "rocblas"):
        if not toolchain.on_host(f"{toolchain.prefix}/include/{library}/{library}.h").exists():
            return f"it lacks {library}'s headers. {install_hint(['hipblas'])}"
    return None


def hip_compiler(toolchain: Toolchain) -> str | None:
    """CMake wants clang itself, not the hipcc wrapper."""
    if toolchain.root is None and (chosen := os.environ.get("HIPCXX")):
        return shutil.which(chosen)
    for folder in ("llvm/bin", "lib/llvm/bin"):
        if toolchain.on_host(f"{toolchain.prefix}/{folder}/clang++").exists():
            return f"{toolchain.prefix}/{folder}/clang++"
    answer = process.run(toolchain.command([f"{toolchain.prefix}/bin/hipconfig", "-l"], Path("/")), timeout=30)
    compiler = f"{answer.tail(1).strip()}/clang++"
    return compiler if answer.ok and os.path.lexists(toolchain.on_host(compiler)) else None


def second_install(toolchain: Toolchain) -> str | None:
    """clang finds /usr/include/hip before ROCm's own headers, and then mixes the two."""
    other = rocm_version(Path("/usr"))
    if (
        toolchain.root
        or not other
        or Path(toolchain.prefix).resolve() == Path("/usr")
        or in_range(toolchain.rocm, other)
    ):
        return None
    return f"/usr/include/hip is ROCm {other}, beside {toolchain}. Remove the old one's packages; a patch is no cure."
