"""Packs a build into an archive that runs wherever it is unpacked."""

import gzip
import io
import json
import os
import re
import tarfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection

from patchkit.errors import BuildError
from patchkit.ggml.gpus import processor
from patchkit.smoke.startup import is_elf, own_programs
from patchkit.support import process
from patchkit.toolchain.cards import kernel_data_folders
from patchkit.toolchain.model import Toolchain

MANIFEST = "manifest.json"
# The C library belongs to the machine that the package runs on, and so does NVIDIA's driver.
_OF_THE_MACHINE = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|util|resolv|mvec|cuda))\.so.*")
# comgr loads the code objects; rocdxg is the driver under WSL.
_OPENED_BY_NAME = re.compile(rb"(lib(?:amd_comgr|rocdxg)\.so[.\d]*)\0")

Contents = dict[str, Path]
"""Files by their path in the package."""


def built_files(folder: Path, source: Path) -> Contents:
    contents = {f"bin/{path.relative_to(folder)}": path for path in folder.rglob("*") if not path.is_dir()}
    return contents | {path.name: path for path in source.glob("LICENSE*") if path.is_file() and not path.is_symlink()}


def _linked(programs: Iterable[Path], folder: Path, toolchain: Toolchain) -> dict[str, Path]:
    """Libraries by name, at the paths that the tools see."""
    listing = process.run(toolchain.command(["ldd", *programs], folder)).output
    if missing := re.findall(r"\t(\S+) => not found", listing):
        raise BuildError(f"{missing[0]} is needed but cannot be found", "Run `patchkit doctor`.")
    return {name: Path(path) for name, path in re.findall(r"\t(\S+) => (/.*) \(0x", listing)}


def _loaded_later(linked: dict[str, Path], toolchain: Toolchain) -> dict[str, Path]:
    """What ROCm's runtime opens by name once it meets a GPU. ldd shows none of it, nor does a test without one."""
    found = {}
    for library in (path for name, path in linked.items() if name.startswith(("libamdhip64", "libhsa-runtime64"))):
        for name in map(bytes.decode, _OPENED_BY_NAME.findall(toolchain.on_host(library).read_bytes())):
            if toolchain.on_host(library.with_name(name)).exists():
                found[name] = library.with_name(name)
            elif "comgr" in name:
                raise BuildError(f"{library.name} needs {name}, which is not beside it", "Install ROCm's comgr.")
    return found


def runtime_files(folder: Path, toolchain: Toolchain, gpu_targets: tuple[str, ...]) -> Contents:
    """The libraries that the build needs beyond the C library, and the kernel data of `gpu_targets` alone."""
    libraries = _linked(own_programs(folder), folder, toolchain)
    if later := _loaded_later(libraries, toolchain):
        libraries |= later | _linked(later.values(), folder, toolchain)
    contents: Contents = {}
    chips = set(map(processor, gpu_targets))
    for name, seen_at in libraries.items():
        if _OF_THE_MACHINE.fullmatch(name) or seen_at.is_relative_to(folder):
            continue
        library = toolchain.on_host(seen_at)
        contents[f"bin/{name}"] = library.resolve()
        stem = name.removeprefix("lib").partition(".")[0]
        for data in kernel_data_folders(library.parent, stem) if stem in ("rocblas", "hipblaslt") else []:
            for path in data.rglob("*"):
                named = set(re.findall(r"gfx[0-9a-f]+", str(path.relative_to(data))))
                if path.is_file() and (not named or named & chips):
                    contents[f"bin/{path.relative_to(library.parent)}"] = path.resolve()
    return contents


def oldest_glibc(contents: Contents) -> str:
    """The newest symbol version that any file needs."""
    needed: list[tuple[int, ...]] = [(0,)]
    for path in {path.resolve() for name, path in contents.items() if name.count("/") == 1 and is_elf(path)}:
        with path.open("rb") as stream:
            section = ELFFile(stream).get_section_by_name(".gnu.version_r")
            versions = section.iter_versions() if isinstance(section, GNUVerNeedSection) else []
            names = [entry.name for _, entries in versions for entry in entries]
        needed += [tuple(map(int, name[6:].split("."))) for name in names if re.fullmatch(r"GLIBC_[\d.]+", name)]
    return ".".join(map(str, max(needed)))


def write_archive(path: Path, top: str, contents: Contents, manifest: Mapping[str, Any]) -> None:
    """The same files give the same bytes: no owner and no time is recorded but SOURCE_DATE_EPOCH."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH", "")

    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        member.mtime, member.mode = (
            int(epoch) if epoch.isdigit() else 0,
            0o755 if member.mode & 0o100 else 0o644,
        )
        return member

    text = json.dumps(manifest, indent=2).encode() + b"\n"
    header = tarfile.TarInfo(f"{top}/{MANIFEST}")
    header.size = len(text)
    with (
        path.open("wb") as stream,
        gzip.GzipFile("", "wb", 3, stream, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as archive,
    ):
        archive.addfile(anonymous(header), io.BytesIO(text))
        for name, file in sorted(contents.items()):
            archive.add(file, f"{top}/{name}", filter=anonymous)
