"""Times two builds in turn with llama-perplexity, which every build has, and tells a change from noise."""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from patchkit.smoke.binaries import Binaries, tool_failed
from patchkit.smoke.llama import logs
from patchkit.smoke.llama.evaluate import Batching
from patchkit.smoke.llama.model import Shape, write_model, write_text
from patchkit.smoke.llama.quantize import Quantizer
from patchkit.smoke.llama.tools import read_usage
from patchkit.smoke.programs import PERPLEXITY, required_tool
from patchkit.smoke.verdicts import Failed

WORKLOADS = (
    Batching("prompt", context=512, batch=512, micro_batch=512, chunks=2),
    Batching("generation", context=128, batch=1, micro_batch=1, chunks=2),
)
_LARGEST_CHANCE = 0.002
"""That noise alone puts one build ahead so often. Ten rounds out of ten just meet it."""
FEWEST_ROUNDS = 10
_LEAST_CHANGE = 0.03
"""Two links of the same objects can differ by this much, from where the code lies in memory."""
_TRIES = 12
"""The timings are the last that the tool logs, and on a busy machine it often exits before they are written."""
_SHAPE = Shape(width=1024, heads=8, kv_heads=2, feed_forward=2816, layers=2)
_TIMING = re.compile(r"eval time = +([\d.]+) ms / +(\d+) (?:tokens|runs)")


def default_model(binaries: Binaries) -> Path:
    model = binaries.scratch / "bench.gguf"
    write_model(model, _SHAPE)
    return Quantizer(binaries.on_cpu(), {}).quantize(model, "Q4_0").path


class Stopwatch:
    """For one build."""

    def __init__(self, binaries: Binaries, model: Path, flags: Sequence[str]) -> None:
        self._binaries = replace(binaries, reach=(model.parent,))
        tool = required_tool(binaries.folder, PERPLEXITY)
        text = binaries.scratch / "text.txt"
        write_text(text)
        placement = read_usage(binaries.on_cpu(), tool, "--chunks").placement(on_gpu=True)
        warmed_up = [flag for flag in placement if flag != "--no-warmup"]
        self._argv: list[str | Path] = [tool, "-m", model, "-f", text, *warmed_up]
        self._flags = flags
        self.device = ""

    def tokens_per_second(self, workload: Batching) -> float:
        for _ in range(_TRIES):
            result = self._binaries.run([*self._argv, *workload.flags(), *self._flags])
            if not result.ok:
                raise tool_failed(PERPLEXITY, result)
            timings = [(float(time), int(tokens)) for time, tokens in _TIMING.findall(result.output)]
            if milliseconds := sum(time for time, _ in timings):
                device = logs.device_in(result.output)
                self.device = device.description if device else "the CPU"
                return 1000 * sum(tokens for time, tokens in timings if time) / milliseconds
        raise Failed(f"{PERPLEXITY} printed no timings")


@dataclass(frozen=True)
class Speeds:
    """Tokens per second in each round."""

    in_use: list[float]
    previous: list[float]

    @property
    def change(self) -> float:
        """Within each round, since the machine's load drifts."""
        return statistics.median(new / old for new, old in zip(self.in_use, self.previous, strict=True)) - 1

    @property
    def verdict(self) -> str:
        """A sign test, which assumes nothing of the noise."""
        rounds = len(self.in_use)
        behind = sum(new < old for new, old in zip(self.in_use, self.previous, strict=True))
        exceptions = min(behind, rounds - behind)
        chance = 2 * sum(math.comb(rounds, count) for count in range(exceptions + 1)) / 2**rounds
        if chance > _LARGEST_CHANCE or abs(self.change) < _LEAST_CHANGE:
            return "within the noise"
        return "slower" if self.change < 0 else "faster"
