// Spreads a grid's blocks over the cores, and reports a block that crashes or hangs.

#include <pthread.h>
#include <signal.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <thread>

#include "blocks.h"

namespace {

PER_THREAD Runner *running;
int block_order = 0;
bool is_in_step = false;

[[noreturn]] void report_hang(const Runner &runner) {
    const std::string &kernel = runner.launch->kernel->name;
    // On a card, another block or device might have run meanwhile, and written what this one waits for.
    if (runner.polls_global_memory) sim_lack(("blocks that wait for each other, in " + kernel).c_str());
    if (runner.has_wave_at_barrier) fault("hang", kernel, "waits at a barrier that one of its waves never reaches");
    fault("hang", kernel, format("has a block that is still running after %g s", card().patience));
}

// It goes by CPU time, so that a busy machine is not taken for a hang.
void watch(const Runner *runners) {
    struct Sighting {
        u64 progress;
        double seconds;
    };
    std::vector<Sighting> first_seen(card().workers);
    while (true) {
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
        for (int worker = 0; worker < card().workers; worker++) {
            u64 progress = runners[worker].progress;
            timespec used;
            if (progress % 2 == 0 || clock_gettime(runners[worker].clock, &used)) continue;
            double seconds = used.tv_sec + used.tv_nsec * 1e-9;
            if (progress != first_seen[worker].progress) first_seen[worker] = {progress, seconds};
            if (seconds - first_seen[worker].seconds > card().patience) report_hang(runners[worker]);
        }
    }
}

struct sigaction programs_handler;

void on_bad_access(int signal, siginfo_t *details, void *context) {
    if (!running) {
        sigaction(signal, &programs_handler, nullptr);  // a crash of the host code: it recurs, and goes its usual way
        return;
    }
    const Launch &launch = *running->launch;
    // The CPU gives no address for the impossible ones that launch.cpp puts in place of stray pointers.
    if (details->si_code == SI_KERNEL && !launch.stray_pointer.empty()) {
        fault("bad access", launch.kernel->name, "uses " + launch.stray_pointer);
    }
    constexpr int WAS_WRITE = 2;
    bool is_read = !(static_cast<ucontext_t *>(context)->uc_mcontext.gregs[REG_ERR] & WAS_WRITE);
    if (is_read && allow_read_past_buffer(details->si_addr)) {
        return tell({"overread", launch.kernel->name, "reads " + describe_address(details->si_addr)});
    }
    fault("bad access", launch.kernel->name, "accesses " + describe_address(details->si_addr));
}

struct Runners {
    Runner *each = new Runner[card().workers];

    Runners() {
        struct sigaction handler = {};
        handler.sa_sigaction = on_bad_access;
        handler.sa_flags = SA_SIGINFO;
        sigaction(SIGSEGV, &handler, &programs_handler);
        std::thread(watch, each).detach();
    }
};

u64 blocks_at_once(const Launch &launch) {
    constexpr int MOST_BLOCKS_PER_UNIT = 16;
    int threads = launch.block.x * launch.block.y * launch.block.z;
    return COMPUTE_UNITS * std::min(blocks_per_unit(threads, launch.local_bytes), MOST_BLOCKS_PER_UNIT);
}

struct ResidentBlocks {
    std::mutex lock;
    std::deque<Runner> runners;
};

// The blocks that are furthest behind take one step. So a race in global memory has the result that a card gives on
// a good day. Each block needs a thread, since local memory belongs to one.
void run_all_in_step(const Launch &launch, u64 blocks) {
    std::lock_guard held(the<ResidentBlocks>().lock);
    std::deque<Runner> &runners = the<ResidentBlocks>().runners;
    while (runners.size() < blocks) runners.emplace_back(false);
    pthread_barrier_t all;
    pthread_barrier_init(&all, nullptr, blocks);
    std::atomic<u64> unfinished{blocks};
    auto run = [&](u64 block) {
        running = &runners[block];
        running->prepare(launch);
        running->start_block(block);
        for (bool is_running = true;;) {
            pthread_barrier_wait(&all);
            if (!unfinished) return;
            bool must_wait = std::any_of(runners.begin(), runners.begin() + blocks,
                                         [](const Runner &other) { return running->is_ahead_of(other); });
            pthread_barrier_wait(&all);
            if (!is_running || must_wait) continue;
            is_running = running->take_step();
            if (!is_running) unfinished--;
        }
    };
    std::vector<std::thread> threads;
    for (u64 block = 0; block < blocks; block++) threads.emplace_back(run, block);
    for (std::thread &thread : threads) thread.join();
    pthread_barrier_destroy(&all);
}

}  // namespace

// With 1 or -1, blocks run one at a time, forward or backward, so that a race between them ends alike in each run.
EXPORT void sim_order_blocks(int order) { block_order = order; }
EXPORT void sim_keep_in_step(bool is_on) { is_in_step = is_on; }

void sim_observe_local(const u8 *address, u32 size, u32 site, bool is_write) {
    running->observe(address, size, site, is_write);
}

void sim_trap() {
    std::string said = last_printed();
    // ggml's kernels print this and trap, where a target has no implementation.
    const char *kind = said.find("no device code") == std::string::npos ? "trap" : "no device code";
    fault(kind, running->launch->kernel->name, said.empty() ? "trapped" : "trapped after printing: " + said);
}

void sim_stack_overflow() {
    fault("local memory", running->launch->kernel->name,
          format("needs more than %zu bytes of private memory for each thread", PRIVATE_BYTES));
}

void run_grid(const Launch &launch) {
    u64 blocks = u64{launch.grid.x} * launch.grid.y * launch.grid.z;
    Runner *runners = the<Runners>().each;
    if ((is_in_step || card().is_in_step) && blocks <= blocks_at_once(launch)) return run_all_in_step(launch, blocks);
    // Blocks are taken several at a time, since neighbours write to the same cache lines.
    constexpr u64 SHARES_PER_WORKER = 16;
    u64 share = blocks / (card().workers * SHARES_PER_WORKER) + 1;
    std::atomic<u64> taken{0};
    on_workers(block_order ? 1 : blocks, [&](int worker) {
        running = &runners[worker];
        running->prepare(launch);
        for (u64 first; (first = taken.fetch_add(share)) < blocks;) {
            for (u64 block = first; block < std::min(blocks, first + share); block++) {
                running->run_block(block_order < 0 ? blocks - 1 - block : block);
            }
        }
        running = nullptr;
    });
}
