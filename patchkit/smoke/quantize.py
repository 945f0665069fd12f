"""Runs llama-quantize, and checks that its output holds the type that was asked for."""

import re
import struct
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import gguf

from patchkit.smoke.binaries import QUANTIZE, Binaries, Failed, Skipped, tool_failed
from patchkit.smoke.gguf_header import Tensor, read_tensors

# Mixes whose tensors are of a type with another name.
_MIXES = {"IQ2_S": "IQ2_XS", "IQ2_M": "IQ2_S", "IQ3_XS": "IQ3_S", "IQ3_M": "IQ3_S"}
_UPSTREAM_NAMES = {int(kind): kind.name for kind in gguf.GGMLQuantizationType}
_FLOATS = {"F32", "F16", "BF16"}


@dataclass(frozen=True)
class Quantized:
    path: Path
    bits: float
    used_importance: bool


def write_importance(model: Path, path: Path) -> None:
    """Every column equally important, in the first imatrix format, which every release reads."""
    matrices = [tensor for tensor in read_tensors(model) if len(tensor.shape) > 1]
    parts = [struct.pack("<i", len(matrices))]
    for tensor in matrices:
        name, count = tensor.name.encode(), tensor.weights // tensor.shape[1]
        parts += [
            struct.pack("<i", len(name)),
            name,
            struct.pack("<ii", 1, count),
            struct.pack("<f", 1) * count,
        ]
    path.write_bytes(b"".join(parts))


def quantize(
    binaries: Binaries, model: Path, name: str, type_names: Mapping[int, str], is_own_model: bool
) -> Quantized:
    """`type_names` come from the built library; without them, upstream's ids are assumed."""
    output, importance = binaries.scratch / f"{name}.gguf", binaries.scratch / "importance.dat"
    for extra in ([], ["--imatrix", str(importance)]):
        output.unlink(missing_ok=True)
        result = binaries.run([binaries.tool(QUANTIZE), "--allow-requantize", *extra, model, output, name])
        if result.ok or result.timed_out:
            break
        write_importance(model, importance)
    if not result.ok:
        raise tool_failed(QUANTIZE, result)
    if not output.exists():
        raise Failed(f"{QUANTIZE} exited with 0, but wrote no file")
    tensors = read_tensors(output)
    if not {tensor.name for tensor in read_tensors(model)} <= {tensor.name for tensor in tensors}:
        raise Failed("the quantized file lacks tensors of the model")
    _check_holds(name.upper(), tensors, type_names, is_own_model)
    return Quantized(output, 8 * output.stat().st_size / sum(tensor.weights for tensor in tensors), bool(extra))


def _check_holds(name: str, tensors: list[Tensor], type_names: Mapping[int, str], is_own_model: bool) -> None:
    names = {number: text.upper() for number, text in (type_names or _UPSTREAM_NAMES).items()}
    held = Counter(
        names.get(t.type_id, f"type {t.type_id}") for t in tensors if len(t.shape) > 1 and t.name.startswith("blk.")
    )
    spellings = (_MIXES.get(name), name, re.sub(r"_(S|M|L|MOE)$", "", name))
    wanted = next((spelling for spelling in spellings if spelling in names.values()), None)
    if wanted in held if wanted else set(held) - _FLOATS:
        return
    found = f"the file holds {', '.join(held) or 'no layers'}, and no {wanted or 'quantized'} tensor"
    if name.endswith("_MOE"):
        raise Skipped(f"{found}: this type is for models with experts")
    if not is_own_model and set(held) - _FLOATS and any(t.shape[0] % 256 for t in tensors if len(t.shape) > 1):
        raise Skipped(f"{found}: the model's width made {QUANTIZE} fall back")
    raise Failed(found)
