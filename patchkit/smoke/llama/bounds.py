"""How wrong a sound build may be. scripts/measure_bounds.py makes the tables; docs/smoke.md gives the method."""

from dataclasses import dataclass

from patchkit.smoke.verdicts import Failed

MEASURED_WEIGHTS = {
    "Q1_0": 1.6, "Q2_0": 1.6, "Q4_0": 0.047, "Q4_1": 0.037, "Q5_0": 0.014, "Q5_1": 0.011, "IQ2_XXS": 0.7,
    "IQ2_XS": 0.55, "IQ2_S": 0.32, "IQ2_M": 0.26, "IQ1_S": 0.89, "IQ1_M": 0.8, "TQ1_0": 1.4, "TQ2_0": 1.4,
    "Q2_K": 0.43, "Q2_K_S": 0.42, "IQ3_XXS": 0.17, "IQ3_S": 0.17, "IQ3_M": 0.16, "Q3_K": 0.13, "IQ3_XS": 0.15,
    "Q3_K_S": 0.17, "Q3_K_M": 0.13, "Q3_K_L": 0.13, "IQ4_NL": 0.047, "IQ4_XS": 0.046, "Q4_K": 0.038,
    "Q4_K_S": 0.037, "Q4_K_M": 0.038, "Q5_K": 0.0087, "Q5_K_S": 0.0093, "Q5_K_M": 0.0087, "Q6_K": 0.0038,
    "Q8_0": 0.00042, "F16": 0.0, "BF16": 4.2e-05, "F32": 2.7e-07,
}  # fmt: skip
"""Mean KL divergence from F16 on the tiny model, with llama-cpp-python 0.3.36 and conda-forge's llama.cpp."""
MEASURED_KV = {
    "f32": 0.0, "f16": 0.0, "bf16": 2.1e-06, "q8_0": 1.8e-05, "q5_1": 0.00059, "q5_0": 0.0008, "q4_1": 0.0024,
    "q4_0": 0.0029, "iq4_nl": 0.0025,
}  # fmt: skip
GARBAGE = 1.8
"""What the tiny model scores with unrelated weights in its layers."""
COARSE_ROUNDING = 0.05
"""A fork's CPU kernel may trade this much for speed. Products that are a tenth too small score more."""

_MARGIN = 1.5
"""Other CPUs and releases round differently."""
_FLOOR = 0.002
"""Added, so that a type with almost no error is not failed for rounding alone."""
_NEAR_GARBAGE = 0.9 * GARBAGE
_REAL_MODEL_FACTOR = 10
"""A trained model is deeper, and surer of itself, so the same error costs it more."""
_REAL_MODEL_GARBAGE = 6.0
_WEIGHTS_AT_NO_BITS = 70
_KV_AT_NO_BITS = 3
"""For a new type. The error's variance falls to a quarter with each bit, and these lift that curve over the tables."""
_FEWEST_KV_BITS = 2
_GPU_ROUNDING = 0.002
"""A card may sum in 16 bits."""
_GPU_QUANTIZING = 0.007
"""For a quantized product, each side rounds the activations to 8 bits in its own way. This puts the bound about four
times above the worst sound run, and four times below products that are a tenth too small."""


@dataclass(frozen=True)
class Bounds:
    """Nothing was measured for a user's own model, so its bounds only tell garbage from sense."""

    is_real_model: bool = False

    def _scaled(self, expected: float) -> float:
        bound = expected * _MARGIN + _FLOOR
        if self.is_real_model:
            return min(bound * _REAL_MODEL_FACTOR, _REAL_MODEL_GARBAGE)
        # The coarsest types lie near garbage, so their bound is halfway to it.
        return min(bound, (min(expected, _NEAR_GARBAGE) + GARBAGE) / 2)

    def weights(self, name: str, bits: float) -> float:
        return self._scaled(MEASURED_WEIGHTS.get(name.upper(), _WEIGHTS_AT_NO_BITS * 4.0**-bits))

    def kv_cache(self, name: str, bits: float | None) -> float:
        expected = MEASURED_KV.get(name.lower(), _KV_AT_NO_BITS * 4.0 ** -(bits or _FEWEST_KV_BITS))
        if self.is_real_model:  # its keys have outliers, which random ones lack
            expected *= _REAL_MODEL_FACTOR
        return self._scaled(expected)

    def gpu(self) -> float:
        """GPU against CPU, with nothing quantized."""
        return self._scaled(_GPU_ROUNDING)

    def gpu_quantized(self) -> float:
        return self._scaled(_GPU_QUANTIZING)

    def gpu_kv_cache(self, own_error: float) -> float:
        """Both sides quantize nearly the same keys, so only a few round apart. In a deep model those add up."""
        if self.is_real_model:
            return self.gpu_quantized() + own_error
        return self.gpu() + min(own_error, self.gpu())


def within(found: float, bound: float, what: str) -> str:
    if not found <= bound:
        raise Failed(f"KL divergence {what} is {found:.3g}, above the bound of {bound:.3g}")
    return f"KL {what} {found:.2g} (bound {bound:.2g})"
