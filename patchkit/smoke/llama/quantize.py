"""Runs llama-quantize, and checks that its output holds the type that was asked for."""

import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import gguf

from patchkit.smoke.binaries import Binaries, tool_failed
from patchkit.smoke.llama.gguf_header import Tensor, read_tensors
from patchkit.smoke.programs import QUANTIZE, required_tool
from patchkit.smoke.verdicts import Failed, Skipped
from patchkit.support.process import Completed

# Mixes whose tensors are of a type with another name.
_MIXES = {"IQ2_S": "IQ2_XS", "IQ2_M": "IQ2_S", "IQ3_XS": "IQ3_S", "IQ3_M": "IQ3_S"}
_UPSTREAM_NAMES = {int(kind): kind.name for kind in gguf.GGMLQuantizationType}
_FLOATS = {"F32", "F16", "BF16"}
_SUPER_BLOCK = 256
"""A row of another length cannot take a K- or I-quant."""
_WANTS_IMPORTANCE = re.compile(r"(?i)(without|missing|requires?|needs?)\b.*(importance matrix|imatrix)")


@dataclass(frozen=True)
class Quantized:
    path: Path
    bits: float
    types: frozenset[str]
    """Of the layers' matrices, in upper case."""
    used_importance: bool
    is_lossy: bool
    """Floats became blocks, so the file cannot score as its source does."""


@dataclass(frozen=True)
class Quantizer:
    binaries: Binaries
    type_names: Mapping[int, str]
    """From the built library. Without them, upstream's ids are assumed."""

    def quantize(self, model: Path, name: str) -> Quantized:
        output = self.binaries.scratch / f"{model.stem}-{name}.gguf"
        result = self._run(model, output, name, [])
        uses_importance = _asks_for_importance(result)
        if uses_importance:
            importance = self.binaries.scratch / "importance.dat"
            _write_importance(model, importance)
            result = self._run(model, output, name, ["--imatrix", str(importance)])
        if not result.ok:
            raise tool_failed(QUANTIZE, result)
        if not output.exists():
            raise Failed(f"{QUANTIZE} exited with 0, but wrote no file")
        source = read_tensors(model)
        tensors = read_tensors(output)
        if not {tensor.name for tensor in source} <= {tensor.name for tensor in tensors}:
            raise Failed("the quantized file lacks tensors of the model")
        self._check_holds(name.upper(), tensors)
        types = self._layer_types(tensors)
        bits = 8 * output.stat().st_size / sum(tensor.weights for tensor in tensors)
        is_lossy = self._layer_types(source) <= _FLOATS and not types <= _FLOATS
        return Quantized(output, bits, types, uses_importance, is_lossy)

    def decode(self, model: Path) -> Path:
        """The same weights as floats, which no quantized product is needed for."""
        output = model.with_stem(f"{model.stem}-decoded")
        result = self._run(model, output, "F32", [])
        if not result.ok:
            raise tool_failed(QUANTIZE, result)
        return output

    def _run(self, model: Path, output: Path, name: str, flags: list[str]) -> Completed:
        output.unlink(missing_ok=True)
        tool = required_tool(self.binaries.folder, QUANTIZE)
        return self.binaries.run([tool, "--allow-requantize", *flags, model, output, name])

    @property
    def _names(self) -> dict[int, str]:
        return {number: name.upper() for number, name in (self.type_names or _UPSTREAM_NAMES).items()}

    def _layer_types(self, tensors: list[Tensor]) -> frozenset[str]:
        ids = {tensor.type_id for tensor in tensors if tensor.is_matrix and tensor.name.startswith("blk.")}
        return frozenset(self._names.get(number, f"type {number}") for number in ids)

    def _main_type(self, name: str) -> str:
        """The type of most tensors in the mix `name`. Empty if no type is named like it."""
        for spelling in (_MIXES.get(name), name, re.sub(r"_(S|M|L|MOE)$", "", name)):
            if spelling and spelling in self._names.values():
                return spelling
        return ""

    def _check_holds(self, name: str, tensors: list[Tensor]) -> None:
        held = self._layer_types(tensors)
        wanted = self._main_type(name)
        is_quantized = bool(held - _FLOATS)
        if wanted in held or (not wanted and is_quantized):
            return
        found = f"the file holds {', '.join(sorted(held)) or 'no layers'}, and no {wanted or 'quantized'} tensor"
        if name.endswith("_MOE"):
            raise Skipped(f"{found}: this type is for models with experts")
        if is_quantized and any(tensor.shape[0] % _SUPER_BLOCK for tensor in tensors if tensor.is_matrix):
            raise Skipped(f"{found}: the model's width made {QUANTIZE} fall back")
        raise Failed(found)


def _asks_for_importance(result: Completed) -> bool:
    """Only an orderly refusal is tried again. A crash is a fault, even if other flags would avoid it."""
    return result.code == 1 and not result.timed_out and bool(_WANTS_IMPORTANCE.search(result.output))


def _write_importance(model: Path, path: Path) -> None:
    """Every column equally important, in the first imatrix format, which every release reads."""
    matrices = [tensor for tensor in read_tensors(model) if tensor.is_matrix]
    parts = [struct.pack("<i", len(matrices))]
    for tensor in matrices:
        name = tensor.name.encode()
        columns = tensor.weights // tensor.shape[1]  # times the experts, where it has any
        parts += [struct.pack("<i", len(name)), name, struct.pack("<ii", 1, columns), struct.pack("<f", 1) * columns]
    path.write_bytes(b"".join(parts))
