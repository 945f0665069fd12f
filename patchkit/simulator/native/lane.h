// What compiled kernels and the runtime share: a lane, its block, and the switch from one lane to the next.
#pragma once

#include <stdint.h>

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using half = _Float16;
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));

// The runtime is preloaded, so its per-thread state lies at a fixed offset and costs one load to reach.
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))
#define EXPORT extern "C" __attribute__((visibility("default")))

struct Wave;
using WaveOperation = void (*)(const Wave &);

struct Fiber {
    void *stack;
    void *frame;
    void *resume_at;
    Fiber *next;  // runs when this one stops
};

// One more than DEEPEST_LOOP in ir/lockstep.py.
constexpr int POSITION_LENGTH = 16;
constexpr u64 FINISHED = ~u64{0};

// One GPU thread. It runs alone until it comes to a meeting: a point where it must wait for the rest of its wave.
struct alignas(64) Lane : Fiber {
    WaveOperation operation;  // what the wave does at this meeting
    void *operands;
    u32 depth;  // how many loops lie around the meeting
    u32 index;  // within the wave
    // For each of those loops, outermost first, its rank in the kernel and the number of turns made;
    // then the rank of the meeting itself. Ranks are in the upper halves, so a smaller position is an earlier one.
    u64 position[POSITION_LENGTH];
    u32 thread[3];
    char *stack_limit;
};

struct Block {
    u32 index[3];
    u32 size[3];
    u32 grid[3];
    u32 wave_size;
    void *const *arguments;
    bool is_observed;
    // Where clang's builtins look for these sizes: the hidden arguments of a kernel, and the packet that launched it.
    struct {
        u32 grid[3];
        u16 size[3], remainder[3];
        u8 others[232];
    } hidden;
    struct {
        u16 header, axes, size[3], reserved;
        u32 threads[3];
    } packet;
};

EXPORT PER_THREAD Lane *sim_lane;
EXPORT PER_THREAD Block sim_block;

EXPORT [[noreturn]] void sim_lack(const char *what);
EXPORT void sim_observe_local(const u8 *address, u32 size, u32 site, bool is_write);
EXPORT [[noreturn]] void sim_trap();
EXPORT [[noreturn]] void sim_stack_overflow();

// This is the hot spot of a simulation. It is inlined at each meeting, so only live registers are saved,
// and it ends in a jump, which the CPU predicts where it would mispredict a return onto another stack.
__attribute__((always_inline)) inline void switch_to_next(Fiber *from) {
    Fiber *to = from->next;
    sim_lane = static_cast<Lane *>(to);
    asm volatile(
        "lea 1f(%%rip), %%rax\n"
        "mov %%rsp, 0(%0)\n"
        "mov %%rbp, 8(%0)\n"
        "mov %%rax, 16(%0)\n"
        "mov 0(%1), %%rsp\n"
        "mov 8(%1), %%rbp\n"
        "jmp *16(%1)\n"
        "1:"
        : "+D"(from), "+S"(to)
        :
        : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1", "xmm2",
          "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
          "cc", "memory");
}
