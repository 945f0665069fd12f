"""A tiny seeded llama model and a text to evaluate it on, so that no download is needed."""

import random
from pathlib import Path

import gguf
import numpy as np

# K-quants need rows of 256, and the turbo KV types need heads of 128.
WIDTH, HEADS, FEED_FORWARD, LAYERS = 256, 2, 512, 2
CONTEXT, CHUNKS = 128, 2
_SEED = 20240229
_SYLLABLES = "ka to ri mu sen la po vi dor ne shi bau ge lom ty 7 0x Zu Qa".split()


def write_text(path: Path) -> None:
    chooser = random.Random(_SEED)
    words = ("".join(chooser.choices(_SYLLABLES, k=chooser.randint(1, 4))) for _ in range(1500))
    path.write_text(" ".join(word + chooser.choice(["", "", "", ",", "."]) for word in words))


def _add_vocabulary(writer: gguf.GGUFWriter) -> int:
    kinds = gguf.TokenType
    tokens = {"<unk>": kinds.UNKNOWN, "<s>": kinds.CONTROL, "</s>": kinds.CONTROL, "\u2581": kinds.NORMAL}
    tokens |= {f"<0x{byte:02X}>": kinds.BYTE for byte in range(256)}
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(tokens))
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types(list(tokens.values()))
    writer.add_unk_token_id(0)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    return len(tokens)


def write_model(path: Path, layer_seed: int = 1) -> None:
    """Another `layer_seed` gives the same model with unrelated layers: what garbage in their weights amounts to."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name("patchkit-smoke")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_context_length(4 * CONTEXT)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(LAYERS)
    writer.add_feed_forward_length(FEED_FORWARD)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(HEADS)
    writer.add_rope_dimension_count(WIDTH // HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    vocabulary = _add_vocabulary(writer)
    # RandomState's stream is frozen across numpy releases, and the measured bounds rest on these weights.
    outer, inner = np.random.RandomState(_SEED), np.random.RandomState(layer_seed)

    def matrix(name: str, rows: int, columns: int, gain: float = 1.0) -> None:
        weights = (inner if name.startswith("blk.") else outer).normal(0, gain / columns**0.5, (rows, columns))
        writer.add_tensor(f"{name}.weight", weights.astype(np.float16))

    def norm(name: str) -> None:
        writer.add_tensor(f"{name}.weight", np.ones(WIDTH, dtype=np.float32))

    # The layers move the output about as much as the embedding does. With more, the coarsest types would
    # scramble it as fully as garbage does, and no bound could tell the two apart.
    matrix("token_embd", vocabulary, WIDTH, gain=16)
    for layer in range(LAYERS):
        norm(f"blk.{layer}.attn_norm")
        for name in ("attn_q", "attn_k", "attn_v", "attn_output"):
            matrix(f"blk.{layer}.{name}", WIDTH, WIDTH)
        norm(f"blk.{layer}.ffn_norm")
        matrix(f"blk.{layer}.ffn_gate", FEED_FORWARD, WIDTH)
        matrix(f"blk.{layer}.ffn_up", FEED_FORWARD, WIDTH)
        matrix(f"blk.{layer}.ffn_down", WIDTH, FEED_FORWARD)
    norm("output_norm")
    matrix("output", vocabulary, WIDTH, gain=2)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
