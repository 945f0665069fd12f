"""The matrix instructions. NumPy multiplies whole matrices, which are then dealt out to lanes as each family does."""

import numpy as np
from instructions import Call

RANDOM = np.random.default_rng(3)
ENCODINGS = {
    "f16": lambda x: x.astype(np.float16),
    "f32": lambda x: x.astype(np.float32).squeeze(axis=1),
    # The instruction ignores the lowest 13 bits.
    "xf32": lambda x: (x.astype(np.float32).view(np.uint32) | 0x1FFF).view(np.float32),
    "bf16": lambda x: (x.astype(np.float32).view(np.int32) >> 16).astype(np.int16),
    "i8": lambda x: packed(x, np.int32),
    "i8 in a long": lambda x: packed(x, np.int64),
}


def packed(values, dtype):
    words = np.ascontiguousarray(values.astype(np.uint8)).view(dtype)
    return words.squeeze(axis=1) if words.shape[1] == 1 else words


def repeated(factor):
    return np.concatenate([factor, factor])


def split(factor, lanes):
    return np.concatenate(np.hsplit(factor, lanes // len(factor)))


def dealt(matrix, lanes, place):
    """`place` gives the lane and the register of a row and a column."""
    registers = np.zeros((lanes, matrix.size // lanes), matrix.dtype)
    for (row, column), value in np.ndenumerate(matrix):
        registers[place(row, column)] = value
    return registers


# The lanes, the rows, how a factor is dealt out, and the places of the sums.
RDNA3 = (32, 16, repeated, lambda row, column: (16 * (row % 2) + column, row // 2))
RDNA4 = (32, 16, lambda factor: split(factor, 32), lambda row, column: (16 * (row // 8) + column, row % 8))
CDNA_16 = (64, 16, lambda factor: split(factor, 64), lambda row, column: (16 * (row // 4) + column, row % 4))
CDNA_32 = (
    64,
    32,
    lambda factor: split(factor, 64),
    lambda row, column: (32 * (row // 4 % 2) + column, 4 * (row // 8) + row % 4),
)


def operands(family, depth, encoding, sums, a_range=(-9, 9), b_range=(-9, 9), offset=0):
    """A, B, C and the exact D, by lane."""
    lanes, size, deal, place = family
    a, b = RANDOM.integers(*a_range, (size, depth)), RANDOM.integers(*b_range, (depth, size))
    c = RANDOM.integers(-99, 99, (size, size)) + offset
    left, right = (ENCODINGS[encoding](deal(factor)) for factor in (a, b.T))
    return left, right, dealt(c, lanes, place).astype(sums), dealt(a @ b + c, lanes, place)


def product(name, builtin, family, depth, encoding, sums, *flags):
    a, b, c, d = operands(family, depth, encoding, sums)
    return Call(f"llvm.amdgcn.{name}", d.astype(sums), (a, b, c, *flags), f"__builtin_amdgcn_{builtin}")


def mfma(name, family, depth, encoding, sums=np.float32):
    return product(f"mfma.{name}", f"mfma_{name.replace('.', '_')}", family, depth, encoding, sums, 0, 0, 0)


def byte_products(name, builtin, family):
    ranges = {True: (-128, 128), False: (0, 256)}
    for is_signed, clamps in ((True, False), (False, True)):
        a, b, c, d = operands(family, 16, "i8", np.int32, ranges[is_signed], ranges[not is_signed], 2**31 - 100)
        expected = (np.minimum(d, 2**31 - 1) if clamps else d).astype(np.int32)
        arguments = (is_signed, a, not is_signed, b, c, clamps)
        yield Call(f"llvm.amdgcn.{name}", expected, arguments, f"__builtin_amdgcn_{builtin}")


def spaced_halves(is_upper):
    a, b, c, d = operands(RDNA3, 16, "f16", np.float16)
    given, expected = np.full((2, 32, 16), 77, np.float16)
    given[:, int(is_upper) :: 2], expected[:, int(is_upper) :: 2] = c, d
    name = "llvm.amdgcn.wmma.f16.16x16x16.f16.v16f16.v16f16"
    return Call(name, expected, (a, b, given, is_upper), "__builtin_amdgcn_wmma_f16_16x16x16_f16_w32")


MATRIX_CALLS = {
    "gfx1100": [
        product("wmma.f32.16x16x16.f16.v8f32.v16f16", "wmma_f32_16x16x16_f16_w32", RDNA3, 16, "f16", np.float32),
        product("wmma.f32.16x16x16.bf16.v8f32.v16i16", "wmma_f32_16x16x16_bf16_w32", RDNA3, 16, "bf16", np.float32),
        *map(spaced_halves, (False, True)),
        *byte_products("wmma.i32.16x16x16.iu8.v8i32.v4i32", "wmma_i32_16x16x16_iu8_w32", RDNA3),
    ],
    "gfx1201": [
        product("wmma.f32.16x16x16.f16.v8f32.v8f16", "wmma_f32_16x16x16_f16_w32_gfx12", RDNA4, 16, "f16", np.float32),
        product(
            "wmma.f32.16x16x16.bf16.v8f32.v8i16", "wmma_f32_16x16x16_bf16_w32_gfx12", RDNA4, 16, "bf16", np.float32
        ),
        product("wmma.f16.16x16x16.f16.v8f16.v8f16", "wmma_f16_16x16x16_f16_w32_gfx12", RDNA4, 16, "f16", np.float16),
        *byte_products("wmma.i32.16x16x16.iu8.v8i32.v2i32", "wmma_i32_16x16x16_iu8_w32_gfx12", RDNA4),
    ],
    "gfx90a": [
        mfma("f32.16x16x4f32", CDNA_16, 4, "f32"),
        mfma("f32.16x16x16f16", CDNA_16, 16, "f16"),
        mfma("f32.16x16x8bf16", CDNA_16, 8, "bf16"),
        mfma("f32.16x16x16bf16.1k", CDNA_16, 16, "bf16"),
        mfma("i32.16x16x16i8", CDNA_16, 16, "i8", np.int32),
        mfma("f32.32x32x8f16", CDNA_32, 8, "f16"),
        mfma("i32.32x32x8i8", CDNA_32, 8, "i8", np.int32),
    ],
    "gfx942": [
        mfma("f32.16x16x8.xf32", CDNA_16, 8, "xf32"),
        mfma("i32.16x16x32.i8", CDNA_16, 32, "i8 in a long", np.int32),
        mfma("i32.32x32x16.i8", CDNA_32, 16, "i8 in a long", np.int32),
    ],
}
