// A block stays on one thread, which takes its waves in turn, and each wave's lanes in step.

#include "blocks.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include <algorithm>

// With room for the runtime's own calls.
constexpr size_t STACK_BYTES = PRIVATE_BYTES + (64 << 10);
// Below the lowest stack, so that a kernel whose frame is too large can still make the call that reports it.
constexpr size_t SPARE_BYTES = 64 << 20;
// Stacks whose tops are whole pages apart would all compete for the same few lines of the cache.
constexpr size_t STACK_STAGGER = 5 * 64;

PER_THREAD Lane *sim_lane;
PER_THREAD Block sim_block;

// A card reads zeros outside local memory. Here such accesses fall into a margin on each side; see ir/variables.py.
constexpr size_t LOCAL_MARGIN = 32 << 10;
EXPORT PER_THREAD u8 sim_local_memory[];
__attribute__((aligned(64))) PER_THREAD u8 sim_local_memory[LOCAL_MEMORY_BYTES + 2 * LOCAL_MARGIN];

// These meetings compute nothing. The scheduler tells them apart by address.
WAVE(in_step) {}
WAVE(wave_barrier) {}
WAVE(s_barrier) {}
WAVE(poll) {}

// Negative where `lane` is earlier in the kernel than `other`, and zero where they are at the same meeting.
static int compare_positions(const Lane &lane, const Lane &other) {
    for (u32 level = 0; level <= other.depth; level++) {
        if (lane.position[level] != other.position[level]) return lane.position[level] < other.position[level] ? -1 : 1;
    }
    return 0;
}

// The lanes that are furthest behind go on, and the others wait for them. So lanes that have diverged meet again.
static u64 earliest_lanes(const Wave &wave) {
    const Lane *earliest = wave.lanes;
    u64 lanes = 1;
    for (int lane = 1; lane < wave.count; lane++) {
        int order = compare_positions(wave.lanes[lane], *earliest);
        if (order < 0) {
            earliest = &wave.lanes[lane];
            lanes = 0;
        }
        if (order <= 0) lanes |= u64{1} << lane;
    }
    return lanes;
}

Runner::Runner(bool is_observed) {
    if (is_observed) observers = {new_bounds_observer(), new_race_observer()};
}

void Runner::prepare(const Launch &next) {
    launch = &next;
    has_observed = false;
    const dim3 &size = next.block, &grid = next.grid;
    u32 wave_size = next.kernel->code->wave_size;
    sim_block = {{}, {size.x, size.y, size.z}, {grid.x, grid.y, grid.z}, wave_size, next.arguments.data()};
    for (int axis = 0; axis < 3; axis++) {
        sim_block.hidden.grid[axis] = sim_block.grid[axis];
        sim_block.hidden.size[axis] = sim_block.packet.size[axis] = sim_block.size[axis];
        sim_block.packet.threads[axis] = sim_block.grid[axis] * sim_block.size[axis];
    }
    size_t granted = granted_local_bytes(next);
    memset(sim_local_memory + LOCAL_MARGIN + granted, 0, LOCAL_MEMORY_BYTES - granted);
    if (!stacks) {
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
        void *area = mmap(nullptr, SPARE_BYTES + MOST_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
        if (area == MAP_FAILED) sim_lack("memory for its threads' stacks");
        stacks = static_cast<char *>(area) + SPARE_BYTES;
    }
    threads = size.x * size.y * size.z;
    for (u32 thread = 0; thread < threads; thread++) {
        Lane &lane = lanes[thread];
        lane.index = thread % wave_size;
        lane.thread[0] = thread % size.x;
        lane.thread[1] = thread / size.x % size.y;
        lane.thread[2] = thread / size.x / size.y;
        lane.stack_limit = stack_top(thread) - PRIVATE_BYTES;
    }
    waves.clear();
    for (u32 first = 0; first < threads; first += wave_size) {
        waves.push_back({{lanes + first, int(std::min(wave_size, threads - first)), 0}, State::Ready, 0});
    }
    clockid_t own;
    pthread_getcpuclockid(pthread_self(), &own);
    clock = own;
}

void Runner::run_block(u64 number) {
    start_block(number);
    // Every other block takes its waves backwards, so a missing barrier shows whichever wave it should hold up.
    bool is_backwards = number % 2;
    for (bool is_running = true; is_running;) {
        if (launch->local_bytes) {
            run_waves_in_step(is_backwards);
        } else {
            run_waves_apart(is_backwards);
        }
        is_running = can_go_on();
    }
    progress.store(progress + 1, std::memory_order_relaxed);
}

bool Runner::take_step() {
    run_waves_in_step(false);
    return can_go_on();
}

bool Runner::is_ahead_of(const Runner &other) const {
    const Lane *own = earliest_ready(), *others = other.earliest_ready();
    return own && others && compare_positions(*own, *others) > 0;
}

const Lane *Runner::earliest_ready() const {
    const Lane *earliest = nullptr;
    for (const ScheduledWave &wave : waves) {
        if (wave.state != State::Ready) continue;
        if (!earliest || compare_positions(wave.first(), *earliest) < 0) earliest = &wave.first();
    }
    return earliest;
}

bool Runner::can_go_on() { return any_wave(State::Ready) || any_wave(State::Polling) || release_barrier(); }

// Each wave runs to its next barrier. A barrier that is missing between accesses to global memory then shows.
void Runner::run_waves_apart(bool is_backwards) {
    for (size_t turn = 0; turn < waves.size(); turn++) {
        ScheduledWave &wave = waves[is_backwards ? waves.size() - 1 - turn : turn];
        if (wave.state == State::Polling) wave.state = State::Ready;
        while (wave.state == State::Ready) wave.state = run_to_meeting(wave);
    }
}

// The waves that are furthest behind take one step. So a race in local memory, which an observer reports, has the
// result that a card gives on a good day. A wave that polls sits one step out, or it might wait for ever.
void Runner::run_waves_in_step(bool is_backwards) {
    const Lane *earliest = nullptr;
    u32 behind = 0;
    for (size_t index = 0; index < waves.size(); index++) {
        ScheduledWave &wave = waves[index];
        if (wave.state == State::Ready) {
            int order = earliest ? compare_positions(wave.first(), *earliest) : -1;
            if (order < 0) {
                earliest = &wave.first();
                behind = 0;
            }
            if (order <= 0) behind |= 1u << index;
        } else if (wave.state == State::Polling) {
            wave.state = State::Ready;
        }
    }
    for (size_t turn = 0; turn < waves.size(); turn++) {
        size_t index = is_backwards ? waves.size() - 1 - turn : turn;
        if (behind >> index & 1) waves[index].state = run_to_meeting(waves[index]);
    }
}

void Runner::observe(const u8 *address, u32 size, u32 site, bool is_write) {
    if (u64(address - sim_local_memory) >= sizeof sim_local_memory) return;  // a flat pointer, into other memory
    has_observed = true;
    long offset = address - (sim_local_memory + LOCAL_MARGIN);
    LocalAccess access = {u32(sim_lane - lanes), offset, size, site, is_write, address};
    for (Observer *observer : observers) observer->on_local_access(access);
}

char *Runner::stack_top(u32 thread) const { return stacks + (thread + 1) * STACK_BYTES - thread % 64 * STACK_STAGGER; }

void Runner::start_block(u64 number) {
    progress.store(progress + 1, std::memory_order_relaxed);
    has_wave_at_barrier.store(false, std::memory_order_relaxed);
    polls_global_memory.store(false, std::memory_order_relaxed);
    sim_block.index[0] = number % launch->grid.x;
    sim_block.index[1] = number / launch->grid.x % launch->grid.y;
    sim_block.index[2] = number / launch->grid.x / launch->grid.y;
    memset(sim_local_memory + LOCAL_MARGIN, POISON, granted_local_bytes(*launch));
    // Observing is slow. The blocks of a grid do alike, but for those with no work, and the last with its ragged end.
    // A grid of about the card's size may share its work out, so that one block in the middle takes two pieces.
    u64 blocks = u64{launch->grid.x} * launch->grid.y * launch->grid.z;
    sim_block.is_observed = !has_observed || number == 0 || number + 1 == blocks || blocks <= 2 * COMPUTE_UNITS;
    for (Observer *observer : observers) observer->begin_block(*launch);
    void *entry = reinterpret_cast<void *>(launch->kernel->code->run);
    for (u32 thread = 0; thread < threads; thread++) {
        lanes[thread].stack = stack_top(thread) - sizeof(void *);  // aligned as just after a call
        lanes[thread].resume_at = entry;
        lanes[thread].position[0] = 0;
        lanes[thread].depth = 0;
    }
    for (ScheduledWave &wave : waves) {
        wave.state = State::Ready;
        wave.active = ~u64{0} >> (64 - wave.count);
    }
}

Runner::State Runner::run_to_meeting(ScheduledWave &wave) {
    run_active_lanes(wave);
    wave.active = earliest_lanes(wave);
    if (wave.first().position[0] == FINISHED) return State::Finished;
    WaveOperation operation = wave.first().operation;
    if (operation == sim_wave_s_barrier) return arrive_at_barrier(wave);
    if (operation == sim_wave_poll) return poll(wave);
    operation(wave);
    return State::Ready;
}

void Runner::run_active_lanes(ScheduledWave &wave) {
    if (wave.chained != wave.active) {
        Fiber *next = &scheduler;
        for (int lane = wave.count - 1; lane >= 0; lane--) {
            if (!wave.is_active(lane)) continue;
            wave.lanes[lane].next = next;
            next = &wave.lanes[lane];
        }
        wave.chained = wave.active;
    }
    scheduler.next = &wave.first();
    switch_to_next(&scheduler);
}

Runner::State Runner::poll(const Wave &wave) {
    u64 offset = wave.operands<u64>(wave.first().index) - reinterpret_cast<u64>(sim_local_memory);
    if (offset >= sizeof sim_local_memory) polls_global_memory.store(true, std::memory_order_relaxed);
    return State::Polling;
}

// A card counts the waves that arrive, at whichever barrier. A divided wave arrives twice, and spoils the count.
Runner::State Runner::arrive_at_barrier(const Wave &wave) {
    bool is_whole = __builtin_popcountll(wave.active) == wave.count;
    for (int index = 0; !is_whole && waves.size() > 1 && index < wave.count; index++) {
        const Lane &lane = wave.lanes[index];
        if (!wave.is_active(index) && lane.position[0] != FINISHED && lane.operation == sim_wave_s_barrier) {
            fault("hang", launch->kernel->name, "has lanes of one wave that wait at different barriers");
        }
    }
    has_wave_at_barrier.store(true, std::memory_order_relaxed);
    return State::AtBarrier;
}

bool Runner::any_wave(State state) const {
    return std::any_of(waves.begin(), waves.end(), [&](const ScheduledWave &wave) { return wave.state == state; });
}

// As on a card, waves that have finished do not hold a barrier up. False where all have.
bool Runner::release_barrier() {
    for (ScheduledWave &wave : waves) {
        if (wave.state == State::AtBarrier) wave.state = State::Ready;
    }
    has_wave_at_barrier.store(false, std::memory_order_relaxed);
    for (Observer *observer : observers) observer->on_barrier();
    return any_wave(State::Ready);
}
