"""Tiny seeded llama models and a text to evaluate them on, so that no download is needed."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import gguf
import numpy as np
from numpy.typing import NDArray

from patchkit.smoke.verdicts import Failed

_HEAD_SIZE = 128
"""The turbo KV types need it, and it is the commonest."""
_TRAINED_CONTEXT = 512
_ROUTING_MARK = 8.0
"""So far above what attention adds that no rounding changes which experts a token gets."""
_SEED = 20240229
_SYLLABLES = "ka to ri mu sen la po vi dor ne shi bau ge lom ty 7 0x Zu Qa".split()


@dataclass(frozen=True)
class Shape:
    """K-quants need every row's length to be a multiple of 256."""

    width: int
    heads: int
    kv_heads: int
    feed_forward: int
    layers: int
    query_gain: float = 1.0
    """Above 1, attention picks out some positions, so that a mistake about any of them shows."""
    embedding_scale: float = 1.0
    """At 1 the layers move the output about as much as the embedding does. Less makes their mistakes count for more."""
    experts: int = 0
    spare_tokens: int = 0


NARROW = Shape(width=256, heads=2, kv_heads=2, feed_forward=512, layers=2)
"""For the CPU, and the measured bounds. If its layers counted for more, the coarsest types would score as garbage."""
WIDE = Shape(width=2048, heads=4, kv_heads=2, feed_forward=256, layers=1, query_gain=2.0, embedding_scale=0.5)
"""For GPUs. A shorter row leaves part of a 64-lane wave idle. Simulating costs by the row, so all else is small."""
WIDE_SQUARE = replace(WIDE, heads=WIDE.width // _HEAD_SIZE, kv_heads=4)
"""For releases before July 2024, whose heads must add up to the width."""
EXPERTS = Shape(width=512, heads=4, kv_heads=2, feed_forward=256, layers=1, embedding_scale=0.5, experts=8)
ROUND = replace(NARROW, width=512, heads=4, kv_heads=4, spare_tokens=28)
"""For types whose code asserts what real models have: rows of 512 or more, and a vocabulary that 32 divides."""

Result = TypeVar("Result")


def with_round_sizes_if_needed(model: Path, attempt: Callable[[Path], Result]) -> Result:
    """If a tool aborts on this test model, it is given one with rounder sizes."""
    try:
        return attempt(model)
    except Failed as failure:
        if failure.abort is None:
            raise
    rounder = model.with_stem("round")
    if not rounder.exists():
        write_model(rounder, ROUND)
    return attempt(rounder)


def write_text(path: Path) -> None:
    chooser = random.Random(_SEED)
    words = ("".join(chooser.choices(_SYLLABLES, k=chooser.randint(1, 4))) for _ in range(1500))
    path.write_text(" ".join(word + chooser.choice(["", "", "", ",", "."]) for word in words))


def write_model(path: Path, shape: Shape = NARROW, layer_seed: int = 1) -> None:
    """Another `layer_seed` gives the same model with unrelated layers: what garbage in their weights amounts to."""
    writer = gguf.GGUFWriter(path, "llama")
    _add_shape(writer, shape)
    vocabulary = _add_vocabulary(writer, shape.spare_tokens)
    _add_weights(writer, shape, vocabulary, layer_seed)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer: gguf.GGUFWriter, shape: Shape) -> None:
    writer.add_name("patchkit-smoke")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_context_length(_TRAINED_CONTEXT)
    writer.add_embedding_length(shape.width)
    writer.add_block_count(shape.layers)
    writer.add_feed_forward_length(shape.feed_forward)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_key_length(_HEAD_SIZE)
    writer.add_value_length(_HEAD_SIZE)
    writer.add_rope_dimension_count(_HEAD_SIZE)
    writer.add_layer_norm_rms_eps(1e-5)
    if shape.experts:
        writer.add_expert_count(shape.experts)
        writer.add_expert_used_count(2)


def _add_vocabulary(writer: gguf.GGUFWriter, spare_tokens: int) -> int:
    kinds = gguf.TokenType
    tokens = {"<unk>": kinds.UNKNOWN, "<s>": kinds.CONTROL, "</s>": kinds.CONTROL, "\u2581": kinds.NORMAL}
    tokens |= {f"<0x{byte:02X}>": kinds.BYTE for byte in range(256)}
    tokens |= {f"<spare{number}>": kinds.UNUSED for number in range(spare_tokens)}
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(tokens))
    writer.add_token_scores([0.0 for _ in tokens])
    writer.add_token_types(list(tokens.values()))
    writer.add_unk_token_id(0)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    return len(tokens)


def _add_weights(writer: gguf.GGUFWriter, shape: Shape, vocabulary: int, layer_seed: int) -> None:
    # RandomState's stream is frozen across numpy releases, and the measured bounds rest on these weights.
    outer = np.random.RandomState(_SEED)
    inner = np.random.RandomState(layer_seed)
    width = shape.width

    def matrix(name: str, source: np.random.RandomState, *sizes: int, gain: float = 1.0) -> None:
        weights = source.normal(0, gain / sizes[-1] ** 0.5, sizes)
        if name == "token_embd" and shape.experts:
            _mark_routes(weights, shape.experts)
        writer.add_tensor(f"{name}.weight", weights.astype(np.float16))

    def norm(name: str) -> None:
        writer.add_tensor(f"{name}.weight", np.ones(width, dtype=np.float32))

    matrix("token_embd", outer, vocabulary, width, gain=shape.embedding_scale * width**0.5)
    for layer in (f"blk.{number}" for number in range(shape.layers)):
        norm(f"{layer}.attn_norm")
        matrix(f"{layer}.attn_q", inner, shape.heads * _HEAD_SIZE, width, gain=shape.query_gain)
        matrix(f"{layer}.attn_k", inner, shape.kv_heads * _HEAD_SIZE, width)
        matrix(f"{layer}.attn_v", inner, shape.kv_heads * _HEAD_SIZE, width)
        matrix(f"{layer}.attn_output", inner, width, shape.heads * _HEAD_SIZE)
        norm(f"{layer}.ffn_norm")
        suffix, stacked = "", []
        if shape.experts:
            suffix, stacked = "_exps", [shape.experts]
            router = np.eye(shape.experts, width, dtype=np.float32) / _ROUTING_MARK
            writer.add_tensor(f"{layer}.ffn_gate_inp.weight", router)
        matrix(f"{layer}.ffn_gate{suffix}", inner, *stacked, shape.feed_forward, width)
        matrix(f"{layer}.ffn_up{suffix}", inner, *stacked, shape.feed_forward, width)
        matrix(f"{layer}.ffn_down{suffix}", inner, *stacked, width, shape.feed_forward)
    norm("output_norm")
    matrix("output", outer, vocabulary, width, gain=2)


def _mark_routes(embeddings: NDArray[np.float64], experts: int) -> None:
    """The router reads the first columns. Every token goes to expert 0 and to one other, and none to the last."""
    tokens = np.arange(len(embeddings))
    embeddings[:, :experts] = 0
    embeddings[:, 0] = _ROUTING_MARK
    embeddings[tokens, 1 + tokens % (experts - 2)] = _ROUTING_MARK
