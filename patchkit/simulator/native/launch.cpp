// Launching a kernel, and refusing the launches that a card would refuse.

#include <algorithm>

#include "runtime.h"

namespace {

struct Configuration {
    dim3 grid, block;
    size_t dynamic_bytes;
    hipStream_t stream;
};

// A stack, as the arguments of one launch may themselves launch kernels.
thread_local std::vector<Configuration> configurations;

void check_shape(const void *host_stub, const dim3 &grid, const dim3 &block, u64 bound, size_t local_bytes) {
    auto refuse = [&](const char *kind, const std::string &problem) { fault(kind, kernel_name(host_stub), problem); };
    u64 threads = u64{block.x} * block.y * block.z;
    // A card counts the threads along each axis in 32 bits.
    u64 longest = std::max({u64{grid.x} * block.x, u64{grid.y} * block.y, u64{grid.z} * block.z});
    if (!threads || !grid.x || !grid.y || !grid.z || longest > UINT32_MAX) {
        refuse("launch", format("is launched with a grid of %u x %u x %u blocks of %u x %u x %u threads", grid.x,
                                grid.y, grid.z, block.x, block.y, block.z));
    }
    if (threads > bound) {
        refuse("launch", format("is launched with %lu threads in a block, beyond its bound of %lu", threads, bound));
    }
    if (local_bytes > LOCAL_MEMORY_BYTES) {
        refuse("local memory", format("needs %zu bytes of local memory, and %s has %zu", local_bytes,
                                      card().target.c_str(), LOCAL_MEMORY_BYTES));
    }
}

// A rehearsal does not know a kernel's own, as that takes its code.
size_t static_local_bytes(const void *host_stub) {
    return is_rehearsal() ? 0 : kernel_for(host_stub).code->local_bytes;
}

// A kernel may be given a pointer that it never follows. So one that the device cannot reach is not refused,
// but has this bit set, which makes it an address that no x86 CPU can follow either.
constexpr u64 UNREACHABLE = u64{1} << 62;

void run(Launch launch, std::vector<std::string> values, int device) {
    std::vector<Buffer> buffers;
    for (size_t index = 0; index < values.size(); index++) {
        launch.arguments.push_back(values[index].data());
        if (!launch.kernel->code->parameters[index].is_pointer) continue;
        u64 &pointer = *reinterpret_cast<u64 *>(values[index].data());
        Buffer buffer;
        bool is_known = find_buffer(reinterpret_cast<void *>(pointer), buffer);
        if (is_known && can_reach(device, buffer.device)) {
            buffers.push_back(buffer);
        } else if (pointer) {
            pointer |= UNREACHABLE;
            std::string owner = "no device buffer";
            if (is_known) owner = format("device %d, to which device %d has no peer access", buffer.device, device);
            launch.stray_pointer = format("its argument %zu, which points into %s", index + 1, owner.c_str());
        }
    }
    run_grid(launch);
    for (const Buffer &buffer : buffers) {
        if (!has_clean_margins(buffer)) {
            fault("bad access", launch.kernel->name, format("writes just outside a buffer of %zu bytes", buffer.size));
        }
    }
}

}  // namespace

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t dynamic_bytes, hipStream_t stream) {
    configurations.push_back({grid, block, dynamic_bytes, stream});
    return hipSuccess;
}

hipError_t __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *dynamic_bytes, hipStream_t *stream) {
    Configuration last = configurations.back();
    configurations.pop_back();
    *grid = last.grid;
    *block = last.block;
    *dynamic_bytes = last.dynamic_bytes;
    *stream = last.stream;
    return hipSuccess;
}

hipError_t hipLaunchKernel(const void *host_stub, dim3 grid, dim3 block, void **arguments, size_t dynamic_bytes,
                           hipStream_t stream) {
    if (is_rehearsal()) {
        check_shape(host_stub, grid, block, MOST_THREADS, dynamic_bytes);
        note_launch(kernel_number(host_stub), u64{block.x} * block.y * block.z, dynamic_bytes);
        return enqueue(stream, [] {});
    }
    const Kernel &kernel = kernel_for(host_stub);
    Launch launch = {&kernel, grid, block, kernel.code->local_bytes + dynamic_bytes};
    check_shape(host_stub, grid, block, kernel.code->most_threads, launch.local_bytes);
    std::vector<std::string> values;  // copies, since a graph runs its kernels later
    for (u64 index = 0; index < kernel.code->parameter_count; index++) {
        values.emplace_back(static_cast<const char *>(arguments[index]), kernel.code->parameters[index].size);
    }
    return enqueue(stream, [=, device = device_of(stream)] { run(launch, values, device); });
}

hipError_t hipFuncSetAttribute(const void *host_stub, hipFuncAttribute attribute, int value) {
    if (attribute != hipFuncAttributeMaxDynamicSharedMemorySize) return hipSuccess;
    bool fits = value >= 0 && static_local_bytes(host_stub) + value <= LOCAL_MEMORY_BYTES;
    return fits ? hipSuccess : failed(hipErrorInvalidValue);
}

int blocks_per_unit(int threads, size_t local_bytes) {
    size_t by_memory = LOCAL_MEMORY_BYTES / std::max<size_t>(local_bytes, 1);
    return std::min<size_t>(by_memory, MOST_THREADS / std::max(threads, 1));
}

// Registers and static local memory are not counted, so that a rehearsal and a run choose the same kernels.
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *, int threads, size_t dynamic_bytes) {
    *blocks = blocks_per_unit(threads, dynamic_bytes);
    return hipSuccess;
}
