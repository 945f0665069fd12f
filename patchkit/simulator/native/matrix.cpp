// The matrix instructions, D = A * B + C: WMMA on RDNA3 and RDNA4, and MFMA on CDNA.
//
// In all of them, with matrices of SIZE rows, the wave falls into groups of SIZE lanes. Lane i of a group holds
// part of row i of A, part of column i of B, and part of column i of C and D. The families differ in which parts.

#include "runtime.h"

namespace {

// Each group holds the whole of A and B, and every other row of D.
struct Rdna3 {
    static constexpr int LANES = 32, SIZE = 16;
    static constexpr bool SPLITS_DEPTH = false;
    static constexpr int row(int group, int element) { return 2 * element + group; }
};

// Each group holds half of the depth of A and B, and eight rows of D.
struct Rdna4 {
    static constexpr int LANES = 32, SIZE = 16;
    static constexpr bool SPLITS_DEPTH = true;
    static constexpr int row(int group, int element) { return 8 * group + element; }
};

// The groups share the depth of A and B, and take the rows of D in turns of four.
template <int ROWS> struct Cdna {
    static constexpr int LANES = 64, SIZE = ROWS;
    static constexpr bool SPLITS_DEPTH = true;
    static constexpr int row(int group, int element) {
        return (element / 4 * (LANES / SIZE) + group) * 4 + element % 4;
    }
};

template <int N> using Floats = Vector<float, N>;

template <class T, int N> Floats<N> floats(const Vector<T, N> &values) {
    return __builtin_convertvector(values, Floats<N>);
}

template <int N> Floats<N> floats_of_bfloats(const Vector<u16, N> &bits) {
    return __builtin_bit_cast(Floats<N>, __builtin_convertvector(bits, Vector<u32, N>) << 16);
}

// Single precision is exact for these sums of products of bytes: they stay below 2^24.
template <int N> Floats<N> floats_of_bytes(const Vector<u8, N> &bytes, bool is_signed) {
    if (is_signed) return floats(__builtin_bit_cast(Vector<int8_t, N>, bytes));
    return floats(bytes);
}

// `Operands` has `left()` and `right()`, its parts of A and B, and `accumulate()`, which takes its part of A * B.
template <class Layout, class Operands> void multiply(const Wave &wave) {
    constexpr int SIZE = Layout::SIZE, GROUPS = Layout::LANES / SIZE, ELEMENTS = SIZE / GROUPS;
    constexpr int HELD = __builtin_vectorelements(decltype(Operands().left()));
    constexpr int DEPTH = Layout::SPLITS_DEPTH ? HELD * GROUPS : HELD;
    if (wave.active != ~u64{0} >> (64 - Layout::LANES)) sim_lack("matrix instructions in part of a wave");

    Floats<HELD> a[Layout::LANES], b[Layout::LANES];
    for (int lane = 0; lane < Layout::LANES; lane++) {
        a[lane] = wave.operands<Operands>(lane).left();
        b[lane] = wave.operands<Operands>(lane).right();
    }
    for (int group = 0; group < GROUPS; group++) {
        auto holder = [&](int index, int k) { return index + SIZE * (Layout::SPLITS_DEPTH ? k / HELD : group); };
        Floats<ELEMENTS> columns_of_a[DEPTH];
#pragma unroll
        for (int k = 0; k < DEPTH; k++) {
#pragma unroll
            for (int element = 0; element < ELEMENTS; element++) {
                columns_of_a[k][element] = a[holder(Layout::row(group, element), k)][k % HELD];
            }
        }
        for (int column = 0; column < SIZE; column++) {
            Floats<ELEMENTS> sums = 0;
#pragma unroll
            for (int k = 0; k < DEPTH; k++) sums += columns_of_a[k] * b[holder(column, k)][k % HELD];
            wave.operands<Operands>(group * SIZE + column).accumulate(sums);
        }
    }
}

// How the parts of A and B are stored, N numbers to a lane.

template <class T, int N> struct Plain {
    Vector<T, N> values;
    Floats<N> get() const { return floats(values); }
};

template <int N> struct Bfloats {
    Vector<u16, N> bits;
    Floats<N> get() const { return floats_of_bfloats(bits); }
};

template <int N> struct SignedBytes {
    Vector<u8, N> bytes;
    Floats<N> get() const { return floats_of_bytes(bytes, true); }
};

// Single precision, of which the card reads only 10 bits of the fraction.
struct Truncated {
    Vector<u32, 2> bits;
    Floats<2> get() const { return __builtin_bit_cast(Floats<2>, bits & 0xffffe000); }
};

// The operands, in the order of the intrinsics' arguments.

template <class Input, class Sum, int ELEMENTS> struct Product {
    Vector<Sum, ELEMENTS> d;
    Input a, b;
    Vector<Sum, ELEMENTS> c;

    auto left() const { return a.get(); }
    auto right() const { return b.get(); }
    void accumulate(const Floats<ELEMENTS> &sums) {
        if constexpr (__is_integral(Sum)) {
            d = c + __builtin_convertvector(sums, decltype(d));
        } else {
            d = __builtin_convertvector(floats(c) + sums, decltype(d));
        }
    }
};

template <int N> struct ByteProduct {
    Vector<int, 8> d;
    bool a_is_signed;
    Vector<u8, N> a;
    bool b_is_signed;
    Vector<u8, N> b;
    Vector<int, 8> c;
    bool clamps;

    Floats<N> left() const { return floats_of_bytes(a, a_is_signed); }
    Floats<N> right() const { return floats_of_bytes(b, b_is_signed); }
    void accumulate(const Floats<8> &sums) {
        auto whole = __builtin_convertvector(sums, Vector<int, 8>);
        d = clamps ? __builtin_elementwise_add_sat(c, whole) : c + whole;
    }
};

// RDNA3 keeps each half-precision sum in the lower or the upper half of a register.
struct SpacedHalfProduct {
    Vector<half, 16> d, a, b, c;
    bool is_upper;

    Floats<16> left() const { return floats(a); }
    Floats<16> right() const { return floats(b); }
    void accumulate(const Floats<8> &sums) {
        d = c;
        if (is_upper) {
            d.odd = __builtin_convertvector(floats<half, 8>(c.odd) + sums, Vector<half, 8>);
        } else {
            d.even = __builtin_convertvector(floats<half, 8>(c.even) + sums, Vector<half, 8>);
        }
    }
};

template <int SIZE, class Input, class Sum> void mfma(const Wave &wave) {
    using Operands = Product<Input, Sum, SIZE * SIZE / 64>;
    const int *broadcasts = reinterpret_cast<const int *>(&wave.operands<Operands>(wave.first().index) + 1);
    if (broadcasts[0] || broadcasts[1] || broadcasts[2]) sim_lack("MFMA with cbsz, abid or blgp");
    multiply<Cdna<SIZE>, Operands>(wave);
}

}  // namespace

WAVE(wmma_f32_16x16x16_f16_v8f32_v16f16) { multiply<Rdna3, Product<Plain<half, 16>, float, 8>>(wave); }
WAVE(wmma_f32_16x16x16_bf16_v8f32_v16i16) { multiply<Rdna3, Product<Bfloats<16>, float, 8>>(wave); }
WAVE(wmma_f16_16x16x16_f16_v16f16_v16f16) { multiply<Rdna3, SpacedHalfProduct>(wave); }
WAVE(wmma_i32_16x16x16_iu8_v8i32_v4i32) { multiply<Rdna3, ByteProduct<16>>(wave); }

WAVE(wmma_f32_16x16x16_f16_v8f32_v8f16) { multiply<Rdna4, Product<Plain<half, 8>, float, 8>>(wave); }
WAVE(wmma_f32_16x16x16_bf16_v8f32_v8i16) { multiply<Rdna4, Product<Bfloats<8>, float, 8>>(wave); }
WAVE(wmma_f16_16x16x16_f16_v8f16_v8f16) { multiply<Rdna4, Product<Plain<half, 8>, half, 8>>(wave); }
WAVE(wmma_i32_16x16x16_iu8_v8i32_v2i32) { multiply<Rdna4, ByteProduct<8>>(wave); }

WAVE(mfma_f32_16x16x4f32) { mfma<16, Plain<float, 1>, float>(wave); }
WAVE(mfma_f32_16x16x8_xf32) { mfma<16, Truncated, float>(wave); }
WAVE(mfma_f32_16x16x16f16) { mfma<16, Plain<half, 4>, float>(wave); }
WAVE(mfma_f32_16x16x8bf16) { mfma<16, Bfloats<2>, float>(wave); }
WAVE(mfma_f32_16x16x16bf16_1k) { mfma<16, Bfloats<4>, float>(wave); }
WAVE(mfma_i32_16x16x16i8) { mfma<16, SignedBytes<4>, int>(wave); }
WAVE(mfma_i32_16x16x32_i8) { mfma<16, SignedBytes<8>, int>(wave); }
WAVE(mfma_f32_32x32x8f16) { mfma<32, Plain<half, 4>, float>(wave); }
WAVE(mfma_i32_32x32x8i8) { mfma<32, SignedBytes<4>, int>(wave); }
WAVE(mfma_i32_32x32x16_i8) { mfma<32, SignedBytes<8>, int>(wave); }
