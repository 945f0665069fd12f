"""Compiles the C++ in native/ on first use, with the toolchain that made the build."""

import re
import shutil
import struct
from dataclasses import dataclass
from pathlib import Path

from patchkit.simulator.findings import Lack
from patchkit.simulator.llvm import FOR_THIS_CPU, Llvm
from patchkit.simulator.store import content_hash, stored
from patchkit.support.cache import digest

_NATIVE = Path(__file__).parent / "native"
_DEVICE_SOURCE = _NATIVE / "device.cpp"
_CXX_FLAGS = ("-std=gnu++20", "-O2", "-w", *FOR_THIS_CPU)
_CPU_FEATURES = {"avx2", "bmi2", "f16c", "fma"}
_ROCM_FUNCTION = re.compile(r"(?:_*hip(?:blas|solver|sparse|rtc)?[A-Z]|roc(?:blas|solver|sparse)_|nccl[A-Z]|hsa_)\w+")
# These only give a text, so ROCm's own will do.
_NEEDS_NO_CARD = {
    "hipGetErrorName",
    "hipGetErrorString",
    "hipblasStatusToString",
    "rocblas_get_version_string",
    "rocblas_get_version_string_size",
    "rocblas_status_to_string",
}
_ELF_SYMBOL = struct.Struct("<I2xH16x")  # the offset of its name, and its section
_UNDEFINED = 0


@dataclass(frozen=True)
class Runtime:
    libraries: tuple[Path, ...]
    """To be preloaded, in this order."""
    device_bitcode: Path
    functions: frozenset[str]
    """All that the library and the bitcode define."""


def build_runtime(llvm: Llvm, binaries: Path) -> Runtime:
    flags = re.search(r"(?m)^flags\s*:(.*)", Path("/proc/cpuinfo").read_text())
    if not flags or not _CPU_FEATURES.issubset(flags[1].split()):
        raise Lack("an x86-64 CPU with AVX2")
    library = _library(llvm)
    bitcode = _device_bitcode(llvm)

    def list_functions(listing: Path) -> None:
        arguments = ["--defined-only", "--extern-only", "--just-symbol-name", str(library), str(bitcode)]
        listing.write_text(llvm.run("llvm-nm", arguments, listing.parent, "a list of its own functions"))

    functions = frozenset(stored(f"{digest(library.name, bitcode.name)}.txt", list_functions).read_text().split())
    return Runtime((library, _stubs(llvm, _rocm_imports(binaries) - functions)), bitcode, functions)


def _library(llvm: Llvm) -> Path:
    files = sorted({*_NATIVE.glob("*.cpp"), *_NATIVE.glob("*.h")} - {_DEVICE_SOURCE})

    def compile_library(library: Path) -> None:
        # As one unit, HIP's and the standard library's headers are read once.
        unit = library.with_suffix(".cpp")
        _copy(files, library.parent)
        unit.write_text("".join(f'#include "{path.name}"\n' for path in files))
        headers = ["-D__HIP_PLATFORM_AMD__", f"-I{llvm.hip_headers}"]
        arguments = [*_CXX_FLAGS, *headers, "-fvisibility=hidden", "-shared", "-pthread", "-ldl", unit.name]
        llvm.run("clang++", [*arguments, "-o", library], library.parent, "a runtime that this toolchain can compile")

    return stored(f"{digest(llvm.identity, _CXX_FLAGS, content_hash(files))}.so", compile_library)


def _device_bitcode(llvm: Llvm) -> Path:
    files = [_DEVICE_SOURCE, _NATIVE / "lane.h"]

    def compile_bitcode(bitcode: Path) -> None:
        _copy(files, bitcode.parent)
        arguments = [*_CXX_FLAGS, "-fno-math-errno", "-fno-exceptions", "-emit-llvm", "-c", _DEVICE_SOURCE.name]
        llvm.run("clang++", [*arguments, "-o", bitcode], bitcode.parent, "intrinsics that this toolchain can compile")

    return stored(f"{digest(llvm.identity, _CXX_FLAGS, content_hash(files))}.bc", compile_bitcode)


def _copy(files: list[Path], folder: Path) -> None:
    """patchkit may be installed under /usr, where a private toolchain has files of its own."""
    for path in files:
        shutil.copyfile(path, folder / path.name)


def _stubs(llvm: Llvm, names: set[str]) -> Path:
    """A library whose functions report that they are lacking. ROCm's own would fail, and the build would be blamed."""

    def compile_stubs(library: Path) -> None:
        source = library.with_suffix(".c")
        lines = ["void sim_lack(const char *what);"]
        lines += [f'void {name}(void) {{ sim_lack("the runtime call {name}"); }}' for name in sorted(names)]
        source.write_text("\n".join(lines))
        arguments = ["-fPIC", "-shared", "-nostdlib", source.name, "-o", library.name]
        llvm.run("clang", arguments, library.parent, "stubs that this toolchain can compile")

    return stored(f"{digest(llvm.identity, sorted(names))}.so", compile_stubs)


def _rocm_imports(binaries: Path) -> set[str]:
    """The functions of ROCm that the programs and libraries in a folder call."""
    names: set[str] = set()
    for path in binaries.iterdir():
        if path.is_file() and not path.is_symlink():
            names.update(filter(_ROCM_FUNCTION.fullmatch, _undefined_symbols(path)))
    return names - _NEEDS_NO_CARD


def _undefined_symbols(path: Path) -> list[str]:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as stream:
        try:
            elf = ELFFile(stream)
            table, strings = elf.get_section_by_name(".dynsym"), elf.get_section_by_name(".dynstr")
        except ELFError:
            return []
        if table is None or strings is None or elf.elfclass != 64:
            return []
        # pyelftools would take seconds to parse each symbol of these libraries.
        text = strings.data().decode("latin-1")
        symbols = _ELF_SYMBOL.iter_unpack(table.data())
    return [text[start : text.index("\0", start)] for start, section in symbols if section == _UNDEFINED]
