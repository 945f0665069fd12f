// Shuffles and votes: the intrinsics by which the lanes of a wave see each other's values.

#include "runtime.h"

WAVE(ds_bpermute) {
    struct Operands {
        u32 result, address, value;
    };
    u32 last_lane = sim_block.wave_size - 1;
    wave.each<Operands>([&](int, Operands &own) {
        int source = own.address / sizeof(u32) & last_lane;
        own.result = wave.is_active(source) ? wave.operands<Operands>(source).value : 0;
    });
}

WAVE(readfirstlane_i32) {
    struct Operands {
        u32 result, value;
    };
    u32 value = wave.operands<Operands>(wave.first().index).value;
    wave.each<Operands>([&](int, Operands &own) { own.result = value; });
}

WAVE(readlane_i32) {
    struct Operands {
        u32 result, value, lane;
    };
    int source = wave.operands<Operands>(wave.first().index).lane % sim_block.wave_size;
    if (!wave.is_active(source)) sim_lack("llvm.amdgcn.readlane from a lane that is not active");
    u32 value = wave.operands<Operands>(source).value;
    wave.each<Operands>([&](int, Operands &own) { own.result = value; });
}

// Gives each lane what `count` makes of the mask of the lanes whose predicate holds.
template <class Result, class Predicate, class Count> static void vote(const Wave &wave, Count count) {
    struct Operands {
        Result result;
        Predicate predicate;
    };
    u64 ayes = 0;
    wave.each<Operands>([&](int lane, Operands &own) { ayes |= u64{own.predicate != 0} << lane; });
    wave.each<Operands>([&](int, Operands &own) { own.result = count(ayes); });
}

WAVE(ballot_i32) {
    vote<u32, bool>(wave, [](u64 ayes) { return ayes; });
}

WAVE(ballot_i64) {
    vote<u64, bool>(wave, [](u64 ayes) { return ayes; });
}

WAVE(ockl_wfany_i32) {
    vote<bool, int>(wave, [](u64 ayes) { return ayes != 0; });
}

WAVE(ockl_wfall_i32) {
    vote<bool, int>(wave, [&](u64 ayes) { return ayes == wave.active; });
}

// Before ROCm 6.4, __ballot is a comparison of its predicate with zero.
WAVE(icmp_i64_i32) {
    struct Operands {
        u64 result;
        u32 left, right, comparison;
    };
    constexpr u32 NOT_EQUAL = 33;
    u64 ayes = 0;
    wave.each<Operands>([&](int lane, Operands &own) {
        if (own.comparison != NOT_EQUAL) sim_lack("llvm.amdgcn.icmp with another comparison than `ne`");
        ayes |= u64{own.left != own.right} << lane;
    });
    wave.each<Operands>([&](int, Operands &own) { own.result = ayes; });
}
