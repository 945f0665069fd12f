"""Reads which GPU targets a HIP binary holds code for, from clang's offload bundles."""

import re
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import zstandard
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from patchkit.ggml.gpus import processor
from patchkit.smoke.verdicts import Failed

_PLAIN = b"__CLANG_OFFLOAD_BUNDLE__"
_COMPRESSED = b"CCOB"
_BUNDLE = re.compile(re.escape(_PLAIN) + b"|" + _COMPRESSED + b"[\x01-\x03]\0[\0\x01]\0")
# After magic, version and method: the bundle's size (from version 2), the unpacked size, and a hash.
_COMPRESSED_HEADERS = {1: "<8xI8x", 2: "<8xII8x", 3: "<8xQQ8x"}
_ZLIB = 0
_ENTRY = struct.Struct("<QQQ")
_MOST_ENTRIES = 1000  # there are fewer targets than that, so a greater count is damage
_TABLE_BYTES = 1 << 16  # room for that many entries
_LARGEST_BUNDLE = 1 << 29


class _Entry(NamedTuple):
    id: str
    offset: int
    size: int

    @property
    def target(self) -> str:
        """`hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-` has it after the kind and a triple. Empty for the host's entry."""
        found = re.fullmatch(r"hip.*?-(gfx.*|amdgcnspirv)", self.id)
        if found is None:
            return ""
        return found[1]


def fat_binary(path: Path) -> bytes | None:
    """None where the file is no HIP binary."""
    try:
        with path.open("rb") as stream:
            section = ELFFile(stream).get_section_by_name(".hip_fatbin")
            if section is None:
                return None
            return bytes(section.data())
    except (ELFError, OSError):
        return None


def bundle_targets(section: bytes) -> list[set[str]]:
    """One set for each source file that was linked in."""
    bundles = []
    position = 0
    while found := _BUNDLE.search(section, position):
        data = memoryview(section)[found.start() :]
        try:
            if found[0] == _PLAIN:
                entries, length = _read_plain(data)
            else:
                entries, length = _read_compressed(data)
        except (struct.error, ValueError, OverflowError, zlib.error, zstandard.ZstdError):
            raise Failed(f"the code object bundle at offset {found.start()} is damaged") from None
        bundles.append({entry.target for entry in entries if entry.size} - {""})
        position = max(found.start() + length, found.end())
    return bundles


def code_objects(section: bytes, chip: str) -> Iterator[bytes]:
    """The ELF files for one chip, from bundles that `bundle_targets` has found sound."""
    position = 0
    while found := _BUNDLE.search(section, position):
        data, length = memoryview(section)[found.start() :], 0
        if found[0] != _PLAIN:
            packed, method, length = _packed(data)
            data = memoryview(_unpacked(packed, method, _LARGEST_BUNDLE))
        entries, end = _read_plain(data)
        for entry in entries:
            if processor(entry.target) == chip:
                yield bytes(data[entry.offset : entry.offset + entry.size])
        position = max(found.start() + (length or end), found.end())


def _read_plain(data: memoryview) -> tuple[list[_Entry], int]:
    """The entries of the bundle at the start of `data`, and its length."""
    entries = _read_table(data)
    whole = []
    for entry in entries:
        code = data[entry.offset : entry.offset + entry.size]
        if len(code) == entry.size and any(code[:4]):  # neither cut off nor blanked
            whole.append(entry)
    return whole, max(entry.offset + entry.size for entry in entries)


def _read_compressed(data: memoryview) -> tuple[list[_Entry], int]:
    """Only the table is unpacked."""
    packed, method, length = _packed(data)
    return _read_table(_unpacked(packed, method, _TABLE_BYTES)), length


def _packed(data: memoryview) -> tuple[memoryview, int, int]:
    """A compressed bundle's content, its method, and its length."""
    version, method = struct.unpack_from("<HH", data, len(_COMPRESSED))
    header = struct.Struct(_COMPRESSED_HEADERS[version])
    if version == 1:  # which does not give its length
        return data[header.size :], method, header.size
    length = header.unpack_from(data)[0]
    return data[header.size : length], method, length


def _unpacked(packed: memoryview, method: int, most: int) -> bytes:
    if method == _ZLIB:
        return zlib.decompressobj().decompress(packed, most)
    return zstandard.ZstdDecompressor().stream_reader(packed).read(most)


def _read_table(table: memoryview | bytes) -> list[_Entry]:
    (count,) = struct.unpack_from("<Q", table, len(_PLAIN))
    position = len(_PLAIN) + struct.calcsize("<Q")
    entries = []
    for _ in range(min(count, _MOST_ENTRIES)):
        offset, size, id_length = _ENTRY.unpack_from(table, position)
        position += _ENTRY.size
        entries.append(_Entry(bytes(table[position : position + id_length]).decode(), offset, size))
        position += id_length
    return entries
