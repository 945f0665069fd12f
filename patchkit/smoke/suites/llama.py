"""Runs a model with llama.cpp's tools: each weight and KV type on the CPU, then on each GPU against the CPU."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from patchkit.errors import suggest
from patchkit.results import CheckKind, Status
from patchkit.smoke.binaries import tool_failed
from patchkit.smoke.gpus import Gpu
from patchkit.smoke.latent import EXCUSED, of_failure
from patchkit.smoke.llama import logs
from patchkit.smoke.llama.bounds import MEASURED_KV, MEASURED_WEIGHTS, Bounds, within
from patchkit.smoke.llama.comparison import PROMPT, Comparison
from patchkit.smoke.llama.evaluate import Evaluator, LogProbabilities, Scoring, divergence
from patchkit.smoke.llama.model import NARROW, WIDE, WIDE_SQUARE, with_round_sizes_if_needed, write_model
from patchkit.smoke.llama.quantize import Quantizer
from patchkit.smoke.llama.tools import offered_types
from patchkit.smoke.operations.program import ggml_headers
from patchkit.smoke.programs import BACKEND_OPS, PERPLEXITY, QUANTIZE, find_tool, has_llama_tools
from patchkit.smoke.suites.protocol import Subject
from patchkit.smoke.verdicts import Failed, Skipped

DEFAULT_TYPES = ("Q8_0", "Q6_K", "Q4_K_M", "Q4_0", "IQ4_XS", "Q2_K", "IQ2_XXS")
"""One of each family of kernels. The last needs an importance matrix."""
_DEFAULT_KV_TYPE = "q8_0"
"""With grouped queries, only a quantized cache takes the vector kernel for attention. Every build has this one."""
_NO_TYPES_FOR_A_DENSE_MODEL = ("COPY", "MXFP4_MOE")
_FORMER_TYPES_FOR_ARM = ("Q4_0_4_4", "Q4_0_4_8", "Q4_0_8_8")
"""Upstream had them in 2024. No GPU runs them."""
_REFERENCE = "reference model"
_COMMON_TENSOR_TYPES = ("q4_0", "q8_0", "q4_K")


class LlamaSuite:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._request = subject.request
        self._verdicts = subject.verdicts
        self._model = subject.request.model or subject.binaries.scratch / "narrow.gguf"
        self._bounds = Bounds(is_real_model=subject.request.model is not None)
        self._quantizer = Quantizer(subject.binaries.on_cpu(), subject.type_names)
        self._evaluator: Evaluator | None = None
        """Set once the reference model has run."""
        self._wide: Comparison | None = None
        # What has passed on the CPU, and so is worth comparing with it.
        self._weight_types: list[str] = []
        self._kv_types: list[str] = []
        self._tensor_types: set[str] = set()

    def check_cpu(self) -> None:
        binaries = self._subject.binaries
        with self._verdicts.check(CheckKind.REFERENCE, _REFERENCE) as outcome:
            self._require_tools()
            offered = offered_types(binaries.on_cpu())
            evaluator = Evaluator(binaries)
            if self._request.model is None:
                write_model(self._model, NARROW)
            reference = evaluator.on_cpu(Scoring(self._model)).logits
            outcome.detail = f"{len(reference)} tokens scored on the CPU"
        if not outcome.passed:
            return
        self._evaluator = evaluator
        memory = self._subject.memory
        for name in self._types_to_check(offered):
            with self._verdicts.check(CheckKind.QUANTIZE, f"quantize {name}") as outcome, self._unless_known(name):
                if name.upper() not in map(str.upper, offered):
                    raise Failed(f"this build does not offer {name}. {suggest(name, offered)}")
                memory.check(outcome, f"quantize {name}", partial(self._check_weights, evaluator, reference, name))
                self._weight_types.append(name)
        of_fork = [name for name in evaluator.usage.kv_types() if name.lower() not in MEASURED_KV]
        for name in self._request.wanted.kv_cache or of_fork:
            with self._verdicts.check(CheckKind.KV_CACHE, f"KV cache {name}") as outcome, self._unless_known(name):
                memory.check(outcome, f"KV {name}", partial(self._check_kv_cache, evaluator, reference, name))
                self._kv_types.append(name)
        if not self._weight_types and not self._verdicts.having(Status.FAILED):
            why = "no type was quantized and evaluated, so the test has proved nothing"
            self._verdicts.add(CheckKind.COVERAGE, "coverage", Status.FAILED, why)

    def _require_tools(self) -> None:
        if has_llama_tools(self._request.folder):
            return
        wanted = self._request.wanted
        lack = f"there is no {QUANTIZE} or {PERPLEXITY} among the binaries"
        if wanted.types or wanted.kv_cache or self._request.model:
            raise Failed(f"{lack}, so the types or the model that were asked for cannot be tested")
        raise Skipped(f"{lack}, so no model is quantized or scored")

    def _types_to_check(self, offered: tuple[str, ...]) -> list[str]:
        wanted = self._request.wanted.types
        if [name.upper() for name in wanted] == ["ALL"]:
            return list(offered)
        usual = [name for name in DEFAULT_TYPES if name in map(str.upper, offered)]
        of_upstream = (*MEASURED_WEIGHTS, *_NO_TYPES_FOR_A_DENSE_MODEL, *_FORMER_TYPES_FOR_ARM)
        of_fork = [name for name in offered if name.upper() not in of_upstream]
        return list(wanted) or [*usual, *of_fork]

    @contextmanager
    def _unless_known(self, type_name: str, target: str = "") -> Iterator[None]:
        latent = self._verdicts.latent
        latent.types_of_models.add(type_name)
        try:
            yield
        except Failed as failure:
            if reason := latent.excuse_type(type_name, failure, target):
                raise Skipped(f"{EXCUSED}: {reason}") from None
            raise

    def _check_weights(self, evaluator: Evaluator, reference: LogProbabilities, name: str) -> str:
        def check(model: Path) -> str:
            if model == self._model:
                return self._check_quantized(evaluator, model, reference, name)
            detail = self._check_quantized(evaluator, model, evaluator.on_cpu(Scoring(model)).logits, name)
            return f"{detail}, on a model with rounder sizes"

        return check(self._model) if self._request.model else with_round_sizes_if_needed(self._model, check)

    def _check_quantized(self, evaluator: Evaluator, model: Path, reference: LogProbabilities, name: str) -> str:
        made = self._quantizer.quantize(model, name)
        self._tensor_types |= made.types
        try:
            logits = evaluator.on_cpu(Scoring(made.path)).logits
        finally:
            made.path.unlink()  # from a user's model, it may be gigabytes
        error = divergence(reference, logits)
        if made.is_lossy and error == 0:
            raise Failed("it scores exactly as F16 does, so the quantized file was not loaded")
        detail = within(error, self._bounds.weights(name, made.bits), "from F16")
        if made.used_importance:
            detail += ", with an importance matrix"
        return detail

    def _check_kv_cache(self, evaluator: Evaluator, reference: LogProbabilities, name: str) -> str:
        run = evaluator.on_cpu(Scoring(self._model, kv_type=name))
        unproven = logs.require_kv_cache(run.log, name)
        bits = {kind.name.lower(): kind.bits for kind in self._subject.types.values()}
        bound = self._bounds.kv_cache(name, bits.get(name.lower()) or bits.get(f"{name.lower()}_0"))
        detail = within(divergence(reference, run.logits), bound, "from F16")
        if unproven:
            self._verdicts.recorder.warning(f"KV cache {name}: the log does not show {' or '.join(unproven)}")
            detail += ", for K; see the warning"
        return detail

    def check_gpu(self, gpu: Gpu) -> None:
        if self._evaluator is None:
            return
        with self._subject.execution_check(gpu.simulated) as outcome:
            comparison = self._comparison(self._evaluator, gpu)
            device = comparison.execution(gpu)
            outcome.detail = str(device)
        if not outcome.passed:
            return
        self._check_agreement(gpu, _REFERENCE, partial(comparison.reference, gpu))
        for name in self._weight_types:
            self._check_type(gpu, name, name, partial(comparison.weights, gpu, name))
        for name in self._kv_types_to_compare(comparison):
            self._check_type(gpu, f"KV cache {name}", name, partial(comparison.kv_cache, gpu, name))
        if not comparison.bounds.is_real_model:
            self._check_other_flags(gpu, comparison)
        for name in self._weight_types[:1]:
            if not comparison.bounds.is_real_model:
                with self._verdicts.check(CheckKind.GPU_AGREEMENT, "GPU experts", gpu.simulated) as outcome:
                    self._subject.memory.check(outcome, f"experts {name}", partial(comparison.experts, gpu, name), gpu)
            for pair in gpu.pairs:
                self._check_agreement(
                    gpu, f"two devices {pair}", partial(comparison.two_devices, gpu, pair, name), name
                )
        if not gpu.simulated:  # hundreds of products, some of them large
            with self._subject.gpu_check(CheckKind.GPU_OPERATIONS, "GPU matrix products", gpu.simulated) as outcome:
                outcome.detail = self._check_products(gpu, device)

    def _check_other_flags(self, gpu: Gpu, comparison: Comparison) -> None:
        """The recipe does not ask for them, so what only they meet is latent."""
        usage = comparison.evaluator.usage
        choices = [usage.flash_attention(is_on=False), usage.kv_cache("q8_0", "f16"), usage.kv_cache("f16", "q8_0")]
        for flags in filter(None, choices):
            words = " ".join(flags).removesuffix(" -fa on")
            with self._verdicts.check(CheckKind.GPU_AGREEMENT, f"GPU with {words}", gpu.simulated) as outcome:
                latent, trial = self._verdicts.latent, f"{gpu.simulated} {words}"
                try:
                    self._subject.memory.check(outcome, words, partial(comparison.with_flags, gpu, flags), gpu)
                except Failed as failure:
                    latent.add(of_failure(failure, gpu.simulated, users=f"anyone with {words}"), trial)
                    raise Skipped("it hits a latent fault, which is listed below") from None
                latent.history.note_pass(trial)

    def _kv_types_to_compare(self, comparison: Comparison) -> list[str]:
        if self._request.wanted.kv_cache:
            return self._kv_types
        if comparison.has_kv_type(_DEFAULT_KV_TYPE):
            return [_DEFAULT_KV_TYPE, *self._kv_types]
        return self._kv_types

    def _check_type(self, gpu: Gpu, what: str, name: str, compare: Callable[[], str]) -> None:
        def compare_unless_known() -> str:
            with self._unless_known(name, gpu.simulated):
                return compare()

        self._check_agreement(gpu, what, compare_unless_known)

    def _check_agreement(self, gpu: Gpu, what: str, compare: Callable[[], str], weights: str = "") -> None:
        with self._subject.gpu_check(CheckKind.GPU_AGREEMENT, f"GPU {what}", gpu.simulated) as outcome:
            self._subject.memory.check(outcome, f"{what} {weights}", compare, gpu)

    def _comparison(self, evaluator: Evaluator, gpu: Gpu) -> Comparison:
        """A user's model would take hours on a simulated card."""
        if self._request.model and not gpu.simulated:
            return Comparison(evaluator, self._quantizer, self._model, self._bounds)
        if self._wide is None:
            wide = Comparison(evaluator, self._quantizer, self._subject.binaries.scratch / "wide.gguf", Bounds())
            with suppress(Skipped):
                wide.headers = ggml_headers(self._request)
            write_model(wide.model, WIDE)
            try:
                wide.on_cpu(Scoring(wide.model, PROMPT))
            except Failed:
                write_model(wide.model, WIDE_SQUARE)
            self._wide = wide
        return self._wide

    def _check_products(self, gpu: Gpu, device: logs.Device) -> str:
        tool = find_tool(self._request.folder, BACKEND_OPS)
        if tool is None:
            raise Skipped(f"{BACKEND_OPS} is not among the binaries")
        quantized = [kind.name for kind in self._subject.types.values() if kind.is_quantized]
        names = [name for name in quantized if name.upper() in self._tensor_types] or _COMMON_TENSOR_TYPES
        cases = f"type_a=({'|'.join(map(re.escape, names))}),type_b=f32"
        with gpu.running() as binaries:
            result = binaries.run([tool, "test", "-b", device.name, "-o", "MUL_MAT", "-p", cases])
            if result.code == 1 and "Usage:" in result.output:  # -p came in March 2025
                result = binaries.run([tool, "test", "-b", device.name, "-o", "MUL_MAT"])
        if result.timed_out or result.code not in (0, 1):
            raise tool_failed(BACKEND_OPS, result)
        executed = logs.backend_ops_result(result.output, device.name)
        if not result.ok:
            raise tool_failed(BACKEND_OPS, result)
        return f"{executed} cases agree with the CPU"
