"""Runs llama-perplexity and reads the logits that it saves: its printed result is sometimes lost at exit."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from patchkit.smoke.binaries import PERPLEXITY, Binaries, Failed, tool_failed
from patchkit.smoke.model import CHUNKS, CONTEXT

LogProbabilities = NDArray[np.float64]
_NO_GPU = {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}
_TRIES = 3


@dataclass(frozen=True)
class Evaluation:
    logits: LogProbabilities
    log: str


@dataclass(frozen=True)
class Evaluator:
    binaries: Binaries
    flags: str
    text: Path

    def evaluate(self, model: Path, on_gpu: bool = False, kv_type: str = "", one_by_one: bool = False) -> Evaluation:
        """`one_by_one` takes the kernels that generate text, rather than those that read a prompt."""
        saved = self.binaries.scratch / "logits.bin"
        argv: list[str | Path] = [self.binaries.tool(PERPLEXITY), "-m", model, "-f", self.text]
        argv += [
            "--kl-divergence-base",
            saved,
            "-c",
            str(CONTEXT),
            "-b",
            str(CONTEXT),
            "--chunks",
            str(CHUNKS),
        ]
        # Threads that spin on each other crawl on a busy machine, and a tiny model gains nothing from them.
        argv += ["-ngl", "999" if on_gpu else "0", *(["-t", "1"] if model.stat().st_size < 1 << 24 else [])]
        argv += ["-ub", "1"] if one_by_one else []
        argv += ["-lv", "4"] if "--log-verbosity" in self.flags else []
        argv += ["--device", "none"] if not on_gpu and "--device" in self.flags else []
        if kv_type:
            argv += [
                "-ctk",
                kv_type,
                "-ctv",
                kv_type,
                "-fa",
                *(["on"] if re.search(r"--flash-attn \[?on", self.flags) else []),
            ]
        for _ in range(_TRIES):
            saved.unlink(missing_ok=True)
            result = self.binaries.run(argv, {} if on_gpu else _NO_GPU)
            if not result.ok:
                raise tool_failed(PERPLEXITY, result)
            logits = _read_logits(saved)
            if "compute buffer size" in result.output or not (on_gpu or kv_type):
                break  # the log is whole as far as the evidence in it
        return Evaluation(logits, result.output)


def _read_logits(path: Path) -> LogProbabilities:
    """For each scored token: a scale and an offset as floats, then the log-probabilities in 16 bits."""
    data = path.read_bytes() if path.exists() else b""
    if len(data) < 20 or not data.startswith(b"_logits_"):
        raise Failed(f"{PERPLEXITY} exited with 0, but saved no result")
    context, vocabulary, chunks = struct.unpack_from("<III", data, 8)
    rows, width = chunks * (context - 1 - context // 2), (vocabulary + 1) // 2 * 2
    body = data[20 + 4 * context * chunks :]
    if rows <= 0 or not vocabulary or len(body) != rows * (8 + 2 * width):
        raise Failed(f"{PERPLEXITY} exited with 0, but its saved result is incomplete")
    table = np.frombuffer(body, np.dtype([("scale", "<f4"), ("offset", "<f4"), ("steps", "<u2", width)]))
    if not (np.isfinite(table["scale"]).all() and np.isfinite(table["offset"]).all()):
        raise Failed("the logits hold NaN or infinity")
    if not table["scale"].all():
        raise Failed("the logits are all equal")
    logits: LogProbabilities = table["steps"][:, :vocabulary] * table["scale"][:, None].astype(float)
    # Anything over 16 below the best token is saved as that floor, so the rows are normalised again.
    logits -= np.logaddexp.reduce(logits, axis=1, keepdims=True)
    return logits


def divergence(reference: LogProbabilities, other: LogProbabilities) -> float:
    """The mean KL divergence of `other` from `reference`, in nats."""
    if reference.shape != other.shape:
        raise Failed("the two runs scored different tokens")
    return max(float((np.exp(reference) * (reference - other)).sum(axis=1).mean()), 0.0)
