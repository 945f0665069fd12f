// Device memory. Each buffer starts out poisoned, and lies between two zones that cannot be accessed.

#include <string.h>
#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "runtime.h"

namespace {

constexpr size_t PAGE_BYTES = 4096;
// As hipMalloc's on a card. So a buffer ends less than this far before its guard zone.
constexpr size_t ALIGNMENT = 256;
// Costs only addresses, and is wide enough for an index that is wrong by many rows.
constexpr size_t GUARD_BYTES = 256 << 20;
// More than the largest tile of a matrix product.
constexpr size_t READABLE_PAST_BYTES = 64 << 10;

size_t round_up(size_t size, size_t step) { return (size + step - 1) / step * step; }
char *margin_end(const Buffer &buffer) { return buffer.start + round_up(buffer.size, ALIGNMENT); }
char *margin_start(const Buffer &buffer) { return margin_end(buffer) - round_up(buffer.size, PAGE_BYTES); }
char *zone_start(const Buffer &buffer) { return buffer.is_guarded ? margin_start(buffer) - GUARD_BYTES : buffer.start; }
char *zone_end(const Buffer &buffer) {
    return buffer.is_guarded ? margin_end(buffer) + buffer.hidden_by + GUARD_BYTES : buffer.start + buffer.size;
}

struct Buffers {
    std::mutex lock;
    std::map<const void *, Buffer> by_zone_end;

    void add(const Buffer &buffer) {
        std::lock_guard held(lock);
        by_zone_end[zone_end(buffer)] = buffer;
    }

    size_t used_on(int device) {
        std::lock_guard held(lock);
        size_t used = 0;
        for (const auto &[end, buffer] : by_zone_end) used += buffer.device == device ? buffer.size : 0;
        return used;
    }
};

hipError_t allocate(void **address, size_t size, int device) {
    *address = nullptr;
    if (hipError_t refusal = outside_strict_capture("hipMalloc")) return refusal;
    if (size == 0) return hipSuccess;
    if (size > DEVICE_MEMORY_BYTES - the<Buffers>().used_on(device)) return failed(hipErrorOutOfMemory);
    size_t usable = round_up(size, PAGE_BYTES);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    // No kernel runs in a rehearsal, so there a discrete card's memory can be kept from the host.
    bool is_hidden = is_rehearsal() && device != ANY_DEVICE && !card().is_integrated;
    size_t hidden_by = is_hidden ? usable + GUARD_BYTES : 0;
    char *zone = static_cast<char *>(mmap(nullptr, usable + 2 * GUARD_BYTES + hidden_by, PROT_NONE, flags, -1, 0));
    if (zone == MAP_FAILED || mprotect(zone + GUARD_BYTES + hidden_by, usable, PROT_READ | PROT_WRITE)) {
        sim_lack(format("the host memory for a buffer of %zu bytes", size).c_str());
    }
    if (!is_rehearsal()) memset(zone + GUARD_BYTES, POISON, usable);  // its huge buffers are never touched
    Buffer buffer = {zone + GUARD_BYTES + usable - round_up(size, ALIGNMENT), size, device, true, hidden_by};
    the<Buffers>().add(buffer);
    *address = buffer.start;
    return hipSuccess;
}

hipError_t release(void *address, bool is_guarded) {
    if (!address) return hipSuccess;
    if (hipError_t refusal = outside_strict_capture("hipFree")) return refusal;
    Buffer buffer;
    if (!find_buffer(address, buffer) || buffer.start != address || buffer.is_guarded != is_guarded) {
        return failed(hipErrorInvalidValue);
    }
    std::lock_guard held(the<Buffers>().lock);
    the<Buffers>().by_zone_end.erase(zone_end(buffer));
    if (is_guarded) munmap(zone_start(buffer), zone_end(buffer) - zone_start(buffer));
    return hipSuccess;
}

bool is_poison(const char *start, const char *end) {
    return std::all_of(start, end, [](u8 byte) { return byte == POISON; });
}

}  // namespace

bool find_buffer(const void *address, Buffer &found) {
    std::lock_guard held(the<Buffers>().lock);
    auto next = the<Buffers>().by_zone_end.upper_bound(address);
    if (next == the<Buffers>().by_zone_end.end() || address < zone_start(next->second)) return false;
    found = next->second;
    return true;
}

char *contents_at(const void *address) {
    Buffer buffer;
    char *bytes = static_cast<char *>(const_cast<void *>(address));
    return find_buffer(address, buffer) ? bytes + buffer.hidden_by : bytes;
}

void share_with_devices(void *start, size_t size) {
    the<Buffers>().add({static_cast<char *>(start), size, ANY_DEVICE, false});
}

// The guard zones begin at whole pages. A write between them and the buffer shows only in the poison.
bool has_clean_margins(const Buffer &buffer) {
    if (!buffer.is_guarded) return true;
    return is_poison(margin_start(buffer), buffer.start) && is_poison(buffer.start + buffer.size, margin_end(buffer));
}

// A card hands memory out in large pieces, so a read a little past a buffer nearly always finds some.
bool allow_read_past_buffer(const void *address) {
    Buffer buffer;
    if (!find_buffer(address, buffer) || !buffer.is_guarded) return false;
    size_t distance = static_cast<const char *>(address) - margin_end(buffer);
    if (distance >= READABLE_PAST_BYTES) return false;
    // It is filled elsewhere and moved, as other threads may be reading there.
    void *page = mmap(nullptr, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) return false;
    memset(page, POISON, PAGE_BYTES);
    mprotect(page, PAGE_BYTES, PROT_READ);
    char *place = margin_end(buffer) + distance / PAGE_BYTES * PAGE_BYTES;
    return mremap(page, PAGE_BYTES, PAGE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, place) != MAP_FAILED;
}

std::string describe_address(const void *address) {
    Buffer buffer;
    if (!find_buffer(address, buffer))
        return format("address %#lx, which is in no buffer", reinterpret_cast<u64>(address));
    return format("offset %td of a buffer of %zu bytes", static_cast<const char *>(address) - buffer.start,
                  buffer.size);
}

void check_range(const char *call, const void *start, size_t size) {
    Buffer buffer;
    if (size == 0 || !find_buffer(start, buffer) || !buffer.is_guarded) return;
    size_t offset = static_cast<const char *>(start) - buffer.start;
    if (offset > buffer.size || size > buffer.size - offset) {
        fault("bad access", call, format("accesses %zu bytes from %s", size, describe_address(start).c_str()));
    }
}

hipError_t hipMalloc(void **address, size_t size) { return allocate(address, size, current_device()); }
hipError_t hipMallocManaged(void **address, size_t size, unsigned) { return allocate(address, size, ANY_DEVICE); }
hipError_t hipHostMalloc(void **address, size_t size, unsigned) { return allocate(address, size, ANY_DEVICE); }
hipError_t hipFree(void *address) { return release(address, true); }
hipError_t hipHostFree(void *address) { return release(address, true); }
hipError_t hipHostUnregister(void *address) { return release(address, false); }
hipError_t hipMemAdvise(const void *, size_t, hipMemoryAdvise, int) { return hipSuccess; }

hipError_t hipHostRegister(void *address, size_t size, unsigned) {
    share_with_devices(address, size);
    return hipSuccess;
}

hipError_t hipHostGetDevicePointer(void **on_device, void *on_host, unsigned) {
    Buffer buffer;
    if (!find_buffer(on_host, buffer)) return failed(hipErrorInvalidValue);
    *on_device = on_host;
    return hipSuccess;
}

hipError_t hipMemGetInfo(size_t *free, size_t *total) {
    *total = DEVICE_MEMORY_BYTES;
    *free = DEVICE_MEMORY_BYTES - the<Buffers>().used_on(current_device());
    return hipSuccess;
}
