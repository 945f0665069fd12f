"""Runs a model on a GPU and on the CPU, and compares the logits."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from patchkit.smoke.binaries import Binaries
from patchkit.smoke.gpus import Gpu, Pair
from patchkit.smoke.llama import logs, trace
from patchkit.smoke.llama.bounds import COARSE_ROUNDING, Bounds, within
from patchkit.smoke.llama.evaluate import (
    PROBE,
    STANDARD,
    Batching,
    CannotSplit,
    Evaluator,
    LogProbabilities,
    Scoring,
    divergence,
)
from patchkit.smoke.llama.model import EXPERTS, with_round_sizes_if_needed, write_model
from patchkit.smoke.llama.quantize import Quantizer
from patchkit.smoke.verdicts import Disagreement, Failed, Skipped

PROMPT = Batching("a prompt", context=32, batch=32, micro_batch=32)
"""The 16 scored tokens are too many for the matrix-vector kernels."""
TOKENS = Batching("single tokens", context=8, batch=8, micro_batch=1)
"""Equal batches in a row, as in generating text. Only then does ggml capture a graph."""
LARGE = Batching("a batch of 136", context=136, batch=136, micro_batch=136)
"""More than the widest tile of a matrix product holds."""
LONG = Batching("a long context", context=132, batch=65, micro_batch=64, last_tokens=2)
"""Goes as 64, 1, 64, 1 and 2 tokens. So a single token attends to more positions than a block has threads."""
STANDARD_TOKENS = replace(STANDARD, name=TOKENS.name, micro_batch=1)


@dataclass(frozen=True)
class _Agreement:
    divergence: float
    error_of_cpu: float = 0
    """Where the CPU was too coarse to be the reference, both are measured from the weights as floats."""


@dataclass
class Comparison:
    """The CPU's side is computed once, for all GPUs."""

    evaluator: Evaluator
    quantizer: Quantizer
    model: Path
    bounds: Bounds
    headers: Path | None = None
    """ggml's. With them, a disagreement is traced to an operation."""
    _files: dict[str, Path] = field(default_factory=dict)
    _on_cpu: dict[Scoring, LogProbabilities] = field(default_factory=dict)

    def execution(self, gpu: Gpu) -> logs.Device:
        with gpu.running(is_probe=True) as binaries:
            log = self.evaluator.on_gpu(binaries, Scoring(self.model, PROBE)).log
            if logs.device_in(log) is None:
                raise gpu.unused(logs.why_no_device(log))
            return logs.require_full_offload(log)

    def reference(self, gpu: Gpu) -> str:
        batchings = dict.fromkeys([*self._weight_batchings(), *self._cache_batchings()])
        return self._compare(gpu, [Scoring(self.model, batching) for batching in batchings], self.bounds.gpu())

    def weights(self, gpu: Gpu, name: str) -> str:
        scorings = [Scoring(self._quantized(name), batching) for batching in self._weight_batchings()]
        try:
            return self._compare(gpu, scorings, self.bounds.gpu_quantized())
        finally:
            if self.bounds.is_real_model:  # it may be gigabytes
                self._files.pop(name).unlink()

    def has_kv_type(self, name: str) -> bool:
        """Whether the CPU runs this model with such a cache, and flash attention."""
        try:
            run = self.evaluator.on_cpu(Scoring(self.model, PROBE, name))
            logs.require_kv_cache(run.log, name)
        except Failed:
            return False
        return True

    def kv_cache(self, gpu: Gpu, name: str) -> str:
        scorings = [Scoring(self.model, batching, name) for batching in self._cache_batchings()]
        own_error = divergence(self.on_cpu(replace(scorings[0], kv_type="")), self.on_cpu(scorings[0]))
        return self._compare(gpu, scorings, self.bounds.gpu_kv_cache(own_error))

    def experts(self, gpu: Gpu, name: str) -> str:
        model = self.model.with_stem("experts")
        scorings = [Scoring(model.with_stem(f"experts-{name}"), batching) for batching in (LARGE, TOKENS)]
        try:
            if not scorings[0].model.exists():
                write_model(model, EXPERTS)
                self.quantizer.quantize(model, name)
            self.on_cpu(scorings[0])
        except Failed as problem:
            raise Skipped(f"the CPU does not run the model with experts: {problem}") from None
        return self._compare(gpu, scorings, self.bounds.gpu_quantized())

    def with_flags(self, gpu: Gpu, flags: Sequence[str]) -> str:
        scorings = [Scoring(self.model, batching, flags=tuple(flags)) for batching in (PROMPT, TOKENS)]
        try:
            self.on_cpu(scorings[0])
        except Failed:
            raise Skipped("the CPU does not take these flags") from None
        return self._compare(gpu, scorings, self.bounds.gpu_quantized())

    def two_devices(self, gpu: Gpu, pair: Pair, name: str) -> str:
        """A split by layers copies whole tensors between the devices. A split by rows copies parts of them."""
        whole = Scoring(self._quantized(name), PROMPT)
        details = []
        for mode in self.evaluator.usage.split_modes():
            try:
                detail = self._compare(gpu, [replace(whole, split_mode=mode)], self.bounds.gpu_quantized(), pair)
            except CannotSplit:
                continue
            except Failed as problem:
                raise Failed(f"split by {mode}: {problem}") from None
            details.append(f"split by {mode}: {detail}")
        if not details:
            raise Skipped("these binaries cannot split a model")
        return "; ".join(details)

    def on_cpu(self, scoring: Scoring) -> LogProbabilities:
        if scoring not in self._on_cpu:
            self._on_cpu[scoring] = self.evaluator.on_cpu(scoring).logits
        return self._on_cpu[scoring]

    def _weight_batchings(self) -> Sequence[Batching]:
        if self.bounds.is_real_model:
            return (STANDARD, STANDARD_TOKENS)
        return (PROMPT, TOKENS)

    def _cache_batchings(self) -> Sequence[Batching]:
        if self.bounds.is_real_model:
            return (STANDARD, STANDARD_TOKENS)
        return (LONG, TOKENS)

    def _quantized(self, name: str) -> Path:
        def runnable(model: Path) -> Path:
            path = self.quantizer.quantize(model, name).path
            self.on_cpu(Scoring(path, PROMPT))
            return path

        if name not in self._files:
            if self.bounds.is_real_model:
                self._files[name] = self.quantizer.quantize(self.model, name).path
            else:
                self._files[name] = with_round_sizes_if_needed(self.model, runnable)
        return self._files[name]

    def _compare(self, gpu: Gpu, scorings: list[Scoring], bound: float, pair: Pair | None = None) -> str:
        agreements = []
        skipped = None
        for scoring in scorings:
            try:
                agreements.append(self._run(gpu, scoring, bound, pair))
            except Skipped as reason:
                skipped = reason  # the other runs may still find a fault
        if skipped:
            raise skipped
        worst = max(agreement.divergence for agreement in agreements)
        if coarse := max(agreement.error_of_cpu for agreement in agreements):
            return f"{within(worst, bound, 'from the weights as floats')}; the CPU differs from those by {coarse:.2g}"
        return within(worst, bound, "from the CPU")

    def _run(self, gpu: Gpu, scoring: Scoring, bound: float, pair: Pair | None) -> _Agreement:
        expected = self.on_cpu(replace(scoring, split_mode=""))
        with gpu.running(pair) as binaries:
            try:
                return self._agreement(binaries, scoring, expected, bound)
            except Disagreement as failure:
                if in_step := gpu.in_step(binaries):
                    with suppress(Failed):
                        return self._agreement(in_step, scoring, expected, bound)
                raise self._traced(str(failure), binaries, scoring) from None

    def _agreement(self, on_gpu: Binaries, scoring: Scoring, expected: LogProbabilities, bound: float) -> _Agreement:
        run = self.evaluator.on_gpu(on_gpu, scoring)
        _require_placement(run.log, scoring)
        found = divergence(expected, run.logits)
        last = scoring.batching.last_tokens
        if last:
            found = max(found, divergence(expected[-last:], run.logits[-last:]))
        try:
            within(found, bound, f"from the CPU, for {scoring.batching.name},")
        except Failed as problem:
            exact = self._with_floats(scoring)
            if exact is None:
                raise Disagreement(str(problem)) from None
            cpu, found = divergence(exact, expected), divergence(exact, run.logits)
            if found > bound or cpu > COARSE_ROUNDING:
                opinion = f"From the same weights as floats, the CPU differs by {cpu:.2g} and the GPU by {found:.2g}"
                raise Disagreement(f"{problem}. {opinion}") from None
            return _Agreement(found, cpu)
        return _Agreement(found)

    def _traced(self, problem: str, on_gpu: Binaries, scoring: Scoring) -> Disagreement:
        """Both sides run again, and each writes down every result."""
        library = self.headers and trace.tracer(self.evaluator.cpu, self.headers)
        if not library:
            return Disagreement(problem)
        traces = [on_gpu.scratch / "cpu.trace", on_gpu.scratch / "gpu.trace"]
        traced = self.evaluator.as_the_cpu_takes(scoring)  # results are matched by their shapes
        for file, binaries in zip(traces, (self.evaluator.cpu, on_gpu), strict=True):
            is_gpu = binaries is on_gpu
            same = traced if is_gpu else replace(traced, split_mode="")
            with suppress(Failed, Skipped):  # what it has written by then is enough
                self.evaluator.evaluate(trace.tracing(library, file, binaries), same, on_gpu=is_gpu)
        difference = trace.first_difference(*traces)
        if difference is None or (traced != scoring and not difference.operation):  # it may need the larger batch
            return Disagreement(problem)
        failure = Disagreement(f"{problem}. {difference.sentence}")
        failure.operation, failure.source_type = difference.operation, difference.source_type
        return failure

    def _with_floats(self, scoring: Scoring) -> LogProbabilities | None:
        """Either side may be the wrong one: a fork has kernels of its own for the CPU too."""
        if self.bounds.is_real_model or scoring.model == self.model:
            return None
        try:
            return self.on_cpu(Scoring(self.quantizer.decode(scoring.model), scoring.batching))
        except Failed:
            return None


def _require_placement(log: str, scoring: Scoring) -> None:
    if not scoring.split_mode:
        logs.require_full_offload(log)
    elif len(logs.device_buffers(log)) < 2:
        raise Failed("the weights were not spread over both devices")
    if scoring.kv_type:
        logs.require_kv_cache(log, scoring.kv_type)
