"""Runs llama-perplexity and reads the logits that it saves: its printed result is sometimes lost at exit."""

import struct
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from patchkit.smoke.binaries import Binaries, tool_failed
from patchkit.smoke.llama.logs import is_whole
from patchkit.smoke.llama.model import write_text
from patchkit.smoke.llama.tools import TRIES, read_usage
from patchkit.smoke.programs import PERPLEXITY, required_tool
from patchkit.smoke.verdicts import Disagreement, Failed, Skipped

LogProbabilities = NDArray[np.float64]
"""A row for each scored token, and a column for each token of the vocabulary."""
_HEADER = struct.Struct("<8sIII")
_TINY_MODEL_BYTES = 1 << 25
_BATCH_NEVER_OFFLOADED = 16
"""From 32 tokens on, ggml takes the weights to any card that it sees."""


class CannotSplit(Skipped):
    """The back end does not have this split mode, though the help lists it."""


@dataclass(frozen=True)
class Batching:
    """How the text is fed, which decides the kernels. A chunk's second half is scored, but for its last token."""

    name: str
    context: int
    batch: int
    micro_batch: int
    chunks: int = 1
    last_tokens: int = 0
    """So many of the last scored tokens take other kernels than the rest, and are also judged apart."""

    def flags(self) -> list[str]:
        sizes = {"-c": self.context, "-b": self.batch, "-ub": self.micro_batch, "--chunks": self.chunks}
        return [word for flag, size in sizes.items() for word in (flag, str(size))]


STANDARD = Batching("a prompt", context=128, batch=128, micro_batch=128, chunks=2)
PROBE = Batching("single tokens", context=4, batch=4, micro_batch=1)
"""The cheapest run that scores a token."""


@dataclass(frozen=True)
class Scoring:
    """One run of llama-perplexity, on whichever device."""

    model: Path
    batching: Batching = STANDARD
    kv_type: str = ""
    split_mode: str = ""
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Evaluation:
    logits: LogProbabilities
    log: str


class Evaluator:
    def __init__(self, binaries: Binaries) -> None:
        self.cpu = binaries.on_cpu()
        self._tool = required_tool(binaries.folder, PERPLEXITY)
        self.usage = read_usage(self.cpu, self._tool, "--kl-divergence-base")
        self._text = binaries.scratch / "text.txt"
        write_text(self._text)

    def on_cpu(self, scoring: Scoring) -> Evaluation:
        return self.evaluate(self.cpu, self.as_the_cpu_takes(scoring), on_gpu=False)

    def as_the_cpu_takes(self, scoring: Scoring) -> Scoring:
        """The same tokens are scored, whatever the size of the batches."""
        if not self.cpu.cpu_sees_a_card:
            return scoring
        micro_batch = min(scoring.batching.micro_batch, _BATCH_NEVER_OFFLOADED)
        return replace(scoring, batching=replace(scoring.batching, micro_batch=micro_batch))

    def on_gpu(self, binaries: Binaries, scoring: Scoring) -> Evaluation:
        return self.evaluate(binaries, scoring, on_gpu=True)

    def evaluate(self, binaries: Binaries, scoring: Scoring, *, on_gpu: bool) -> Evaluation:
        saved = binaries.scratch / "logits.bin"
        argv: list[str | Path] = [self._tool, "-m", scoring.model, "-f", self._text, "--kl-divergence-base", saved]
        argv += scoring.batching.flags()
        argv += self.usage.placement(on_gpu=on_gpu)
        # Threads that spin on each other crawl on a busy machine, and a tiny model gains nothing from them.
        if scoring.model.stat().st_size < _TINY_MODEL_BYTES:
            argv += ["-t", "1"]
        if scoring.split_mode:
            argv += ["--split-mode", scoring.split_mode, "--tensor-split", "1,1"]
        if scoring.kv_type:
            argv += self.usage.kv_cache(scoring.kv_type)
        argv += scoring.flags
        needs_log = on_gpu or bool(scoring.kv_type)
        for _ in range(TRIES):
            saved.unlink(missing_ok=True)
            result = binaries.run(argv)
            if not result.ok:
                if "does not support split buffers" in result.output:
                    raise CannotSplit(f"the back end cannot split by {scoring.split_mode}")
                raise tool_failed(PERPLEXITY, result)
            logits = _read_logits(saved)
            if is_whole(result.output) or not needs_log:
                break
        return Evaluation(logits, result.output)


def _read_logits(path: Path) -> LogProbabilities:
    """A header, the tokens, and for each scored token a scale, an offset and the log-probabilities in 16 bits."""
    data = b""
    if path.exists():
        data = path.read_bytes()
    if len(data) < _HEADER.size or not data.startswith(b"_logits_"):
        raise Failed(f"{PERPLEXITY} exited with 0, but saved no result")
    _, context, vocabulary, chunks = _HEADER.unpack_from(data)
    rows = chunks * (context - 1 - context // 2)
    width = vocabulary + vocabulary % 2
    body = data[_HEADER.size + 4 * context * chunks :]
    if rows <= 0 or not vocabulary or len(body) != rows * (8 + 2 * width):
        raise Failed(f"{PERPLEXITY} exited with 0, but its saved result is incomplete")
    table = np.frombuffer(body, np.dtype([("scale", "<f4"), ("offset", "<f4"), ("steps", "<u2", width)]))
    if not (np.isfinite(table["scale"]).all() and np.isfinite(table["offset"]).all()):
        raise Disagreement("the logits hold NaN or infinity")
    if not table["scale"].all():
        raise Disagreement("the logits are all equal")
    logits: LogProbabilities = table["steps"][:, :vocabulary] * table["scale"][:, None].astype(float)
    # Anything over 16 below the best token is saved as that floor, so the rows are normalised again.
    logits -= np.logaddexp.reduce(logits, axis=1, keepdims=True)
    return logits


def divergence(reference: LogProbabilities, other: LogProbabilities) -> float:
    """The mean KL divergence of `other` from `reference`, in nats."""
    if reference.shape != other.shape:
        raise Failed("the two runs scored different tokens")
    return max(float((np.exp(reference) * (reference - other)).sum(axis=1).mean()), 0.0)
