"""What programs and libraries need of the machine that they run on."""

import re
from collections.abc import Iterable
from pathlib import Path

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection

from patchkit.smoke.programs import is_elf

_OF_GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|util|resolv|mvec))\.so.*")
_UNNUMBERED_VERSIONS = {"GLIBC_ABI_DT_RELR": "GLIBC_2.36"}


def is_of_glibc(library: str) -> bool:
    return bool(_OF_GLIBC.fullmatch(library))


def oldest_glibc(files: Iterable[Path]) -> tuple[int, ...]:
    """The newest symbol version that any of them needs."""
    newest: tuple[int, ...] = (0,)
    for path in filter(is_elf, {path.resolve() for path in files}):
        for name in _symbol_versions(path):
            numbered = re.fullmatch(r"GLIBC_([\d.]+)", _UNNUMBERED_VERSIONS.get(name, name))
            if numbered:
                newest = max(newest, tuple(map(int, numbered[1].split("."))))
    return newest


def libraries_beyond_glibc(files: list[Path]) -> list[str]:
    """Those that the ELF `files` link to, and that are not among them."""
    needed = {name for path in files for name in _linked_names(path)}
    return sorted(name for name in needed - {path.name for path in files} if not is_of_glibc(name))


def _symbol_versions(path: Path) -> list[str]:
    with path.open("rb") as stream:
        section = ELFFile(stream).get_section_by_name(".gnu.version_r")
        if not isinstance(section, GNUVerNeedSection):
            return []
        return [entry.name for _, entries in section.iter_versions() for entry in entries]


def _linked_names(path: Path) -> list[str]:
    with path.open("rb") as stream:
        section = ELFFile(stream).get_section_by_name(".dynamic")
        if not isinstance(section, DynamicSection):
            return []
        return [tag.needed for tag in section.iter_tags("DT_NEEDED")]  # type: ignore[attr-defined]
