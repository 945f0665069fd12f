"""The files of a package: what was built, and on request the runtime that it needs."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from patchkit.errors import BuildError
from patchkit.package.needs import is_of_glibc
from patchkit.smoke.binaries import Binaries
from patchkit.smoke.loader import linkage
from patchkit.smoke.programs import elf_files
from patchkit.toolchain.kernel_data import data_files
from patchkit.toolchain.model import Toolchain

BIN = "bin"
_NVIDIA_DRIVER = "libcuda.so"
# comgr loads the code objects; rocdxg is the driver under WSL.
_OPENED_BY_NAME = re.compile(rb"(lib(?:amd_comgr|rocdxg)\.so[.\d]*)\0")
_OPENERS = ("libamdhip64", "libhsa-runtime64")

Contents = dict[str, Path]
"""Files by their path in the package."""


def built_files(folder: Path, source: Path) -> Contents:
    contents = {f"{BIN}/{path.relative_to(folder)}": path for path in folder.rglob("*") if not path.is_dir()}
    return contents | {path.name: path for path in source.glob("LICENSE*") if path.is_file() and not path.is_symlink()}


def runtime_files(folder: Path, toolchain: Toolchain, gpu_targets: tuple[str, ...]) -> Contents:
    """The libraries that the build needs beyond the C library, and the kernel data of `gpu_targets` alone."""
    libraries = _linked(elf_files(folder), folder, toolchain)
    later = _loaded_later(libraries, toolchain)
    if later:
        libraries |= later | _linked(later.values(), folder, toolchain)
    contents: Contents = {}
    for name, seen_at in libraries.items():
        # The C library belongs to the machine that the package runs on, and so does a driver.
        if is_of_glibc(name) or name.startswith(_NVIDIA_DRIVER) or seen_at.is_relative_to(folder):
            continue
        library = toolchain.on_host(seen_at)
        contents[f"{BIN}/{name}"] = library.resolve()
        for relative, path in data_files(library, gpu_targets).items():
            contents[_place_of_data(name, relative)] = path.resolve()
    return contents


def _place_of_data(library: str, relative: str) -> str:
    """A library looks for its data by a path from its own folder."""
    place = posixpath.normpath(f"{BIN}/{relative}")
    if place.startswith("../"):
        problem = f"{library} looks for {relative}, which would lie outside the package"
        raise BuildError(problem, "Leave out --bundle-rocm, or build with another ROCm.")
    return place


def _linked(programs: Iterable[Path], folder: Path, toolchain: Toolchain) -> dict[str, Path]:
    """By name, at the paths that the tools see."""
    libraries = linkage(Binaries(folder, folder, toolchain), list(programs))
    if libraries.missing:
        raise BuildError(str(libraries.missing[0]), "Run `patchkit doctor`.")
    return {path.name: path for path in libraries.found}


def _loaded_later(linked: dict[str, Path], toolchain: Toolchain) -> dict[str, Path]:
    """What ROCm's runtime opens by name once it meets a GPU. ldd shows none of it, nor does a test without one."""
    found = {}
    for library in (path for name, path in linked.items() if name.startswith(_OPENERS)):
        for name in map(bytes.decode, _OPENED_BY_NAME.findall(toolchain.on_host(library).read_bytes())):
            if toolchain.on_host(library.with_name(name)).exists():
                found[name] = library.with_name(name)
            elif "comgr" in name:
                raise BuildError(f"{library.name} needs {name}, which is not beside it", "Install ROCm's comgr.")
    return found


def names_in_bin(contents: Contents) -> tuple[str, ...]:
    """Without the data in folders below or beside it."""
    return tuple(sorted(posixpath.basename(name) for name in contents if posixpath.dirname(name) == BIN))
