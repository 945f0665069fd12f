"""Prints the tables of patchkit/smoke/bounds.py: the largest divergence over the given folders of sound binaries.

Usage: measure_bounds.py FOLDER...
"""

import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from patchkit.commands.smoke import home_of
from patchkit.events import Recorder
from patchkit.smoke.binaries import Binaries, Skipped
from patchkit.smoke.evaluate import Evaluator, divergence
from patchkit.smoke.model import write_model, write_text
from patchkit.smoke.quantize import quantize
from patchkit.smoke.startup import start_tools

KV_TYPES = ("f32", "f16", "bf16", "q8_0", "q5_1", "q5_0", "q4_1", "q4_0", "iq4_nl")


def main(folders: list[str]) -> None:
    weights: dict[str, float] = defaultdict(float)
    caches: dict[str, float] = defaultdict(float)
    for folder in (Path(name).resolve() for name in folders):
        with tempfile.TemporaryDirectory() as scratch:
            binaries = Binaries(folder, Path(scratch), home_of(folder, Recorder()))
            model, text = Path(scratch, "source.gguf"), Path(scratch, "text.txt")
            write_model(model)
            write_text(text)
            startup = start_tools(binaries)
            evaluator = Evaluator(binaries, startup.flags, text)
            reference = evaluator.evaluate(model).logits
            for name in startup.offered:
                with suppress(Skipped):
                    logits = evaluator.evaluate(quantize(binaries, model, name, {}, True).path).logits
                    weights[name] = max(weights[name], float(f"{divergence(reference, logits):.2g}"))
            for name in KV_TYPES:
                logits = evaluator.evaluate(model, kv_type=name).logits
                caches[name] = max(caches[name], float(f"{divergence(reference, logits):.2g}"))
            write_model(model, layer_seed=2)
            garbage = divergence(reference, evaluator.evaluate(model).logits)
    print(f"MEASURED_WEIGHTS = {dict(weights)}\nMEASURED_KV = {dict(caches)}")
    print(f"GARBAGE = {garbage:.2g}")


if __name__ == "__main__":
    main(sys.argv[1:])
