"""Finds the first operation of a model whose result on the GPU is not the CPU's."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from patchkit.smoke.binaries import Binaries

_SOURCE = Path(__file__).with_suffix(".cpp")
_SOUND_ERROR = 1e-3
"""Of the mean square. The two sides round a product's input differently, which gives a tenth of this."""
_LEAST_JUMP = 5
"""Errors add up from one operation to the next, so the culprit must stand out from all before it."""


@dataclass(frozen=True)
class _Result:
    name: str
    operation: str
    source_type: str
    shape: str
    values: NDArray[np.float32]


class Difference(NamedTuple):
    sentence: str
    operation: str = ""
    source_type: str = ""


def tracer(binaries: Binaries, headers: Path) -> Path | None:
    """None where it cannot be built."""
    library = binaries.scratch / "trace.so"
    if not library.exists():
        source = library.with_suffix(".cpp")
        source.write_bytes(_SOURCE.read_bytes())
        binaries.run(["c++", "-w", "-shared", "-fPIC", f"-I{headers}", source, "-ldl", "-o", library])
    return library if library.exists() else None


def tracing(library: Path, trace: Path, binaries: Binaries) -> Binaries:
    trace.unlink(missing_ok=True)
    preloaded = ":".join(filter(None, [binaries.env.get("LD_PRELOAD"), str(library)]))
    return binaries.with_env({"LD_PRELOAD": preloaded, "PATCHKIT_TRACE": str(trace)})


def first_difference(on_cpu: Path, on_gpu: Path) -> Difference | None:
    """None where the tool left no traces, as one with a static ggml does."""
    if not on_cpu.exists() or not on_gpu.exists():
        return None
    expected = dict(_results(on_cpu))
    worst = 0.0
    for key, found in _results(on_gpu):
        if key not in expected:
            continue
        error = _error(expected[key].values, found.values)
        if not error <= max(_SOUND_ERROR, worst * _LEAST_JUMP):
            how = "has NaN or infinity" if math.isnan(error) else f"is off by {math.sqrt(error):.0%}"
            what = f"{found.operation} of {found.source_type}, giving {found.name} ({found.shape})"
            sentence = f"The first operation that differs is {what}: it {how}"
            return Difference(sentence, found.operation, found.source_type)
        worst = max(worst, error)
    return Difference(
        "No single operation differs when each is run alone. "
        "Look at fused operations, graph capture, or a small error that adds up"
    )


def _results(trace: Path) -> Iterator[tuple[tuple[str, str, str, int], _Result]]:
    seen: Counter[tuple[str, str, str]] = Counter()
    with trace.open("rb") as stream:
        while heading := stream.readline():
            name, operation, source_type, shape = heading.decode(errors="replace").rstrip("\n").split("\t")
            values = np.fromfile(stream, np.float32, math.prod(map(int, shape.split("x"))))
            key = (name, operation, shape)
            seen[key] += 1
            yield (*key, seen[key]), _Result(name, operation, source_type, shape, values)


def _error(expected: NDArray[np.float32], found: NDArray[np.float32]) -> float:
    is_finite = np.isfinite(expected)  # a mask holds minus infinity
    wanted, given = expected[is_finite].astype(float), found[is_finite].astype(float)
    if not np.isfinite(given).all():
        return math.nan
    return float(np.square(wanted - given).sum() / (np.square(wanted).sum() or 1))
