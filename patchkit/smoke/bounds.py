"""How wrong a sound build may be. scripts/measure_bounds.py makes the tables; docs/smoke.md gives the method."""

MEASURED_WEIGHTS: dict[str, float] = {}
"""Mean KL divergence from F16 on the tiny model."""
MEASURED_KV: dict[str, float] = {}
UNRELATED = 7.0
"""The divergence between the tiny model's outputs for unrelated tokens: what garbage scores."""

_MARGIN = 1.5
_FLOOR = 0.005


def _with_margin(measured: float) -> float:
    """The coarsest types lie near garbage, so their bound is halfway to it."""
    return min(measured * _MARGIN + _FLOOR, (measured + UNRELATED) / 2)


def _by_bits(bits: float) -> float:
    """The error's variance falls to a quarter with each bit."""
    return min(400 * 4.0**-bits + _FLOOR, 0.85 * UNRELATED)


def weight_bound(name: str, bits: float) -> float:
    return _with_margin(MEASURED_WEIGHTS[name.upper()]) if name.upper() in MEASURED_WEIGHTS else _by_bits(bits)


def kv_bound(name: str, bits: float | None) -> float:
    """Without its bits, a new type is held to the bound of a two-bit one."""
    return (
        _with_margin(MEASURED_KV[name.lower()])
        if name.lower() in MEASURED_KV
        else min(_by_bits(bits or 2), UNRELATED / 2)
    )


def gpu_bound(kv_divergence: float = 0.0) -> float:
    """GPU against CPU. A quantized cache rounds differently on each, by up to its own error."""
    return 0.02 + kv_divergence


def round_trip_bound(bits: float) -> float:
    """The relative RMS error of normal values after quantizing and dequantizing."""
    return min(max(4.5 * 2.0**-bits, 0.01), 0.95)
