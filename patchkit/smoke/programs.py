"""Finds a project's programs and libraries in a folder."""

import mmap
import os
from pathlib import Path

from patchkit.smoke.verdicts import Failed

QUANTIZE = "llama-quantize"
PERPLEXITY = "llama-perplexity"
SERVER = "llama-server"
BACKEND_OPS = "test-backend-ops"
_OWN_PREFIXES = ("llama-", "whisper-", "libggml", "libllama")


def find_tool(folder: Path, name: str) -> Path | None:
    """Early releases had no `llama-` before their names."""
    for path in (folder / name, folder / name.removeprefix("llama-")):
        if path.is_file():
            return path
    return None


def required_tool(folder: Path, name: str) -> Path:
    path = find_tool(folder, name)
    if path is None:
        raise Failed(f"{name} is not in {folder}")
    return path


def has_llama_tools(folder: Path) -> bool:
    """Other projects have a bare `quantize` too, so that name counts only beside `perplexity`."""
    return (folder / QUANTIZE).is_file() or find_tool(folder, PERPLEXITY) is not None


def is_elf(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def is_library(path: Path) -> bool:
    return ".so" in path.suffixes


def elf_files(folder: Path) -> list[Path]:
    """Programs and shared libraries, each once, however many links lead to it."""
    found = (path for path in folder.glob("*") if is_elf(path))
    return sorted({path.resolve() for path in found if is_library(path) or os.access(path, os.X_OK)})


def ggml_files(folder: Path) -> list[Path]:
    """Those of a ggml project, in a folder that may hold others too."""
    return [path for path in elf_files(folder) if _uses_ggml(path)]


def _uses_ggml(path: Path) -> bool:
    return path.name.startswith(_OWN_PREFIXES) or holds(path, b"libggml") or holds(path, b"ggml_init")


def holds(path: Path, text: bytes) -> bool:
    if not path.stat().st_size:  # which cannot be mapped
        return False
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(text) >= 0


def exports(library: Path, symbol: str) -> bool:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    if not holds(library, symbol.encode()):  # far quicker than reading the table
        return False
    with library.open("rb") as stream:
        try:
            table = ELFFile(stream).get_section_by_name(".dynsym")
        except ELFError:
            return False
        if not isinstance(table, SymbolTableSection):
            return False
        return any(entry["st_shndx"] != "SHN_UNDEF" for entry in table.get_symbol_by_name(symbol) or [])


def search_path(file: Path) -> list[str]:
    """The folders in its RPATH or RUNPATH."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.dynamic import DynamicSection
    from elftools.elf.elffile import ELFFile

    with file.open("rb") as stream:
        try:
            dynamic = ELFFile(stream).get_section_by_name(".dynamic")
        except ELFError:
            return []
        tags = list(dynamic.iter_tags()) if isinstance(dynamic, DynamicSection) else []
    paths = [getattr(tag, name) for tag in tags for name in ("rpath", "runpath") if hasattr(tag, name)]
    return [folder for path in paths for folder in path.split(":")]
