"""Judges one quantization type of a built library, a fork's own included."""

from dataclasses import dataclass

import gguf
import numpy as np
from numpy.typing import NDArray

from patchkit.smoke.library_probe import GUARD_BYTES, ROW, ROWS
from patchkit.smoke.verdicts import Failed, Skipped

Floats = NDArray[np.float32]
VALUES = np.random.RandomState(7).normal(0, 1, (ROWS, ROW)).astype(np.float32)
_Q8_1 = np.dtype([("scale", "<f2"), ("sum", "<f2"), ("values", "i1", 32)])
_LONGEST_ROW_HEADER = 64
"""A fork's type may keep scales for a whole row before its blocks."""
_ERROR_AT_NO_BITS = 4.5
"""The relative RMS error halves with each bit. This lifts that curve over all of upstream's types."""
_LEAST_BOUND = 0.01
"""The scales are rounded too, however many bits the values have."""
_SHORTEST_PERIOD = 128
_LIKE_ONE_VALUE = 0.7
"""A correlation. Rotated values reach about 0.4 by chance, and values of one bit still have 0.8."""
_GREATEST_BOUND = 0.95
"""Decoding everything to zero has an error of 1."""


@dataclass(frozen=True)
class GgmlType:
    id: int
    name: str
    block_size: int
    type_size: int
    row_size: int
    is_quantized: bool
    has_reference_converters: bool
    """They are public since late 2024. Before, and in ik_llama.cpp, they are internals of the CPU's back end."""

    @property
    def bits(self) -> float:
        return 8 * self.type_size / self.block_size

    @property
    def is_of_a_fork(self) -> bool:
        return self.name.upper() not in gguf.GGMLQuantizationType.__members__

    @property
    def upstream(self) -> gguf.GGMLQuantizationType | None:
        """By name: forks give upstream's ids to types of their own. Q8_K is in no file, so a fork may change it."""
        if self.name == "q8_K":
            return None
        return gguf.GGMLQuantizationType.__members__.get(self.name.upper())


@dataclass(frozen=True)
class Conversion:
    """What the library made of VALUES."""

    unfinished_step: str
    packed: bytes | None
    unpacked: bytes | None


class Doubted(Skipped):
    """A decoder is wrong, and the library may never call it."""


def check_type(kind: GgmlType, conversion: Conversion) -> str:
    _check_sizes(kind)
    if conversion.unfinished_step == "dequantizer" and kind.is_of_a_fork and not kind.has_reference_converters:
        raise Doubted("its internal decoder crashed or hung, but may be unused; see the warning")
    if conversion.unfinished_step:
        raise Failed(f"its {conversion.unfinished_step} crashed or hung")
    if conversion.packed is None:
        raise Skipped("its sizes agree; the library has no converter for it")
    if any(conversion.packed[-GUARD_BYTES:]):
        raise Failed("its quantizer writes past the end of the row")
    independent = _decode(kind, conversion.packed[:-GUARD_BYTES])
    if conversion.unpacked is None:
        if independent is None:
            raise Skipped("its sizes agree; there is no decoder to check its values with")
        return _check_error(kind, independent)
    decoded = np.frombuffer(conversion.unpacked, np.float32).reshape(ROWS, ROW)
    if independent is None:
        return _check_error(kind, decoded)
    # The library multiplies in another order, and some of its scales pass through 16 bits.
    if not np.allclose(decoded, independent, rtol=2e-3, atol=1e-4):
        raise Failed("its dequantizer disagrees with the gguf package's decoder")
    return f"{_check_error(kind, decoded)}, decoders agree"


def _check_sizes(kind: GgmlType) -> None:
    blocks = ROW // kind.block_size * kind.type_size
    longest_row = blocks + _LONGEST_ROW_HEADER
    if kind.upstream is not None:
        longest_row = blocks
        values, size = gguf.GGML_QUANT_SIZES[kind.upstream]
        if kind.name == "q8_1":  # the gguf package still has its size from when its two scales were floats
            size = _Q8_1.itemsize
        if (kind.block_size, kind.type_size) != (values, size):
            raise Failed(f"{kind.block_size} values take {kind.type_size} bytes, but the format has {values} in {size}")
    if not blocks <= kind.row_size <= longest_row:
        raise Failed(f"a row of {ROW} takes {kind.row_size} bytes, but its blocks take {blocks}")


def _check_error(kind: GgmlType, decoded: Floats) -> str:
    error = _relative_error(decoded, VALUES)
    bound = min(max(_ERROR_AT_NO_BITS * 2.0**-kind.bits, _LEAST_BOUND), _GREATEST_BOUND)
    if error <= bound:
        return f"{kind.bits:.2f} bits, error {error:.2g}"
    if kind.upstream is None:
        keeps_products = _relative_error(_products(decoded), _products(VALUES)) <= bound
        if keeps_products and not _only_moves_values(decoded, kind.block_size):
            raise Skipped("it decodes into a rotated basis; inner products are kept")
        # Some of ik_llama.cpp's ignore the row's scale, or fit one kind of CPU. Its matrix products do not use them.
        if not kind.has_reference_converters:
            raise Doubted(f"its internal decoder has an error of {error:.2g}, but may be unused; see the warning")
    raise Failed(f"quantizing and back has an error of {error:.3g}, above the bound of {bound:.3g}")


def _decode(kind: GgmlType, packed: bytes) -> Floats | None:
    """With no code of the library's. None where there is no other decoder."""
    if kind.name == "q8_1":
        return _decode_q8_1(packed)
    if kind.upstream is None:
        return None
    try:
        with np.errstate(all="ignore"):
            return gguf.dequantize(np.frombuffer(packed, np.uint8).reshape(ROWS, -1), kind.upstream).astype(np.float32)
    except NotImplementedError:
        return None


def _decode_q8_1(packed: bytes) -> Floats:
    blocks = np.frombuffer(packed, _Q8_1)
    values: Floats = blocks["values"] * blocks["scale"].astype(np.float32)[:, None]
    if not np.allclose(values.sum(axis=1), blocks["sum"], rtol=1e-2, atol=0.1):  # the sum has 16 bits
        raise Failed("its blocks are not a scale, their sum and 32 bytes")
    return values.reshape(ROWS, ROW)


def _products(rows: Floats) -> Floats:
    """The inner products of different rows, which a rotation keeps. Turbo types decode without undoing theirs."""
    with np.errstate(all="ignore"):
        return np.triu(rows @ rows.T, 1)


def _only_moves_values(decoded: Floats, block_size: int) -> bool:
    """Swapped nibbles and flipped signs keep inner products too. But a rotation mixes many values into each."""
    period = min(max(block_size, _SHORTEST_PERIOD), ROW)
    found, given = (
        values.reshape(-1, period) / np.linalg.norm(values.reshape(-1, period), axis=0) for values in (decoded, VALUES)
    )
    return bool(np.abs(found.T @ given).max(axis=1).mean() > _LIKE_ONE_VALUE)


def _relative_error(found: Floats, wanted: Floats) -> float:
    with np.errstate(all="ignore"):
        return float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))
