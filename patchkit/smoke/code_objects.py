"""Reads which GPU targets a HIP binary holds code for."""

import io
import re
import struct
import zlib
from pathlib import Path

import zstandard
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from patchkit.smoke.verdicts import Failed

_PLAIN, _COMPRESSED = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
_BUNDLE = re.compile(re.escape(_PLAIN) + b"|" + _COMPRESSED + b"[\x01-\x03]\0[\0\x01]\0")
# After magic, version and method: the bundle's size (from version 2), the unpacked size, and a hash.
_COMPRESSED_HEADERS = {1: "<8xI8x", 2: "<8xII8x", 3: "<8xQQ8x"}
_TABLE_BYTES = 1 << 16


def fat_binary(path: Path) -> bytes | None:
    """None where the file is no HIP binary."""
    try:
        with path.open("rb") as stream:
            section = ELFFile(stream).get_section_by_name(".hip_fatbin")
            return None if section is None else bytes(section.data())
    except (ELFError, OSError):
        return None


def _entries(table: memoryview | bytes) -> list[tuple[str, int, int]]:
    """Each entry's id, offset and size."""
    (count,) = struct.unpack_from("<Q", table, len(_PLAIN))
    position, entries = len(_PLAIN) + 8, []
    for _ in range(min(count, 1000)):
        offset, size, length = struct.unpack_from("<QQQ", table, position)
        position += 24 + length
        entries.append((bytes(table[position - length : position]).decode(), offset, size))
    return entries


def _target(entry_id: str) -> str:
    """`hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-` has it after the kind and four parts of a triple."""
    found = re.search(r"-(gfx.*|amdgcnspirv)$", entry_id)
    return found[1] if found and entry_id.startswith("hip") else ""


def _read_bundle(data: memoryview) -> tuple[set[str], int]:
    """The targets of the bundle at the start of `data`, and its length."""
    if data[:4] != _COMPRESSED:
        entries = _entries(data)
        whole = (
            name
            for name, offset, size in entries
            if size and offset + size <= len(data) and any(data[offset : offset + 4])
        )
        return set(map(_target, whole)), max(offset + size for _, offset, size in entries)
    version, method = struct.unpack_from("<HH", data, 4)
    header = struct.Struct(_COMPRESSED_HEADERS[version])
    length = header.unpack_from(data)[0] if version > 1 else header.size
    packed = data[header.size : length if version > 1 else header.size + (1 << 20)]
    if method == 0:
        table = zlib.decompressobj().decompress(packed, _TABLE_BYTES)
    else:
        table = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(packed)).read(_TABLE_BYTES)
    return {_target(name) for name, _, size in _entries(table) if size}, length


def bundle_targets(section: bytes) -> list[set[str]]:
    """One set for each source file that was linked in."""
    bundles, position = [], 0
    while found := _BUNDLE.search(section, position):
        try:
            targets, length = _read_bundle(memoryview(section)[found.start() :])
        except (struct.error, ValueError, OverflowError, zlib.error, zstandard.ZstdError):
            raise Failed(f"the code object bundle at offset {found.start()} is damaged") from None
        bundles.append(targets - {""})
        position = max(found.start() + length, found.end())
    return bundles
