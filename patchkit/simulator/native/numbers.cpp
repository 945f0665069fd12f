// Conversions that x86 has no instruction for. Compiled kernels call them by the names that LLVM expects.

#include "runtime.h"

bfloat::bfloat(float value) {
    u32 wide = __builtin_bit_cast(u32, value);
    u32 to_nearest_even = 0x7fff + (wide >> 16 & 1);
    bits = __builtin_isnan(value) ? 0x7fc0 : (wide + to_nearest_even) >> 16;
}

// The 16-bit types are returned in the same register, so `half` can carry a bfloat's bits.
EXPORT half __truncsfbf2(float value) { return __builtin_bit_cast(half, bfloat(value).bits); }
EXPORT half __truncdfbf2(double value) { return __truncsfbf2(value); }

EXPORT half __truncdfhf2(double value) {
    volatile float narrower = value;  // or the two steps would be joined into a call of this very function
    return narrower;
}
