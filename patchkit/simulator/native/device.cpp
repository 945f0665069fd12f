// What a lane can do alone. This file is compiled to bitcode, and inlined into each kernel.
//
// LANE(name) stands in for `llvm.amdgcn.name` or `__name`, with the dots as underscores. It takes the result,
// if there is one, and then the operands, all by reference. See ir/intrinsics.py.

#include "lane.h"

#define INLINE extern "C" __attribute__((always_inline))
#define LANE(name) INLINE void sim_lane_##name

// The calls that ir/ writes into a kernel.

INLINE void *const *sim_enter() {
    char *top;
    asm volatile("mov %%rsp, %0" : "=r"(top));
    if (top < sim_lane->stack_limit) sim_stack_overflow();
    return sim_block.arguments;
}

INLINE void sim_finish() {
    sim_lane->position[0] = FINISHED;
    sim_lane->depth = 0;
    switch_to_next(sim_lane);
}

INLINE void sim_turn(u32 depth, u32 rank) {
    u64 *position = sim_lane->position;
    bool is_first = position[depth] >> 32 != rank;
    position[depth] = is_first ? u64{rank} << 32 : position[depth] + 1;
    position[depth + 1] = 0;  // an inner loop counts from the start again
}

INLINE void sim_place(u32 depth, u32 rank) {
    sim_lane->position[depth] = u64{rank} << 32;
    sim_lane->depth = depth;
}

INLINE void sim_meet(WaveOperation operation, void *operands) {
    Lane *lane = sim_lane;
    lane->operation = operation;
    lane->operands = operands;
    switch_to_next(lane);
}

// Not inlined, as a kernel has thousands of accesses, and a branch at each would be slow to compile.
extern "C" __attribute__((noinline, preserve_most)) void sim_accessed(const u8 *address, u32 size, u32 site_and_write) {
    if (__builtin_expect(sim_block.is_observed, false)) {
        sim_observe_local(address, size, site_and_write >> 1, site_and_write & 1);
    }
}

// Where a thread is.

#define AXIS(name, axis)                                                    \
    LANE(workitem_id_##name)(u32 &id) { id = sim_lane->thread[axis]; }      \
    LANE(workgroup_id_##name)(u32 &id) { id = sim_block.index[axis]; }

AXIS(x, 0) AXIS(y, 1) AXIS(z, 2)
LANE(implicitarg_ptr)(void *&hidden) { hidden = &sim_block.hidden; }
LANE(dispatch_ptr)(void *&packet) { packet = &sim_block.packet; }

LANE(ockl_get_local_id)(u64 &id, const u32 &axis) { id = sim_lane->thread[axis]; }
LANE(ockl_get_group_id)(u64 &id, const u32 &axis) { id = sim_block.index[axis]; }
LANE(ockl_get_local_size)(u64 &size, const u32 &axis) { size = sim_block.size[axis]; }
LANE(ockl_get_num_groups)(u64 &size, const u32 &axis) { size = sim_block.grid[axis]; }
LANE(ockl_lane_u32)(u32 &index) { index = sim_lane->index; }
LANE(wavefrontsize)(u32 &size) { size = sim_block.wave_size; }

static u64 lanes_below() { return (u64{1} << sim_lane->index) - 1; }

LANE(mbcnt_lo)(u32 &count, const u32 &mask, const u32 &base) {
    count = base + __builtin_popcount(mask & lanes_below());
}

LANE(mbcnt_hi)(u32 &count, const u32 &mask, const u32 &base) {
    count = base + __builtin_popcount(mask & lanes_below() >> 32);
}

LANE(trap)() { sim_trap(); }

// Hints about timing.
LANE(s_nop)() {}
LANE(s_sleep)() {}
LANE(s_setprio)() {}
LANE(s_waitcnt)() {}
LANE(sched_barrier)() {}
LANE(sched_group_barrier)() {}

// Dot products.

static Vector<int, 4> widen(u32 bytes, bool is_signed) {
    if (is_signed) return __builtin_convertvector(__builtin_bit_cast(Vector<int8_t, 4>, bytes), Vector<int, 4>);
    return __builtin_convertvector(__builtin_bit_cast(Vector<u8, 4>, bytes), Vector<int, 4>);
}

LANE(sudot4)(int &sum, const bool &a_signed, const u32 &a, const bool &b_signed, const u32 &b, const int &c,
             const bool &clamp) {
    int product = __builtin_reduce_add(widen(a, a_signed) * widen(b, b_signed));
    sum = clamp ? __builtin_elementwise_add_sat(product, c) : u32(product) + u32(c);
}

LANE(sdot4)(int &sum, const u32 &a, const u32 &b, const int &c, const bool &clamp) {
    sim_lane_sudot4(sum, true, a, true, b, c, clamp);
}

LANE(udot4)(u32 &sum, const u32 &a, const u32 &b, const u32 &c, const bool &clamp) {
    u32 product = __builtin_reduce_add(widen(a, false) * widen(b, false));
    sum = clamp ? __builtin_elementwise_add_sat(product, c) : product + c;
}

using half2 = Vector<half, 2>;

LANE(v_dot2_f32_f16)(float &sum, const half2 &a, const half2 &b, const float &c) {
    auto products = __builtin_convertvector(a, Vector<float, 2>) * __builtin_convertvector(b, Vector<float, 2>);
    sum = c + (products.x + products.y);
}

LANE(fdot2)(float &sum, const half2 &a, const half2 &b, const float &c, const bool &clamp) {
    sim_lane_v_dot2_f32_f16(sum, a, b, c);
    if (clamp) sum = __builtin_fminf(__builtin_fmaxf(sum, 0), 1);
}

LANE(ockl_fdot2)(float &sum, const half2 &a, const half2 &b, const float &c, const bool &clamp) {
    sim_lane_fdot2(sum, a, b, c, clamp);
}

// Bits and integers.

// Selectors 0 to 7 pick a byte, 8 to 11 the sign of a 16-bit word, 12 is zero, and the rest are all ones.
__attribute__((noinline)) static u32 permute_bytes(u64 bytes, u32 selectors) {
    u32 result = 0;
    for (int shift = 0; shift < 32; shift += 8) {
        u8 selector = selectors >> shift;
        u8 byte = selector == 12 ? 0 : 0xff;
        if (selector < 8) {
            byte = bytes >> 8 * selector;
        } else if (selector < 12) {
            byte = -(bytes >> (16 * (selector - 8) + 15) & 1);
        }
        result |= u32{byte} << shift;
    }
    return result;
}

LANE(perm)(u32 &result, const u32 &high, const u32 &low, const u32 &selectors) {
    if (selectors & 0xf8f8f8f8) {
        result = permute_bytes(u64{high} << 32 | low, selectors);
        return;
    }
    using Words = Vector<u32, 4>;
    using Bytes = Vector<char, 16>;
    result = Words(__builtin_ia32_pshufb128(Bytes(Words{low, high, 0, 0}), Bytes(Words{selectors, 0, 0, 0}))).x;
}

LANE(ockl_mul24_u32)(u32 &product, const u32 &a, const u32 &b) { product = (a & 0xffffff) * (b & 0xffffff); }
LANE(ockl_mul24_i32)(u32 &product, const int &a, const int &b) { product = u32(a << 8 >> 8) * u32(b << 8 >> 8); }
LANE(ockl_mul_hi_u32)(u32 &high, const u32 &a, const u32 &b) { high = u64{a} * b >> 32; }
LANE(ockl_mul_hi_i32)(int &high, const int &a, const int &b) { high = int64_t{a} * b >> 32; }
LANE(ockl_clz_u32)(u32 &zeros, const u32 &x) { zeros = x ? __builtin_clz(x) : 32; }
LANE(ockl_clz_u64)(u64 &zeros, const u64 &x) { zeros = x ? __builtin_clzll(x) : 64; }

// Mathematics, by the C library. Half precision is computed in single precision, and rounded.

#define UNARY(name, function)                                                 \
    LANE(ocml_##name##_f64)(double &y, const double &x) { y = function(x); }  \
    LANE(ocml_##name##_f32)(float &y, const float &x) { y = function##f(x); } \
    LANE(ocml_##name##_f16)(half &y, const half &x) { y = function##f(x); }   \
    LANE(ocml_##name##_2f16)(half2 &y, const half2 &x) { y = {half(function##f(x.x)), half(function##f(x.y))}; }

#define BINARY(name)                                                                                     \
    LANE(ocml_##name##_f64)(double &z, const double &x, const double &y) { z = __builtin_##name(x, y); } \
    LANE(ocml_##name##_f32)(float &z, const float &x, const float &y) { z = __builtin_##name##f(x, y); } \
    LANE(ocml_##name##_f16)(half &z, const half &x, const half &y) { z = __builtin_##name##f(x, y); }

#define LIBM(name) UNARY(name, __builtin_##name)

LIBM(acos) LIBM(acosh) LIBM(asin) LIBM(asinh) LIBM(atan) LIBM(atanh) LIBM(cbrt) LIBM(ceil) LIBM(cos) LIBM(cosh)
LIBM(erf) LIBM(erfc) LIBM(exp) LIBM(exp2) LIBM(expm1) LIBM(fabs) LIBM(floor) LIBM(log) LIBM(log10) LIBM(log1p)
LIBM(log2) LIBM(rint) LIBM(round) LIBM(sin) LIBM(sinh) LIBM(sqrt) LIBM(tan) LIBM(tanh) LIBM(trunc)
UNARY(native_cos, __builtin_cos) UNARY(native_exp, __builtin_exp) UNARY(native_log, __builtin_log)
UNARY(native_sin, __builtin_sin) UNARY(native_sqrt, __builtin_sqrt) UNARY(rsqrt, 1 / __builtin_sqrt)
BINARY(atan2) BINARY(fmax) BINARY(fmin) BINARY(fmod) BINARY(hypot) BINARY(pow)

LANE(ocml_pown_f32)(float &z, const float &x, const int &n) { z = __builtin_powf(x, n); }
LANE(ocml_fma_f32)(float &w, const float &x, const float &y, const float &z) { w = __builtin_fmaf(x, y, z); }
LANE(ocml_fma_f16)(half &w, const half &x, const half &y, const half &z) { w = __builtin_fmaf(x, y, z); }

LANE(ocml_fma_2f16)(half2 &w, const half2 &x, const half2 &y, const half2 &z) {
    w = {half(__builtin_fmaf(x.x, y.x, z.x)), half(__builtin_fmaf(x.y, y.y, z.y))};
}

LANE(ocml_sincos_f32)(float &sine, const float &x, float *const &cosine) {
    sine = __builtin_sinf(x);
    *cosine = __builtin_cosf(x);
}

LANE(exp2_f32)(float &y, const float &x) { y = __builtin_exp2f(x); }
LANE(log_f32)(float &y, const float &x) { y = __builtin_log2f(x); }
LANE(rcp_f32)(float &y, const float &x) { y = 1 / x; }
LANE(rcp_f16)(half &y, const half &x) { y = 1 / x; }
LANE(rsq_f32)(float &y, const float &x) { y = 1 / __builtin_sqrtf(x); }

LANE(fmed3_f32)(float &median, const float &a, const float &b, const float &c) {
    median = __builtin_fmaxf(__builtin_fminf(a, b), __builtin_fminf(__builtin_fmaxf(a, b), c));
}
