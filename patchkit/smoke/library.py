"""Checks each quantization type of the built library, a fork's own included."""

import json
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from patchkit.smoke import library_probe
from patchkit.smoke.binaries import Binaries, Failed, Skipped, tool_failed
from patchkit.smoke.bounds import round_trip_bound
from patchkit.smoke.library_probe import ROW, ROWS
from patchkit.smoke.startup import Startup

Floats = NDArray[np.float32]
_VALUES = np.random.RandomState(7).normal(0, 1, (ROWS, ROW)).astype(np.float32)
_Q8_1 = np.dtype([("scale", "<f2"), ("sum", "<f2"), ("values", "i1", 32)])
_GUARD_BYTES = ROW


@dataclass(frozen=True)
class GgmlType:
    id: int
    name: str
    block_size: int
    type_size: int
    row_size: int
    is_quantized: bool

    @property
    def bits(self) -> float:
        return 8 * self.type_size / self.block_size


class Library:
    def __init__(self, binaries: Binaries, startup: Startup) -> None:
        path = startup.library("ggml-base", "ggml")
        if path is None:
            raise Skipped("the binaries are static, so there is no library to ask")
        self.binaries, self.path = binaries, path
        self._search_path = ":".join(
            dict.fromkeys(str(p.parent) for p in startup.loaded if p.name.startswith("libggml"))
        )
        (binaries.scratch / "probe.py").write_bytes(Path(library_probe.__file__).read_bytes())
        (binaries.scratch / "values").write_bytes(_VALUES.tobytes())
        self._ask("list")
        found = (GgmlType(**json.loads(file.read_text())) for file in binaries.scratch.glob("type-*.json"))
        self.types = {kind.id: kind for kind in sorted(found, key=lambda kind: kind.id)}
        if not any(kind.is_quantized for kind in self.types.values()):
            raise Failed(f"{path.name} reports no quantization type")

    def _ask(self, action: str, *type_ids: int) -> None:
        python = "python3" if self.binaries.toolchain.root else sys.executable
        argv = [python, "-I", "probe.py", action, str(self.path), *map(str, type_ids)]
        result = self.binaries.run(argv, {"LD_LIBRARY_PATH": self._search_path})
        if not result.ok:
            raise Failed(f"{self.path.name} could not be asked: {tool_failed('python', result)}; {result.tail(1)}")

    def convert(self, kinds: list[GgmlType]) -> None:
        self._ask("convert", *(kind.id for kind in kinds))

    def _file(self, name: str, kind: GgmlType) -> bytes | None:
        path = self.binaries.scratch / f"{name}-{kind.id}"
        return path.read_bytes() if path.exists() else None

    def check(self, kind: GgmlType) -> str:
        """After `convert`."""
        reference = _reference(kind)
        _check_sizes(kind, reference)
        unfinished, packed, unpacked = (self._file(name, kind) for name in ("began", "packed", "unpacked"))
        if unfinished is None or unfinished:
            raise Failed(f"its {(unfinished or b'quantizer').decode()} crashed or hung")
        if packed is None:
            raise Skipped("its sizes agree; the library has no converter for it")
        if any(packed[-_GUARD_BYTES:]):
            raise Failed("its quantizer writes past the end of the row")
        packed = packed[:-_GUARD_BYTES]
        decoded = None if unpacked is None else np.frombuffer(unpacked, np.float32).reshape(ROWS, ROW)
        independent = _decode_q8_1(packed) if kind.name == "q8_1" else _decode(packed, reference)
        values = independent if decoded is None else decoded
        if values is None:
            raise Skipped("its sizes agree; nothing can decode it")
        if independent is not None and not np.allclose(values, independent, rtol=2e-3, atol=1e-4):
            raise Failed("its dequantizer disagrees with the gguf package's decoder")
        error, bound = _relative_error(values, _VALUES), round_trip_bound(kind.bits)
        if not error <= bound:
            if reference is None and _relative_error(_products(values), _products(_VALUES)) <= bound:
                raise Skipped("it decodes into a rotated basis; inner products are kept")
            raise Failed(f"quantizing and back has an error of {error:.3g}, above the bound of {bound:.3g}")
        return f"{kind.bits:.2f} bits, error {error:.2g}" + (
            ", decoders agree" if decoded is not None and independent is not None else ""
        )


def _reference(kind: GgmlType) -> gguf.GGMLQuantizationType | None:
    """By name: forks give upstream's ids to types of their own."""
    return gguf.GGMLQuantizationType.__members__.get(kind.name.upper())


def _check_sizes(kind: GgmlType, reference: gguf.GGMLQuantizationType | None) -> None:
    sizes = (kind.block_size, kind.type_size)
    # The gguf package still has Q8_1's size from when its two scales were floats.
    expected = (32, _Q8_1.itemsize) if kind.name == "q8_1" else gguf.GGML_QUANT_SIZES[reference] if reference else sizes
    if sizes != expected:
        raise Failed(f"{sizes[0]} values take {sizes[1]} bytes, but the format has {expected[0]} in {expected[1]}")
    blocks = ROW // kind.block_size * kind.type_size
    # A fork's type may keep a scale for each row.
    if not blocks <= kind.row_size <= blocks + (0 if reference else 64):
        raise Failed(f"a row of {ROW} takes {kind.row_size} bytes, but its blocks take {blocks}")


def _decode(packed: bytes, reference: gguf.GGMLQuantizationType | None) -> Floats | None:
    with suppress(NotImplementedError), np.errstate(all="ignore"):
        if reference is not None:
            return gguf.dequantize(np.frombuffer(packed, np.uint8).reshape(ROWS, -1), reference).astype(np.float32)
    return None


def _decode_q8_1(packed: bytes) -> Floats:
    blocks = np.frombuffer(packed, _Q8_1)
    values: Floats = blocks["values"] * blocks["scale"].astype(np.float32)[:, None]
    if not np.allclose(values.sum(axis=1), blocks["sum"], rtol=1e-2, atol=0.1):
        raise Failed("its blocks are not a scale, their sum and 32 bytes")
    return values.reshape(ROWS, ROW)


def _products(rows: Floats) -> Floats:
    """The inner products of different rows, which a rotation keeps. Turbo types decode without undoing theirs."""
    return np.triu(rows @ rows.T, 1)


def _relative_error(found: Floats, wanted: Floats) -> float:
    with np.errstate(all="ignore"):
        return float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))
