"""The precompiled kernels that ROCm's libraries load from files. Without those for a card, rocBLAS aborts on it."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from patchkit.ggml.gpus import chips_named_in, family, is_chip, override_version, processor
from patchkit.toolchain.model import Toolchain

_LIBRARY_FOLDERS = ("lib", "lib64", "lib/x86_64-linux-gnu")
_WITH_TENSILE_DATA = ("rocblas", "hipblaslt")
_KPACK_SECTION = ".rocm_kpack_ref"
"""From ROCm 7.13, a library's own kernels are in .kpack files, whose paths this section holds as MessagePack."""


def _tensile_folders(library_folder: Path, name: str) -> list[Path]:
    """Debian puts the library's version between the two."""
    return [*library_folder.glob(f"{name}/library"), *library_folder.glob(f"{name}/*/library")]


def _kpack_patterns(library: Path) -> list[str]:
    import msgspec
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with library.open("rb") as stream:
            section = ELFFile(stream).get_section_by_name(_KPACK_SECTION)
            if section is None:
                return []
            # The section may be padded, which the decoder would refuse.
            reference = msgspec.msgpack.decode(section.data().rstrip(b"\0"))
        return [path.replace("@GFXARCH@", "*") for path in reference["kpack_search_paths"] if not os.path.isabs(path)]
    except (OSError, ELFError, msgspec.DecodeError, KeyError, TypeError):
        return []


def _kpack_files(library: Path) -> dict[str, Path]:
    folder = library.resolve().parent
    files = {}
    for pattern in _kpack_patterns(library):
        for path in folder.glob(pattern):
            files[str(path.relative_to(folder))] = path.resolve()
    return files


def _chips(names: Iterable[str]) -> set[str]:
    return {chip for name in names for chip in chips_named_in(name)}


def served_targets(library_folder: Path) -> set[str]:
    """The chips that the rocBLAS in this folder has all of its kernel data for."""
    folders = _tensile_folders(library_folder, "rocblas")
    if chosen := os.environ.get("ROCBLAS_TENSILE_LIBPATH"):
        folders = [Path(chosen)]
    served = _chips(path.name for folder in folders for path in folder.rglob("*Tensile*"))
    libraries = sorted(library_folder.glob("librocblas.so*"))
    if libraries and _kpack_patterns(libraries[0]):
        served &= _chips(map(os.path.basename, _kpack_files(libraries[0])))
    return served


def toolchain_targets(toolchain: Toolchain) -> set[str]:
    if not toolchain.prefix:
        return set()
    return {chip for name in _LIBRARY_FOLDERS for chip in served_targets(toolchain.rocm_file(name))}


def lacking_data(gpu_targets: Iterable[str], served: Iterable[str]) -> list[str]:
    """The chips among the targets that are not served. A generic target names no chip, so it lacks nothing."""
    chips = {processor(target) for target in gpu_targets if is_chip(target)}
    return sorted(chips.difference(served))


def data_files(library: Path, gpu_targets: Iterable[str]) -> dict[str, Path]:
    """What a copy of `library` needs for these targets, by its path from the library's folder."""
    files = _kpack_files(library)
    name = re.sub(r"^lib|\..*", "", library.name)
    if name in _WITH_TENSILE_DATA:
        for folder in _tensile_folders(library.parent, name):
            for path in filter(Path.is_file, folder.rglob("*")):
                files[str(path.relative_to(library.parent))] = path.resolve()
    wanted = _chips(gpu_targets)
    needed = {}
    for relative, path in files.items():
        chips = chips_named_in(relative)
        if not chips or chips & wanted:
            needed[relative] = path
    return needed


def override_cure(target: str, served: Iterable[str]) -> str:
    """The chips of a family run each other's code. Empty where none of them is served."""
    siblings = sorted(other for other in served if family(other) == family(target))
    if not siblings:
        return ""
    sibling = siblings[0]
    return f"To run it as {sibling}, build for that and set HSA_OVERRIDE_GFX_VERSION={override_version(sibling)}."


def missing_data_cure(target: str, served: Iterable[str]) -> str:
    install = f"`patchkit toolchain install --gpu-targets {target}` looks for a ROCm that has it."
    return f"{install} {override_cure(target, served)}".strip()
