// AMD's own ways to move values between lanes: DPP, permlane and ds_swizzle. Forks that are tuned for AMD use them.

#include "runtime.h"

namespace {

constexpr int NO_LANE = -1;

// The lane that `lane` reads under a DPP control word. A row is 16 lanes.
int dpp_source(u32 control, int lane) {
    int row = lane & ~15, column = lane & 15, step = control & 15, last = sim_block.wave_size - 1;
    if (control <= 0xff) return (lane & ~3) + (control >> 2 * (lane & 3) & 3);
    switch (control & ~15) {
    case 0x100: return column + step < 16 ? lane + step : NO_LANE;  // row_shl
    case 0x110: return column >= step ? lane - step : NO_LANE;      // row_shr
    case 0x120: return row + (column - step & 15);                  // row_ror
    case 0x150: return row + step;                                  // row_share
    case 0x160: return row + (column ^ step);                       // row_xmask
    }
    switch (control) {
    case 0x130: return lane < last ? lane + 1 : NO_LANE;  // wave_shl
    case 0x134: return lane + 1 & last;                   // wave_rol
    case 0x138: return lane - 1;                          // wave_shr
    case 0x13c: return lane - 1 & last;                   // wave_ror
    case 0x140: return lane ^ 15;                         // row_mirror
    case 0x141: return lane ^ 7;                          // row_half_mirror
    case 0x142: return row - 1;                           // row_bcast:15
    case 0x143: return lane >= 32 ? 31 : NO_LANE;         // row_bcast:31
    }
    sim_lack(format("the DPP control %#x", control).c_str());
}

bool can_read(const Wave &wave, int lane) { return lane != NO_LANE && wave.is_active(lane); }

// `kept` gives what a lane has where nothing is written to it.
template <class Operands, class Kept> void dpp(const Wave &wave, Kept kept) {
    wave.each<Operands>([&](int lane, Operands &own) {
        int source = dpp_source(own.control, lane);
        bool is_enabled = (own.rows >> lane / 16 & 1) && (own.banks >> lane % 16 / 4 & 1);
        own.result = kept(own);
        if (is_enabled && can_read(wave, source)) {
            own.result = wave.operands<Operands>(source).value;
        } else if (is_enabled && own.gives_zero) {
            own.result = 0;
        }
    });
}

// Each lane of a row has four bits of the selectors, which name a lane of its own row or of the one beside it.
void permute_rows(const Wave &wave, int other_row) {
    struct Operands {
        u32 result, old, value, low_selectors, high_selectors;
        bool reads_inactive, gives_zero;
    };
    wave.each<Operands>([&](int lane, Operands &own) {
        u64 selectors = u64{own.high_selectors} << 32 | own.low_selectors;
        int source = (lane & ~15 ^ other_row) + (selectors >> 4 * (lane & 15) & 15);
        if (own.reads_inactive && !wave.is_active(source)) sim_lack("permlane from a lane that is not active");
        own.result = wave.is_active(source) ? wave.operands<Operands>(source).value : own.gives_zero ? 0 : own.old;
    });
}

}  // namespace

WAVE(update_dpp_i32) {
    struct Operands {
        u32 result, old, value, control, rows, banks;
        bool gives_zero;
    };
    dpp<Operands>(wave, [](const Operands &own) { return own.old; });
}

WAVE(mov_dpp_i32) {
    struct Operands {
        u32 result, value, control, rows, banks;
        bool gives_zero;
    };
    dpp<Operands>(wave, [](const Operands &) { return ~0u; });  // undefined on a card, so poison here
}

WAVE(permlane16_i32) { permute_rows(wave, 0); }
WAVE(permlanex16_i32) { permute_rows(wave, 16); }

// With waves of 32 lanes it changes nothing.
WAVE(permlane64_i32) {
    struct Operands {
        u32 result, value;
    };
    wave.each<Operands>([&](int lane, Operands &own) {
        int source = (lane ^ 32) % sim_block.wave_size;
        own.result = wave.is_active(source) ? wave.operands<Operands>(source).value : 0;
    });
}

WAVE(ds_swizzle) {
    struct Operands {
        u32 result, value, pattern;
    };
    wave.each<Operands>([&](int lane, Operands &own) {
        u32 pattern = own.pattern;
        if (pattern >= 0xc000) sim_lack("the rotating and FFT modes of ds_swizzle");
        int source = (lane & 32) + ((lane & pattern & 31 | pattern >> 5 & 31) ^ pattern >> 10 & 31);
        if (pattern & 0x8000) source = dpp_source(pattern & 0xff, lane);
        own.result = wave.is_active(source) ? wave.operands<Operands>(source).value : 0;
    });
}

// The same instructions on floats, and under the names that they had before LLVM 19.
ALIAS(sim_wave_update_dpp_f32, sim_wave_update_dpp_i32);
ALIAS(sim_wave_mov_dpp_f32, sim_wave_mov_dpp_i32);
ALIAS(sim_wave_permlane16_f32, sim_wave_permlane16_i32);
ALIAS(sim_wave_permlanex16_f32, sim_wave_permlanex16_i32);
ALIAS(sim_wave_permlane16, sim_wave_permlane16_i32);
ALIAS(sim_wave_permlanex16, sim_wave_permlanex16_i32);
ALIAS(sim_wave_permlane64, sim_wave_permlane64_i32);
