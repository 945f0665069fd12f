"""Which models are scored, and what is made of the scores. The tools are scripted, so that each can be wrong."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
from helpers import write
from smoke_stand_ins import subject_with

from patchkit.cli.output.rows import check_row
from patchkit.recipe.smoke import Known, Smoke
from patchkit.smoke.aborts import Abort
from patchkit.smoke.llama import comparison, model, quantize, trace
from patchkit.smoke.llama.evaluate import CannotSplit, Evaluation
from patchkit.smoke.llama.gguf_header import Tensor
from patchkit.smoke.llama.quantize import Quantized, Quantizer
from patchkit.smoke.suites import llama
from patchkit.smoke.verdicts import Failed, Skipped
from patchkit.support.process import Completed

ON_GPU = "Device 0: Card\nload_tensors: ROCm0 model buffer size = 1 MiB\n"
SECOND_GPU = "load_tensors: ROCm1 model buffer size = 1 MiB\n"
IN_STEP = "the binaries, in step"


@dataclass
class Tools:
    """llama-quantize and llama-perplexity. `error` shifts a run's logits, or raises."""

    error: object = lambda scoring, on_gpu: 0
    is_right_in_step: bool = False
    splits: tuple = ("layer", "row")
    second_gpu: str = SECOND_GPU
    runs: list = field(default_factory=list)
    cpu = None

    @property
    def usage(self):
        return self

    def kv_types(self):
        return ["f16", "own"]

    def split_modes(self):
        return self.splits

    def flash_attention(self, is_on):
        return ["-fa", "on" if is_on else "off"]

    def kv_cache(self, keys, values):
        return [keys, values]

    def quantize(self, source, name):
        path = source.with_stem(f"{source.stem}-{name}")
        path.touch()
        return Quantized(path, 8, frozenset([name]), name == "OWN", is_lossy=True)

    def decode(self, source):
        return source.with_stem("decoded")

    def as_the_cpu_takes(self, scoring):
        return scoring

    def on_cpu(self, scoring):
        return self.evaluate(None, scoring, on_gpu=False)

    def on_gpu(self, binaries, scoring):
        return self.evaluate(binaries, scoring, on_gpu=not (self.is_right_in_step and binaries is IN_STEP))

    def evaluate(self, binaries, scoring, on_gpu):
        self.runs.append((on_gpu, scoring))
        logits = np.zeros((64, 2))
        logits[:, 0] += self.error(scoring, on_gpu) + 0.001 * ("-" in scoring.model.stem)
        log = f"{ON_GPU}{self.second_gpu * bool(scoring.split_mode)}K ({scoring.kv_type}) V ({scoring.kv_type})"
        return Evaluation(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True), f"{log} flash_attn = 1")


@dataclass
class Card:
    binaries: object
    simulated: str
    pairs = ("apart",)
    runs = ()

    @contextmanager
    def running(self, pair=None, is_probe=False):
        yield self.binaries

    def in_step(self, binaries):
        return IN_STEP if self.simulated else None


@pytest.fixture
def checks(monkeypatch):
    def run(tools, simulated="gfx1100", **request):
        monkeypatch.setattr(llama, "Evaluator", lambda _: tools)
        monkeypatch.setattr(llama, "Quantizer", lambda *_: tools)
        monkeypatch.setattr(llama, "offered_types", lambda _: ("COPY", "Q5_0", "OWN", "Q8_0"))
        monkeypatch.setattr(llama, "has_llama_tools", lambda _: True)
        for module in (llama, comparison, model):
            monkeypatch.setattr(module, "write_model", lambda *_: None)
        subject = subject_with(**request)
        subject.verdicts.latent.known = subject.request.wanted.known
        suite = llama.LlamaSuite(subject)
        suite.check_cpu()
        suite.check_gpu(Card(subject.binaries, simulated))
        return {check.name.partition(" (")[0]: check for check in subject.verdicts.checks}

    return run


def not_passed(checks):
    return {name: f"{check.status}: {check.detail}" for name, check in checks.items() if check.status != "passed"}


ON_CPU = ["reference model", "quantize Q8_0", "quantize OWN", "KV cache own"]
ALWAYS = ["GPU execution", "GPU reference model", "GPU Q8_0", "GPU OWN", "GPU KV cache q8_0", "GPU KV cache own"]
TINY_ONLY = ["GPU with -fa off", "GPU with q8_0 f16", "GPU with f16 q8_0", "GPU experts"]


def test_a_forks_types_and_the_real_paths_are_tried_unasked(checks):
    found = checks(Tools())
    assert (list(found), not_passed(found)) == ([*ON_CPU, *ALWAYS, *TINY_ONLY, "GPU two devices apart"], {})
    assert ["importance" in found[f"quantize {name}"].detail for name in ("Q8_0", "OWN")] == [False, True]
    assert found["GPU two devices apart"].detail.count("split by") == 2


def test_a_users_model_runs_on_a_real_card_alone_and_leaves_no_copy(checks):
    tools, own = Tools(), Path("users.gguf").absolute()
    own.touch()
    assert list(checks(tools, "", model=own)) == [*ON_CPU, *ALWAYS, "GPU two devices apart", "GPU matrix products"]
    assert {run.batching.context for on_gpu, run in tools.runs if on_gpu} == {4, 32, 128}
    assert not Path("users-OWN.gguf").exists()
    tools.runs.clear()
    checks(tools, model=own)
    assert not any("users" in run.model.name for on_gpu, run in tools.runs if on_gpu)


def test_only_the_types_that_were_asked_for(checks):
    found = checks(Tools(), wanted=Smoke(types=("q5_0", "Q9"), kv_cache=("q4_0",)))
    assert [name for name in found if "KV" in name] == ["KV cache q4_0", "GPU KV cache q4_0"]
    assert list(not_passed(found)) == ["quantize Q9"]


def fails(*_):
    raise Failed("it crashed")


def cannot_split(*_):
    raise CannotSplit("no")


@pytest.mark.parametrize(
    ("error", "name", "said"),
    [
        (lambda run, gpu: -0.001 * ("Q8_0" in run.model.name), "quantize Q8_0", "scores exactly as F16"),
        (lambda run, gpu: gpu and run.batching.context == 136, "GPU experts", "as floats, the CPU differs by"),
        (lambda run, gpu: "experts" in run.model.name and fails(), "GPU experts", "skipped: the CPU does not run"),
        (lambda run, gpu: gpu and "off" in run.flags, "GPU with -fa off", "skipped: it hits a latent fault"),
        (lambda run, gpu: "off" in run.flags and fails(), "GPU with -fa off", "skipped: the CPU does not take"),
        (lambda run, gpu: run.split_mode == "row", "GPU two devices apart", "failed: split by row: KL"),
        (lambda run, gpu: bool(run.split_mode) and cannot_split(), "GPU two devices apart", "skipped: these binaries"),
        (lambda run, gpu: np.eye(64)[62] * (gpu and run.kv_type == "own"), "GPU KV cache own", "for a long context"),
    ],
)
def test_one_wrong_run_fails_its_own_check(checks, error, name, said):
    found = not_passed(checks(Tools(error)))
    assert list(found) == [name]
    assert said in found[name]


@pytest.mark.parametrize(
    ("on_cpu", "on_gpu", "status"), [(0.4, 0, "passed"), (0.7, 0, "failed"), (0, 0.4, "failed"), (0.4, -0.4, "failed")]
)
def test_a_cpu_that_rounds_coarsely_is_not_held_against_the_gpu(checks, on_cpu, on_gpu, status):
    check = checks(Tools(lambda run, gpu: (run.model.stem == "wide-OWN") * (on_gpu if gpu else on_cpu)))["GPU OWN"]
    assert (check.status, "the CPU differs" in check.detail) == (status, True)


@pytest.mark.parametrize(("simulated", "status"), [("gfx1100", "passed"), ("", "failed")])
def test_a_model_that_is_right_in_step_passes_on_a_simulated_card(checks, simulated, status):
    tools = Tools(lambda run, gpu: gpu and run.batching.context == 136, is_right_in_step=True)
    assert checks(tools, simulated)["GPU experts"].status == status


def aborts(line=1):
    failure = Failed("it aborted")
    failure.abort = Abort("a.c", line, "k >= 512")
    raise failure


def test_a_type_that_aborts_on_the_smallest_sizes_gets_rounder_ones(checks):
    tools = Tools(lambda run, gpu: run.model.stem in ("narrow-OWN", "wide-OWN") and aborts())
    found = checks(tools)
    assert not_passed(found) == {}
    assert ["rounder" in found[f"quantize {name}"].detail for name in ("Q8_0", "OWN")] == [False, True]
    assert {run.model.stem for on_gpu, run in tools.runs if on_gpu and "OWN" in run.model.stem} == {"round-OWN"}


def test_rounder_sizes_excuse_no_other_failure(checks):
    assert list(not_passed(checks(Tools(lambda run, gpu: "OWN" in run.model.stem and aborts())))) == ["quantize OWN"]
    assert list(not_passed(checks(Tools(lambda run, gpu: run.model.stem == "narrow-OWN" and fails())))) == [
        "quantize OWN"
    ]
    on_gpu = Tools(lambda run, gpu: gpu and run.model.stem == "wide-OWN" and aborts())
    assert list(not_passed(checks(on_gpu))) == ["GPU OWN"]


def test_failures_at_one_place_are_explained_once(checks):
    lines = {"wide-Q8_0": 1, "wide-OWN": 1, "experts-Q8_0": 2}
    found = checks(Tools(lambda run, gpu: gpu and run.model.stem in lines and aborts(lines[run.model.stem])))
    first = "GPU Q8_0 (simulated gfx1100)"
    assert [found[name].same_as for name in ("GPU Q8_0", "GPU OWN", "GPU experts")] == ["", first, ""]
    assert check_row(found["GPU OWN"]).endswith(f"at the same place as {first}")
    assert check_row(found["GPU OWN"], is_verbose=True).endswith("it aborted")


@pytest.mark.parametrize("side", [False, True])
@pytest.mark.parametrize(
    ("where", "status"), [({"type": ("own",)}, "skipped"), ({"type": ("Q8_0",)}, "failed"), ({}, "failed")]
)
def test_known_may_list_the_models_of_one_type(checks, side, where, status):
    wanted = Smoke(known=(Known(("model",), "It needs AVX-512.", where),))
    found = checks(Tools(lambda run, gpu: gpu == side and "OWN" in run.model.stem and fails()), wanted=wanted)
    check = found["GPU OWN" if side else "quantize OWN"]
    assert (check.status, "AVX-512" in check.detail) == (status, status == "skipped")


def test_one_mode_of_splitting_is_enough_but_it_must_use_both_devices(checks):
    found = checks(Tools(lambda run, gpu: run.split_mode == "layer" and cannot_split()))
    assert found["GPU two devices apart"].detail.startswith("split by row")
    assert "not spread" in checks(Tools(second_gpu=""), is_fresh=True)["GPU two devices apart"].detail


def test_a_cache_that_the_cpu_lacks_is_not_compared(checks):
    assert "GPU KV cache q8_0" not in checks(Tools(lambda run, gpu: run.kv_type == "q8_0" and fails()))


def test_a_disagreement_runs_both_sides_again_to_name_the_operation(checks, monkeypatch):
    monkeypatch.setattr(llama, "ggml_headers", lambda _: Path("include"))
    monkeypatch.setattr(trace, "tracer", lambda *_: Path("tracer.so"))
    monkeypatch.setattr(trace, "tracing", lambda *_: None)
    monkeypatch.setattr(trace, "first_difference", lambda cpu, gpu: trace.Difference(f"{cpu.stem} {gpu.stem}", "ADD"))
    tools = Tools(lambda run, gpu: run.split_mode == "row")
    assert checks(tools)["GPU two devices apart"].detail.endswith(". cpu gpu")
    assert [(on_gpu, run.split_mode) for on_gpu, run in tools.runs[-2:]] == [(False, ""), (True, "row")]


F16, Q4_0, Q4_K = 1, 2, 12


@pytest.fixture
def quantized(monkeypatch):
    def run(name, type_id, width=256, source=F16, answers=()):
        answers = [*answers, Completed(0, "")]

        def tensors(path):
            kind = source if path.name == "m.gguf" else type_id
            return [
                Tensor("blk.0.w", (width, 2), kind),
                Tensor("blk.0.norm", (7,), Q4_K),
                Tensor("out", (256, 1), Q4_K),
            ]

        def tool(self, model, output, name, flags):
            output.write_bytes(bytes(775))
            return answers.pop(0)

        monkeypatch.setattr(quantize, "read_tensors", tensors)
        monkeypatch.setattr(Quantizer, "_run", tool)
        return Quantizer(subject_with().binaries, {}).quantize(write(".", {"m.gguf": ""}) / "m.gguf", name)

    return run


def test_what_a_quantized_file_holds(quantized):
    made = quantized("q4_k_m", Q4_K)
    assert (made.bits, made.types, made.used_importance, made.is_lossy) == (8, {"Q4_K"}, False, True)
    assert [quantized("OWN", Q4_0, source=Q4_K).is_lossy, quantized("F16", F16).is_lossy] == [False, False]


@pytest.mark.parametrize(
    ("name", "type_id", "width", "outcome"),
    [
        ("Q4_K_M", Q4_0, 256, Failed),
        ("Q4_K_M", Q4_0, 288, Skipped),
        ("Q4_K_M", F16, 288, Failed),
        ("OWN", F16, 256, Failed),
        ("MXFP4_MOE", Q4_0, 256, Skipped),
    ],
)
def test_a_file_without_the_type(quantized, name, type_id, width, outcome):
    with pytest.raises(outcome, match="the file holds"):
        quantized(name, type_id, width)


def test_only_an_orderly_refusal_gets_an_importance_matrix(quantized):
    refusal = "this type requires an importance matrix"
    assert quantized("Q4_0", Q4_0, answers=[Completed(1, refusal)]).used_importance
    assert Path("importance.dat").read_bytes().count(b"\1\0\0\0\0\1\0\0" + b"\0\0\x80\x3f" * 256) == 2
    for crash in (Completed(-6, refusal), Completed(1, refusal, timed_out=True), Completed(1, "other")):
        with pytest.raises(Failed):
            quantized("Q4_0", Q4_0, answers=[crash])
