"""The instructions that one lane computes alone, with values worked out by NumPy and plain Python."""

import math

import numpy as np
from instructions import Call

LANES = 32
RANDOM = np.random.default_rng(1)
FLOATS = {"f16": (np.float16, 2e-3), "f32": (np.float32, 1e-6), "f64": (np.float64, 1e-14)}
FRACTIONS = np.linspace(0.1, 0.9, LANES)
QUARTERS = (np.arange(LANES) - 16) / 4
OF_FRACTIONS = {
    **{name: getattr(np, name) for name in "cbrt cos cosh exp exp2 expm1 log log10 log1p log2".split()},
    **{name: getattr(np, name) for name in "sin sinh sqrt tan tanh".split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in "cos sin sinh tan tanh".split()},
    **{f"native_{name}": getattr(np, name) for name in "cos exp log sin sqrt".split()},
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "rsqrt": lambda x: x**-0.5,
}
OF_QUARTERS = {
    **{name: getattr(np, name) for name in "ceil fabs floor rint trunc".split()},
    "round": lambda x: np.sign(x) * np.floor(abs(x) + 0.5),
}
BINARY = {"atan2": np.arctan2, "fmax": np.fmax, "fmin": np.fmin, "fmod": np.fmod, "hypot": np.hypot, "pow": np.power}


def words():
    return RANDOM.integers(0, 2**32, LANES, np.uint32)


def by_lane(function, dtype, *arguments):
    """In Python's own integers, which do not overflow. The result wraps."""
    rows = zip(*(argument.tolist() for argument in arguments), strict=True)
    return np.array([function(*row) % 2**64 for row in rows], np.uint64).astype(dtype)


def in_floats(name, suffix, function, *arguments, **more):
    dtype, tolerance = FLOATS[suffix]
    given = tuple(argument.astype(dtype) for argument in arguments)
    expected = function(*(argument.astype(np.float64) for argument in given)).astype(dtype)
    return Call(name, expected, given, tolerance=tolerance, **more)


def mathematics():
    unary = [(*item, FRACTIONS) for item in OF_FRACTIONS.items()] + [(*item, QUARTERS) for item in OF_QUARTERS.items()]
    for name, function, x in [*unary, ("acosh", np.arccosh, 1 + FRACTIONS)]:
        yield from (in_floats(f"__ocml_{name}_{suffix}", suffix, function, x) for suffix in FLOATS)
        yield in_floats(f"__ocml_{name}_2f16", "f16", function, np.stack([x, x[::-1]], axis=1))
    x, y, z = FRACTIONS, FRACTIONS[::-1] * 0.7, RANDOM.permutation(FRACTIONS)
    for name, function in BINARY.items():
        yield from (in_floats(f"__ocml_{name}_{suffix}", suffix, function, x, y) for suffix in FLOATS)
    for suffix in ("f16", "f32"):
        yield in_floats(f"__ocml_fma_{suffix}", suffix, lambda a, b, c: a * b + c, x, y, z)
        yield in_floats(f"llvm.amdgcn.rcp.{suffix}", suffix, np.reciprocal, x)
    pairs = [np.stack(pair, axis=1) for pair in ((x, y), (y, z), (z, x))]
    yield in_floats("__ocml_fma_2f16", "f16", lambda a, b, c: a * b + c, *pairs)
    yield in_floats("llvm.amdgcn.exp2.f32", "f32", np.exp2, x)
    yield in_floats("llvm.amdgcn.log.f32", "f32", np.log2, x)
    yield in_floats("llvm.amdgcn.rsq.f32", "f32", lambda a: a**-0.5, x)
    yield in_floats("llvm.amdgcn.fmed3.f32", "f32", lambda *three: np.median(three, axis=0), x, y, z)
    both = lambda a: np.stack([np.sin(a), np.cos(a)], axis=1)  # noqa: E731
    yield in_floats("__ocml_sincos_f32", "f32", both, x, spelling="sine_and_cosine")
    powers = np.arange(LANES, dtype=np.int32) % 7 - 3
    yield Call("__ocml_pown_f32", (x**powers).astype(np.float32), (x.astype(np.float32), powers), tolerance=1e-6)


def conversions():
    """Between 256 and 512, BF16 has the even numbers. So each odd one is a tie, which goes to a multiple of 4."""
    values = (256 + np.arange(LANES) / 2) * np.resize([1, 1, -1], LANES)
    rounded = np.rint(values / 2) * 2
    bits = (rounded.astype(np.float32).view(np.int32) >> 16).astype(np.int16)
    for dtype in (np.float32, np.float64):
        yield Call("to BF16", bits, (values.astype(dtype),), spelling="bfloat_bits")
    # The sum that rounds a number would carry this NaN over into zero.
    nans = np.full(LANES, 0xFFFFFFFF, np.uint32).view(np.float32)
    is_nan = "[](float x) { return (bfloat_bits(x) & 0x7fff) > 0x7f80; }"
    yield Call("NaN to BF16", np.ones(LANES, bool), (nans,), spelling=is_nan)
    yield Call("double to half", FRACTIONS.astype(np.float16), (FRACTIONS,), spelling="_Float16")


def permuted(high, low, selectors):
    data = low.to_bytes(4, "little") + high.to_bytes(4, "little")
    signs = [255 * (data[index] > 127) for index in (1, 3, 5, 7)]
    table = [*data, *signs, 0] + [255] * 243
    return int.from_bytes(bytes(table[selector] for selector in selectors.to_bytes(4, "little")), "little")


def integers():
    a, b = words(), words()
    for selectors in (a & 0x07070707, a & 0x0F0F0F0F, a):
        high, low = words(), words()
        yield Call("llvm.amdgcn.perm", by_lane(permuted, np.uint32, high, low, selectors), (high, low, selectors))
    signed = (a.view(np.int32), b.view(np.int32))
    as_24_bits = lambda x: (x + 2**23) % 2**24 - 2**23  # noqa: E731
    yield Call("__ockl_mul24_u32", by_lane(lambda x, y: (x % 2**24) * (y % 2**24), np.uint32, a, b), (a, b))
    yield Call("__ockl_mul24_i32", by_lane(lambda x, y: as_24_bits(x) * as_24_bits(y), np.int32, *signed), signed)
    yield Call("__ockl_mul_hi_u32", by_lane(lambda x, y: x * y >> 32, np.uint32, a, b), (a, b))
    yield Call("__ockl_mul_hi_i32", by_lane(lambda x, y: x * y >> 32, np.int32, *signed), signed)
    for dtype, width in ((np.uint32, 32), (np.uint64, 64)):
        x = np.array([0] + [1 << lane * width // LANES for lane in range(1, LANES)], dtype)
        yield Call(f"__ockl_clz_u{width}", np.array([width - v.bit_length() for v in x.tolist()], dtype), (x,))
    divisors = np.arange(LANES, dtype=np.int32) % 3
    quotients = by_lane(lambda x, y: y and int(x / y), np.int32, signed[0], divisors)
    yield Call("division", quotients, (signed[0], divisors, divisors == 0), spelling="quotient_of_idle_lanes")
    yield Call("hints", signed[0], (signed[0],), spelling="after_hints")


def byte_products(a, a_is_signed, b, b_is_signed, sums, clamps):
    left, right = (x.view(np.int8 if is_signed else np.uint8) for x, is_signed in ((a, a_is_signed), (b, b_is_signed)))
    exact = (left.astype(np.int64) * right).reshape(LANES, 4).sum(axis=1) + sums
    limits = np.iinfo(sums.dtype)
    return (np.clip(exact, limits.min, limits.max) if clamps else exact).astype(sums.dtype)


def dot_products():
    a, b = words(), words()
    sums = np.resize(np.array([7, 2**31 - 9, -(2**31) + 9], np.int32), LANES)
    unsigned_sums = np.resize(np.array([7, 2**32 - 9], np.uint32), LANES)
    left, right = (np.stack([QUARTERS, RANDOM.permutation(QUARTERS)], axis=1).astype(np.float16) / 4 for _ in "ab")
    start = RANDOM.permutation(QUARTERS).astype(np.float32) / 4
    exact = (left.astype(np.float32) * right).sum(axis=1) + start
    yield Call("__v_dot2_f32_f16", exact, (left, right, start), spelling="dot_in_assembly")
    for clamps in (False, True):
        yield Call("llvm.amdgcn.sdot4", byte_products(a, True, b, True, sums, clamps), (a, b, sums, clamps))
        expected = byte_products(a, False, b, False, unsigned_sums, clamps)
        yield Call("llvm.amdgcn.udot4", expected, (a, b, unsigned_sums, clamps))
        for is_signed in (False, True):
            arguments = (is_signed, a, not is_signed, b, sums, clamps)
            yield Call("llvm.amdgcn.sudot4", byte_products(a, is_signed, b, not is_signed, sums, clamps), arguments)
        for name in ("llvm.amdgcn.fdot2", "__ockl_fdot2"):
            yield Call(name, np.clip(exact, 0, 1) if clamps else exact, (left, right, start, clamps))


LANE_CALLS = [*mathematics(), *conversions(), *integers(), *dot_products()]
