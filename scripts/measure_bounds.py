"""Prints the tables of patchkit/smoke/llama/bounds.py: the largest divergence over folders of sound binaries.

Usage: measure_bounds.py FOLDER...
"""

import sys
import tempfile
from pathlib import Path

from patchkit.events import Recorder
from patchkit.smoke.binaries import Binaries
from patchkit.smoke.folders import toolchain_for
from patchkit.smoke.llama.evaluate import Evaluator, Scoring, divergence
from patchkit.smoke.llama.model import write_model
from patchkit.smoke.llama.quantize import Quantizer
from patchkit.smoke.llama.tools import offered_types
from patchkit.smoke.verdicts import Skipped

KV_TYPES = ("f32", "f16", "bf16", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl")


def measure(binaries: Binaries, weights: dict[str, float], caches: dict[str, float]) -> float:
    """Raises the tables to what these binaries score. Returns what garbage scores."""
    model = binaries.scratch / "source.gguf"
    write_model(model)
    evaluator = Evaluator(binaries)
    reference = evaluator.on_cpu(Scoring(model)).logits

    def score(scoring: Scoring) -> float:
        return float(f"{divergence(reference, evaluator.on_cpu(scoring).logits):.2g}")

    for name in offered_types(binaries):
        try:
            made = Quantizer(binaries, {}).quantize(model, name)
        except Skipped:
            continue
        weights[name] = max(weights.get(name, 0), score(Scoring(made.path)))
    for name in KV_TYPES:
        caches[name] = max(caches.get(name, 0), score(Scoring(model, kv_type=name)))
    write_model(model, layer_seed=2)
    return score(Scoring(model))


def main(folders: list[str]) -> None:
    weights: dict[str, float] = {}
    caches: dict[str, float] = {}
    garbage = []
    for folder in (Path(name).resolve() for name in folders):
        with tempfile.TemporaryDirectory() as scratch:
            binaries = Binaries(folder, Path(scratch), toolchain_for(folder, Recorder()))
            garbage.append(measure(binaries, weights, caches))
    print(f"MEASURED_WEIGHTS = {weights}\nMEASURED_KV = {caches}\nGARBAGE = {min(garbage)}")


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
