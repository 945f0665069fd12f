"""The checks that run a model: each weight and KV type on the CPU, and the same on the GPU against the CPU."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from patchkit.errors import suggest
from patchkit.results import Status
from patchkit.smoke import gpu
from patchkit.smoke.binaries import BACKEND_OPS, Binaries, Failed, Skipped, find_tool, tool_failed
from patchkit.smoke.bounds import Bounds
from patchkit.smoke.evaluate import Evaluator, LogProbabilities, divergence
from patchkit.smoke.gguf_header import read_tensors
from patchkit.smoke.library import GgmlType
from patchkit.smoke.model import write_model, write_text
from patchkit.smoke.quantize import quantize
from patchkit.smoke.request import DEFAULT_TYPES, SmokeRequest
from patchkit.smoke.startup import Startup
from patchkit.smoke.verdicts import Verdicts, within
from patchkit.toolchain.cards import can_run, card_problems, find_cards


@dataclass
class Inference:
    request: SmokeRequest
    binaries: Binaries
    startup: Startup
    types: Mapping[int, GgmlType]
    is_hip: bool
    verdicts: Verdicts
    device: gpu.Device | None = None
    tested_types: set[str] = field(default_factory=set)

    def run(self) -> None:
        text = self.binaries.scratch / "text.txt"
        write_text(text)
        self.bounds = Bounds(is_real_model=bool(self.request.model))
        self.model = self.request.model or self.binaries.scratch / "F16-source.gguf"
        if not self.request.model:
            write_model(self.model)
        self.evaluator = Evaluator(self.binaries, self.startup.flags, text)
        with self.verdicts.check("reference model") as outcome:
            self.reference = self.evaluator.evaluate(self.model).logits
            outcome.detail = f"{len(self.reference)} tokens scored on the CPU"
        if outcome.status != Status.PASSED:
            return
        with self.verdicts.check("GPU execution", may_skip=not self.request.require_gpu) as outcome:
            outcome.detail = self._find_device()
        self._compare_gpu("reference model", self.model, self.reference)
        for name in self._weight_types():
            self._weights(name)
        for name in self.request.kv_cache:
            self._kv_cache(name)
        if self.device:
            with self.verdicts.check("GPU matrix products", may_skip=not self.request.require_gpu) as outcome:
                outcome.detail = self._backend_ops(self.device)

    def _weight_types(self) -> list[str]:
        offered = {name.upper() for name in self.startup.offered}
        if [name.upper() for name in self.request.types] == ["ALL"]:
            return list(self.startup.offered)
        return list(self.request.types) or [name for name in DEFAULT_TYPES if name in offered]

    def _find_device(self) -> str:
        untested = "GPU execution was not tested"
        if self.request.variant == "cpu":
            raise Skipped(f"{untested}: this is a CPU build")
        cards = find_cards() if self.is_hip else []
        if cards and self.request.gpu_targets and not can_run(self.request.gpu_targets):
            raise Skipped(f"{untested}: the build is for other targets than this machine's {cards[0].target}")
        log = self.evaluator.evaluate(self.model, on_gpu=True).log
        if gpu.device_in(log) is None:
            if cards:
                cures = "".join(f" {problem[0].upper()}{problem[1:]}" for problem in card_problems(None))
                raise Failed(f"this machine's {cards[0].target} was not used: {gpu.why_no_device(log)}.{cures}")
            raise Skipped(f"{untested}: {gpu.why_no_device(log)}")
        self.device = gpu.require_full_offload(log)
        return f"{self.device.mebibytes} MiB of weights on {self.device.name} ({self.device.description})"

    def _weights(self, name: str) -> None:
        logits = None
        with self.verdicts.check(f"quantize {name}") as outcome:
            if name.upper() not in map(str.upper, self.startup.offered):
                raise Failed(f"this build does not offer {name}. {suggest(name, self.startup.offered)}")
            names = {number: kind.name for number, kind in self.types.items()}
            made = quantize(self.binaries, self.model, name, names, is_own_model=not self.request.model)
            self.tested_types |= {names[t.type_id] for t in read_tensors(made.path) if t.type_id in names}
            logits = self.evaluator.evaluate(made.path).logits
            outcome.detail = within(
                divergence(self.reference, logits), self.bounds.weights(name, made.bits), "from F16"
            )
            outcome.detail += ", with an importance matrix" if made.used_importance else ""
        if logits is not None:
            self._compare_gpu(name, made.path, logits)
        (self.binaries.scratch / f"{name}.gguf").unlink(missing_ok=True)

    def _kv_cache(self, name: str) -> None:
        logits = None
        with self.verdicts.check(f"KV cache {name}") as outcome:
            run = self.evaluator.evaluate(self.model, kv_type=name)
            if not re.search(rf"(?i)\bK \({re.escape(name)}(_0)?\)|\bV \({re.escape(name)}(_0)?\)", run.log):
                raise Failed(f"the log does not show a cache of type {name}")
            bits = next((kind.bits for kind in self.types.values() if kind.name.lower() in (name, f"{name}_0")), None)
            logits, error = run.logits, divergence(self.reference, run.logits)
            outcome.detail = within(error, self.bounds.kv_cache(name, bits), "from F16")
        if logits is not None:
            self._compare_gpu(
                f"KV cache {name}", self.model, logits, name, min(error, self.bounds.kv_cache(name, bits))
            )

    def _compare_gpu(self, name: str, model: Path, cpu: LogProbabilities, kv_type: str = "", slack: float = 0) -> None:
        if self.device is None:
            return
        with self.verdicts.check(f"GPU {name}") as outcome:
            worst = 0.0
            for one_by_one in (False, True):
                run = self.evaluator.evaluate(model, on_gpu=True, kv_type=kv_type, one_by_one=one_by_one)
                gpu.require_full_offload(run.log)
                worst = max(worst, divergence(cpu, run.logits))
            outcome.detail = within(worst, self.bounds.gpu(slack), "from the CPU")

    def _backend_ops(self, device: gpu.Device) -> str:
        tool = find_tool(self.binaries.folder, BACKEND_OPS)
        if tool is None:
            raise Skipped(f"{BACKEND_OPS} is not among the binaries")
        names = sorted(
            kind.name for kind in self.types.values() if kind.is_quantized and kind.name in self.tested_types
        )
        cases = f"type_a=({'|'.join(map(re.escape, names or ['q4_0', 'q8_0', 'q4_K']))}),type_b=f32"
        result = self.binaries.run([tool, "test", "-b", device.name, "-o", "MUL_MAT", "-p", cases])
        if result.timed_out or result.code not in (0, 1):
            raise tool_failed(BACKEND_OPS, result)
        executed = gpu.backend_ops_result(result.output, device.name)
        if not result.ok:
            raise tool_failed(BACKEND_OPS, result)
        return f"{executed} quantized cases agree with the CPU"
