// The runtime: a preloaded library that stands in for HIP and hipBLAS. This header is what its files share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lane.h"

// The functions that the runtime defines in HIP's place are exported, and nothing else is.
#pragma GCC visibility push(default)
#include <hip/hip_runtime_api.h>
#include <hip/library_types.h>
#pragma GCC visibility pop

#define ALIAS(name, original) EXPORT decltype(original) name __attribute__((alias(#original)))

// client.cpp: the line to patchkit.

struct Card {
    std::string target;
    int wave_size;
    int devices;
    bool peer_access;
    bool is_integrated;
    bool is_in_step;  // the blocks of each grid that fits on it
    int workers;
    double patience;  // in seconds of CPU time for one block
};

const Card &card();
// The answer is the path of a compiled library. Where patchkit has none, it knows why, and the program ends.
std::string ask(const std::vector<std::string> &fields);
void tell(const std::vector<std::string> &fields);
// `kind` is a value of FaultKind in findings.py.
[[noreturn]] void fault(const char *kind, const std::string &kernel, const std::string &problem);
__attribute__((format(printf, 1, 2))) std::string format(const char *pattern, ...);

// rehearsal.cpp

// In a rehearsal, launches are checked and noted, and no kernel runs.
bool is_rehearsal();
void note_launch(int kernel, u64 threads, size_t dynamic_bytes);
// What the program is doing, for the messages to patchkit.
const std::string &current_label();

// devices.cpp

// Few, as ggml splits work to fill them all, and each piece costs time. Still enough for it to split.
constexpr int COMPUTE_UNITS = 8;
constexpr int MOST_THREADS = 1024;
constexpr size_t LOCAL_MEMORY_BYTES = 64 << 10;
constexpr size_t DEVICE_MEMORY_BYTES = size_t{8} << 30;
constexpr int ANY_DEVICE = -1;

int current_device();
bool is_device(int device);
bool can_reach(int device, int owner);
// Keeps `error` for hipGetLastError, and returns it.
hipError_t failed(hipError_t error);

// memory.cpp

// Fresh memory is all ones: NaN in every floating-point type.
constexpr u8 POISON = 0xff;

struct Buffer {
    char *start;
    size_t size;
    int device;
    bool is_guarded;
    size_t hidden_by = 0;  // its contents lie so far on, and its own addresses cannot be accessed
};

// The buffer that `address` lies in, or in whose guard zones.
bool find_buffer(const void *address, Buffer &found);
// Where the runtime itself finds the bytes of any address.
char *contents_at(const void *address);
void share_with_devices(void *start, size_t size);
bool has_clean_margins(const Buffer &buffer);
// Makes the page readable, with poison, if it lies just after a buffer.
bool allow_read_past_buffer(const void *address);
std::string describe_address(const void *address);
// Faults where the bytes begin in or near a buffer, and leave it.
void check_range(const char *call, const void *start, size_t size);
hipError_t copy_bytes(const char *call, void *to, const void *from, size_t size, hipStream_t stream);

// streams.cpp

// Does `work` at once, unless the stream is being captured into a graph.
hipError_t enqueue(hipStream_t stream, std::function<void()> work);
int device_of(hipStream_t stream);
// For a call that waits for the device. While a stream is being captured, HIP refuses it and spoils the capture.
hipError_t outside_capture(const char *call);
// The same for a call that only the relaxed mode of capture allows.
hipError_t outside_strict_capture(const char *call);

// workers.cpp

// Calls `work` on up to `count` threads at once, the caller's among them, and waits for them all.
void on_workers(u64 count, const std::function<void(int worker)> &work);

// kernels.cpp

struct Parameter {
    u64 size;
    u64 is_pointer;
};

// Each compiled kernel exports one, as `sim_kernel`. ir/entry.py writes it.
struct Code {
    void (*run)();
    u64 local_bytes;
    u64 most_threads;
    u64 wave_size;
    u64 parameter_count;
    const Parameter *parameters;
};

struct Kernel {
    std::string name, symbol;
    const Code *code;
};

const Kernel &kernel_for(const void *host_stub);
// These compile nothing. Kernels are numbered in the order of their registration.
int kernel_number(const void *host_stub);
std::string kernel_name(const void *host_stub);

// launch.cpp and blocks.cpp

struct Launch {
    const Kernel *kernel;
    dim3 grid, block;
    size_t local_bytes;
    std::vector<void *> arguments;
    std::string stray_pointer;  // says which argument the device cannot reach, if any
};

void run_grid(const Launch &launch);
// How many such blocks a compute unit holds at once.
int blocks_per_unit(int threads, size_t local_bytes);

// A card hands local memory out in pieces, so a block may use a little more than it asked for.
inline size_t granted_local_bytes(const Launch &launch) { return (launch.local_bytes + 511) / 512 * 512; }

// The lanes of one wave that have come to the same meeting.
struct Wave {
    Lane *lanes;
    int count;
    u64 active;

    bool is_active(int lane) const { return active >> lane & 1; }
    Lane &first() const { return lanes[__builtin_ctzll(active)]; }
    template <class Operands> Operands &operands(int lane) const {
        return *static_cast<Operands *>(lanes[lane].operands);
    }
    template <class Operands, class Visit> void each(Visit visit) const {
        for (u64 rest = active; rest; rest &= rest - 1) {
            int lane = __builtin_ctzll(rest);
            visit(lane, operands<Operands>(lane));
        }
    }
};

// WAVE(name) stands in for an intrinsic that involves other lanes, as LANE does in device.cpp for the rest.
// Each lane's operands are a struct of the result, if there is one, and then the intrinsic's arguments.
#define WAVE(name) EXPORT void sim_wave_##name([[maybe_unused]] const Wave &wave)

// print.cpp

std::string last_printed();

// numbers.cpp

struct bfloat {
    u16 bits;

    bfloat(float value);
    operator float() const { return __builtin_bit_cast(float, u32{bits} << 16); }
};

// Programs call HIP from their static constructors and destructors, so state is made on first use and never freed.
template <class State> State &the() {
    static State *state = new State;
    return *state;
}
