"""The verdict on one quantization type, for conversions that are made up."""

from dataclasses import replace

import gguf
import numpy as np
import pytest
from smoke_helpers import verdict_of

from patchkit.smoke.ggml_types import VALUES, Conversion, GgmlType, check_type
from patchkit.smoke.library_probe import GUARD_BYTES

Q8_0 = GgmlType(8, "q8_0", 32, 34, 1088, True, True)
Q8_1 = GgmlType(9, "q8_1", 32, 36, 1152, True, True)
OWN = GgmlType(90, "toy4", 32, 16, 512, True, True)
GUARD = bytes(GUARD_BYTES)
PACKED = gguf.quantize(VALUES, gguf.GGMLQuantizationType.Q8_0)
DECODED = gguf.dequantize(PACKED, gguf.GGMLQuantizationType.Q8_0)
ROTATED = VALUES @ np.linalg.qr(np.random.default_rng(1).normal(size=(1024, 1024)))[0]


def judged(kind, decoded, packed=b"", guard=GUARD):
    unpacked = None if decoded is None else decoded.astype(np.float32).tobytes()
    return verdict_of(check_type, kind, Conversion("", packed + guard, unpacked))


def test_an_upstream_type_is_held_to_the_other_decoder():
    assert judged(Q8_0, DECODED, PACKED.tobytes()) == "8.50 bits, error 0.0054, decoders agree"
    assert judged(Q8_0, None, PACKED.tobytes()) == "8.50 bits, error 0.0054"
    assert "disagrees" in judged(Q8_0, DECODED * 1.004, PACKED.tobytes())
    assert "disagrees" in judged(Q8_0, DECODED + 0.001, PACKED.tobytes())


@pytest.mark.parametrize("guard", [b"x" + GUARD[1:], GUARD[1:] + b"x"], ids=["first", "last"])
def test_a_write_past_the_row_fails(guard):
    assert judged(OWN, VALUES, b"x" * 8, guard) == "Failed: its quantizer writes past the end of the row"


def test_what_was_not_converted():
    assert verdict_of(check_type, OWN, Conversion("quantizer", None, None)) == "Failed: its quantizer crashed or hung"
    crashed = Conversion("dequantizer", None, None)
    assert verdict_of(check_type, OWN, crashed) == "Failed: its dequantizer crashed or hung"
    assert verdict_of(check_type, replace(OWN, has_reference_converters=False), crashed).startswith("Doubted")
    assert verdict_of(check_type, OWN, Conversion("", None, None)).startswith("Skipped: its sizes agree; the library")
    assert judged(OWN, None).startswith("Skipped: its sizes agree; there is no decoder")


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (replace(OWN, row_size=576), "4.00 bits"),
        (replace(OWN, row_size=577), "Failed: a row of 1024 takes 577 bytes, but its blocks take 512"),
        (replace(OWN, row_size=511), "Failed: a row"),
        (replace(Q8_0, row_size=1089), "Failed: a row"),
        (replace(Q8_0, type_size=36), "Failed: 32 values take 36 bytes, but the format has 32 in 34"),
        (replace(OWN, name="q8_K"), "4.00 bits"),
    ],
)
def test_sizes(kind, expected):
    assert judged(kind, VALUES).startswith(expected)


@pytest.mark.parametrize(("type_size", "bound"), [(16, 0.28125), (64, 0.01), (4, 0.95)])
def test_the_bound_halves_with_each_bit_between_two_limits(type_size, bound):
    kind = replace(OWN, type_size=type_size, row_size=32 * type_size)
    assert judged(kind, VALUES * (1 - 0.99 * bound)).startswith(f"{type_size / 4:.2f} bits")
    assert judged(kind, VALUES * (1 - 1.01 * bound)).endswith(f"above the bound of {bound:.3g}")


def test_only_a_true_rotation_is_excused():
    assert judged(OWN, ROTATED) == "Skipped: it decodes into a rotated basis; inner products are kept"
    assert judged(OWN, 2 * ROTATED).startswith("Failed")
    assert judged(OWN, -VALUES).startswith("Failed")
    assert judged(replace(OWN, has_reference_converters=False), -VALUES).startswith("Doubted")


def test_the_layout_of_q8_1():
    blocks = PACKED.reshape(-1, 34)
    sums = DECODED.reshape(-1, 32).sum(axis=1).astype(np.float16)

    def packed(given):
        return np.hstack([blocks[:, :2], given.view(np.uint8).reshape(-1, 2), blocks[:, 2:]]).tobytes()

    assert judged(Q8_1, None, packed(sums)) == "9.00 bits, error 0.0054"
    assert judged(Q8_1, None, packed(sums + np.float16(0.5))).startswith("Failed: its blocks are not")


def test_whose_type_it_is():
    assert (Q8_0.is_of_a_fork, OWN.is_of_a_fork) == (False, True)
