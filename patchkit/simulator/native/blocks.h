// Runs blocks, one after another, on one thread of the CPU.
#pragma once

#include <time.h>

#include <atomic>

#include "observers.h"

// The most private memory that a thread of these cards can have.
constexpr size_t PRIVATE_BYTES = 256 << 10;

class Runner {
public:
    explicit Runner(bool is_observed = true);
    void prepare(const Launch &next);
    void run_block(u64 number);
    // The same in parts. `take_step` is false once the block has finished.
    void start_block(u64 number);
    bool take_step();
    // Whether the waves that this block would run next are further on in the kernel than those of `other`.
    bool is_ahead_of(const Runner &other) const;
    void observe(const u8 *address, u32 size, u32 site, bool is_write);

    // These are read by the watchdog's thread.
    const Launch *launch = nullptr;
    std::atomic<u64> progress{0};  // odd while a block runs
    std::atomic<clockid_t> clock{};
    std::atomic<bool> has_wave_at_barrier{false}, polls_global_memory{false};

private:
    enum class State { Ready, Polling, AtBarrier, Finished };

    struct ScheduledWave : Wave {
        State state;
        u64 chained;  // the lanes whose `next` are set to run one after another
    };

    char *stack_top(u32 thread) const;
    void run_waves_apart(bool is_backwards);
    void run_waves_in_step(bool is_backwards);
    State run_to_meeting(ScheduledWave &wave);
    void run_active_lanes(ScheduledWave &wave);
    State poll(const Wave &wave);
    State arrive_at_barrier(const Wave &wave);
    const Lane *earliest_ready() const;
    bool any_wave(State state) const;
    bool release_barrier();
    bool can_go_on();

    Lane lanes[MOST_THREADS];
    Lane scheduler;
    std::vector<ScheduledWave> waves;
    u32 threads = 0;
    bool has_observed = false;  // an access to local memory, in this launch
    char *stacks = nullptr;
    std::vector<Observer *> observers;
};
