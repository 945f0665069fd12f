"""The numbers behind a verdict on a model: its weights, saved logits, bounds, traces and speeds."""

import math
import struct
from pathlib import Path

import gguf
import numpy as np
import pytest
from smoke_helpers import script, verdict_of

from patchkit.smoke.binaries import Binaries
from patchkit.smoke.llama.bounds import Bounds, within
from patchkit.smoke.llama.evaluate import Batching, Evaluator, Scoring, divergence
from patchkit.smoke.llama.gguf_header import Tensor, read_tensors
from patchkit.smoke.llama.model import EXPERTS, NARROW, write_model, write_text
from patchkit.smoke.llama.speed import Speeds, Stopwatch
from patchkit.smoke.llama.trace import first_difference

TINY, REAL = Bounds(), Bounds(is_real_model=True)


@pytest.mark.parametrize(
    ("bound", "expected"),
    [
        (TINY.weights("q4_0", 4.5), 0.047 * 1.5 + 0.002),
        (TINY.weights("NEW", 4), 70 / 256 * 1.5 + 0.002),
        (TINY.weights("TQ1_0", 1.7), (1.4 + 1.8) / 2),
        (TINY.weights("NEW", 1), (1.62 + 1.8) / 2),
        (REAL.weights("Q4_0", 4.5), 0.725),
        (REAL.weights("IQ1_S", 1.6), 6),
        (TINY.kv_cache("Q4_0", None), 0.0029 * 1.5 + 0.002),
        (TINY.kv_cache("new", 3), 3 / 64 * 1.5 + 0.002),
        (TINY.kv_cache("new", None), 3 / 16 * 1.5 + 0.002),
        (REAL.kv_cache("q4_0", 4.5), 0.455),
        (TINY.gpu(), 0.005),
        (TINY.gpu_quantized(), 0.0125),
        (TINY.gpu_kv_cache(0.001), 0.006),
        (TINY.gpu_kv_cache(0.3), 0.01),
        (REAL.gpu_kv_cache(0.3), 0.425),
    ],
)
def test_the_bounds_are_those_of_the_manual(bound, expected):
    assert bound == pytest.approx(expected)


def test_nan_is_within_no_bound():
    assert within(0.5, 0.5, "here") == "KL here 0.5 (bound 0.5)"
    assert verdict_of(within, math.nan, 0.5, "here").startswith("Failed")


def test_divergence_is_the_mean_over_tokens():
    reference, other = np.log([[0.5, 0.5], [0.2, 0.8]]), np.log([[0.25, 0.75], [0.2, 0.8]])
    assert divergence(reference, other) == pytest.approx((0.5 * math.log(2) + 0.5 * math.log(2 / 3)) / 2)
    assert divergence(reference, reference + 1e-9) == 0
    assert verdict_of(divergence, reference, other[:1]) == "Failed: the two runs scored different tokens"


def saved(scale=1.0, offset=0.0, rows=4, context=6, vocabulary=3):
    row = struct.pack("<ff4H", scale, offset, 0, 1, 2, 999)
    return b"_logits_" + struct.pack("<III", context, vocabulary, 2) + bytes(8 * context) + row * rows


def evaluator(data, then="echo compute buffer size"):
    Path("given").write_bytes(data)
    Path("model").write_text("")
    body = f'[ "$1" = --help ] && exec echo --kl-divergence-base\necho "$@" >> calls\ncp given logits.bin\n{then}'
    script("bin/llama-perplexity", body)
    return Evaluator(Binaries(Path("bin").absolute(), Path.cwd()))


def test_saved_logits_are_scaled_and_normalised():
    logits = evaluator(saved(scale=math.log(2))).on_cpu(Scoring(Path("model"))).logits
    assert np.exp(logits) == pytest.approx(np.tile([1 / 7, 2 / 7, 4 / 7], (4, 1)))


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"_logits_", "saved no result"),
        (b"other" + saved(), "saved no result"),
        (saved(rows=3), "incomplete"),
        (saved(rows=5), "incomplete"),
        (saved(rows=0, context=2), "incomplete"),
        (saved(scale=math.nan), "Disagreement: the logits hold NaN"),
        (saved(offset=math.inf), "Disagreement: the logits hold NaN"),
        (saved(scale=0), "Disagreement: the logits are all equal"),
    ],
    ids=range(8),
)
def test_saved_logits_that_prove_nothing(data, expected):
    assert expected in verdict_of(evaluator(data).on_cpu, Scoring(Path("model")))


@pytest.mark.parametrize(
    ("kv_type", "on_gpu", "log", "runs"),
    [("", False, "cut", 1), ("q8_0", False, "cut", 3), ("", True, "cut", 3), ("", True, "compute buffer size", 1)],
)
def test_a_run_is_repeated_only_for_a_log_that_is_needed(kv_type, on_gpu, log, runs):
    made = evaluator(saved(), f"echo {log}")
    made.evaluate(made.cpu, Scoring(Path("model"), kv_type=kv_type), on_gpu=on_gpu)
    assert len(Path("calls").read_text().splitlines()) == runs


def test_the_flags_of_a_run():
    made = evaluator(saved())
    made.on_gpu(made.cpu, Scoring(Path("model"), Batching("", 8, 4, 2), "q4_0", "row", ("--more",)))
    expected = (
        "-c 8 -b 4 -ub 2 --chunks 1 -ngl 999 -t 1 --split-mode row --tensor-split 1,1 -ctk q4_0 -ctv q4_0 -fa --more"
    )
    assert Path("calls").read_text().endswith(f"logits.bin {expected}\n")


def test_a_split_that_the_back_end_lacks_is_no_failure():
    made = evaluator(saved(), "echo does not support split buffers; exit 1")
    assert verdict_of(made.on_cpu, Scoring(Path("model"), split_mode="row")).startswith("CannotSplit")


def weights_of(shape, **more):
    write_model(Path("model.gguf"), shape, **more)
    return {
        tensor.name.removesuffix(".weight"): tensor.data.astype(float)
        for tensor in gguf.GGUFReader("model.gguf").tensors
    }


def test_each_matrix_keeps_the_size_of_its_input():
    weights = weights_of(NARROW)
    gains = {
        name: round(values.std() * values.shape[-1] ** 0.5, 1) for name, values in weights.items() if values.ndim > 1
    }
    assert (gains.pop("token_embd"), gains.pop("output"), set(gains.values())) == (16, 2, {1})
    assert weights["token_embd"].shape == (260, 256)
    assert len(gains) == 14


def test_the_model_names_its_special_tokens_and_experts():
    write_model(Path("model.gguf"), EXPERTS)
    fields = gguf.GGUFReader("model.gguf").fields
    assert [fields[f"tokenizer.ggml.{name}_token_id"].contents() for name in ("unknown", "bos", "eos")] == [0, 1, 2]
    assert [fields[f"llama.expert_{name}"].contents() for name in ("count", "used_count")] == [8, 2]
    assert fields["llama.attention.layer_norm_rms_epsilon"].contents() == pytest.approx(1e-5)


def test_every_token_goes_to_the_first_expert_and_one_other_and_none_to_the_last():
    weights = weights_of(EXPERTS)
    scores = weights["token_embd"] @ weights["blk.0.ffn_gate_inp"].T
    assert set(scores.flat) == {0, 1}
    assert scores.sum(axis=0).tolist() == [260, 44, 44, 43, 43, 43, 43, 0]


def test_the_text_is_always_the_same():
    """The measured bounds rest on it."""
    write_text(Path("text"))
    words = Path("text").read_text().split()
    assert (len(words), words[:3]) == (1500, ["neQaka.", "ne", "negelomka,"])


def test_tensors_are_listed_past_every_kind_of_value():
    writer = gguf.GGUFWriter("file.gguf", "toy")
    writer.add_array("nested", [["a", "bc"], ["d"]])
    writer.add_array("numbers", [1, 2, 3])
    writer.add_tensor("matrix", np.zeros((2, 3), np.float16))
    writer.add_tensor("vector", np.zeros(5, np.float32))
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()
    tensors = read_tensors(Path("file.gguf"))
    assert tensors == [Tensor("matrix", (3, 2), 1), Tensor("vector", (5,), 0)]
    assert [(tensor.weights, tensor.is_matrix) for tensor in tensors] == [(6, True), (5, False)]


def trace(name, *results):
    with Path(name).open("wb") as stream:
        for operation, values in results:
            stream.write(f"out\t{operation}\tf32\t{len(values)}x1\n".encode() + np.array(values, np.float32).tobytes())
    return Path(name)


@pytest.mark.parametrize(
    ("on_gpu", "operation", "said"),
    [
        ([("ONLY_HERE", [9, 9]), ("ADD", [1.1, 0]), ("MUL", [5, 0])], "ADD", "giving out (2x1): it is off by 10%"),
        ([("ADD", [1.02, 0]), ("MUL", [2.08, 0])], "", "No single operation"),
        ([("ADD", [1.02, 0]), ("MUL", [2.1, 0])], "MUL", "off by 5%"),
        ([("ADD", [1, 0]), ("ADD", [math.nan, 0])], "ADD", "has NaN or infinity"),
        ([("ADD", [1, 0]), ("ADD", [0, 0.5])], "ADD", "off by 50%"),
    ],
)
def test_the_culprit_stands_out_from_all_before_it(on_gpu, operation, said):
    on_cpu = trace("cpu", ("ADD", [1, -math.inf]), ("MUL", [2, 0]), ("ADD", [0, 0]))
    difference = first_difference(on_cpu, trace("gpu", *on_gpu))
    assert difference.operation == operation
    assert said in difference.sentence


def test_no_operation_is_named_without_both_traces():
    assert first_difference(trace("cpu"), Path("none")) is first_difference(Path("none"), trace("gpu")) is None


@pytest.mark.parametrize(
    ("in_use", "verdict"),
    [
        ([104] * 10, "faster"),
        ([102] * 10, "within the noise"),
        ([90] * 9 + [100], "within the noise"),
        ([90] * 13 + [110], "slower"),
        ([90] * 12 + [110], "within the noise"),
    ],
)
def test_a_change_must_be_steady_and_large_enough(in_use, verdict):
    assert Speeds(in_use, [100] * len(in_use)).verdict == verdict


def test_speed_counts_the_tokens_that_were_timed():
    lines = "echo 'prompt eval time = 500.0 ms / 100 tokens'; echo 'eval time = 0.00 ms / 1 runs'"
    script("bin/llama-perplexity", f'[ "$1" = --help ] && exec echo --chunks --no-warmup\necho "$@" > call\n{lines}')
    stopwatch = Stopwatch(Binaries(Path("bin").absolute(), Path.cwd()), Path("model").absolute(), ["--own"])
    assert (stopwatch.tokens_per_second(Batching("", 8, 8, 8)), stopwatch.device) == (200, "the CPU")
    assert Path("call").read_text().endswith("text.txt -ngl 999 -c 8 -b 8 -ub 8 --chunks 1 --own\n")
