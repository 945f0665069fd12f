"""git's binary hunks: zlib in base 85, holding either the whole file or a delta."""

import base64
import string
import zlib
from dataclasses import dataclass

from patchkit.support import limits

# Each line starts with a letter that says how many bytes it holds: A for 1, z for 52.
_LENGTHS = string.ascii_uppercase + string.ascii_lowercase
# In a delta, a byte's top bit says that a number goes on, or that a command copies from the base.
_TOP_BIT = 0x80
# A 64-bit size, at 7 bits a byte.
_LONGEST_SIZE = 10
# What a copy of length 0 stands for.
_DEFAULT_COPY_LENGTH = 0x10000


@dataclass(frozen=True)
class BinaryHunk:
    is_delta: bool
    data: bytes

    @classmethod
    def decode(cls, kind: str, size: int, lines: list[str]) -> "BinaryHunk":
        """Raises ValueError for damaged data."""
        if size > limits.BINARY_HUNK_BYTES:
            raise ValueError(f"it is larger than the limit of {limits.BINARY_HUNK_BYTES // limits.MIB} MiB")
        try:
            packed = b"".join(base64.b85decode(line[1:])[: _LENGTHS.index(line[0]) + 1] for line in lines)
            inflater = zlib.decompressobj()
            data = inflater.decompress(packed, size + 1)
        except (ValueError, zlib.error):
            raise ValueError("its data is damaged") from None
        if len(data) != size or not inflater.eof:
            raise ValueError("its data is truncated")
        return cls(kind == "delta", data)

    def result(self, base: bytes) -> bytes:
        """Raises ValueError where a delta does not fit `base`."""
        if not self.is_delta:
            return self.data
        try:
            return _apply_delta(self.data, base)
        except IndexError:
            raise ValueError("its delta is truncated") from None


def _size_at(delta: bytes, position: int) -> tuple[int, int]:
    """The size that starts at `position`, and the position after it."""
    size = 0
    for count in range(_LONGEST_SIZE):
        size |= (delta[position + count] & 0x7F) << (7 * count)
        if delta[position + count] < _TOP_BIT:
            break
    return size, position + count + 1


def _apply_delta(delta: bytes, base: bytes) -> bytes:
    base_size, position = _size_at(delta, 0)
    size, position = _size_at(delta, position)
    if base_size != len(base) or size > limits.BINARY_HUNK_BYTES:
        raise ValueError("its delta does not fit the file")
    result = bytearray()
    while position < len(delta) and len(result) <= size:
        command = delta[position]
        position += 1
        if command < _TOP_BIT:
            result += delta[position : position + command]
            position += command
            continue
        fields = bytearray(7)  # four bytes of offset and three of length; the command says which are present
        for bit in range(7):
            if command >> bit & 1:
                fields[bit] = delta[position]
                position += 1
        offset = int.from_bytes(fields[:4], "little")
        length = int.from_bytes(fields[4:], "little") or _DEFAULT_COPY_LENGTH
        result += base[offset : offset + length]
    if len(result) != size:
        raise ValueError("its delta is damaged")
    return bytes(result)


def encode_literal(data: bytes) -> str:
    packed = zlib.compress(data, 1)
    lines = [f"literal {len(data)}"]
    for start in range(0, len(packed), len(_LENGTHS)):
        chunk = packed[start : start + len(_LENGTHS)]
        lines.append(_LENGTHS[len(chunk) - 1] + base64.b85encode(chunk, pad=True).decode())
    return "\n".join(lines) + "\n\n"
