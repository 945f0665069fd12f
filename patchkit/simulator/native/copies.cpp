// Copying and filling memory. As HIP does, these go by where a pointer points, and not by the direction that is given.

#include <string.h>

#include "runtime.h"

// A rehearsal moves only small things, such as the experts that the host code reads back.
static bool is_left_out(size_t bytes) { return is_rehearsal() && bytes > 4 << 20; }

static size_t extent(size_t pitch, size_t width, size_t rows) { return rows && width ? pitch * (rows - 1) + width : 0; }

static hipError_t copy_rows(const char *call, void *to, size_t to_pitch, const void *from, size_t from_pitch,
                            size_t width, size_t rows, hipStream_t stream) {
    if (width > to_pitch || width > from_pitch) return failed(hipErrorInvalidPitchValue);
    if (width && rows && (!to || !from)) return failed(hipErrorInvalidValue);
    return enqueue(stream, [=] {
        check_range(call, to, extent(to_pitch, width, rows));
        check_range(call, from, extent(from_pitch, width, rows));
        if (is_left_out(width * rows)) return;
        char *target = contents_at(to), *source = contents_at(from);
        for (size_t row = 0; row < rows; row++) memmove(target + row * to_pitch, source + row * from_pitch, width);
    });
}

static hipError_t fill_rows(const char *call, void *to, size_t pitch, int value, size_t width, size_t rows,
                            hipStream_t stream) {
    Buffer buffer;
    if (width && rows && !find_buffer(to, buffer)) return failed(hipErrorInvalidValue);  // the host's own memory
    return enqueue(stream, [=] {
        check_range(call, to, extent(pitch, width, rows));
        if (is_rehearsal()) return;
        for (size_t row = 0; row < rows; row++) memset(static_cast<char *>(to) + row * pitch, value, width);
    });
}

hipError_t copy_bytes(const char *call, void *to, const void *from, size_t size, hipStream_t stream) {
    return copy_rows(call, to, size, from, size, size, 1, stream);
}

hipError_t hipMemcpy(void *to, const void *from, size_t size, hipMemcpyKind) {
    if (hipError_t refusal = outside_capture(__func__)) return refusal;
    return copy_bytes(__func__, to, from, size, nullptr);
}

hipError_t hipMemcpyAsync(void *to, const void *from, size_t size, hipMemcpyKind, hipStream_t stream) {
    return copy_bytes(__func__, to, from, size, stream);
}

// It needs no peer access: without that, HIP copies through the host.
hipError_t hipMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device, size_t size,
                              hipStream_t stream) {
    if (!is_device(to_device) || !is_device(from_device)) return failed(hipErrorInvalidDevice);
    return copy_bytes(__func__, to, from, size, stream);
}

hipError_t hipMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t size) {
    if (hipError_t refusal = outside_capture(__func__)) return refusal;
    return hipMemcpyPeerAsync(to, to_device, from, from_device, size, nullptr);
}

hipError_t hipMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t rows,
                       hipMemcpyKind) {
    if (hipError_t refusal = outside_capture(__func__)) return refusal;
    return copy_rows(__func__, to, to_pitch, from, from_pitch, width, rows, nullptr);
}

hipError_t hipMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t rows,
                            hipMemcpyKind, hipStream_t stream) {
    return copy_rows(__func__, to, to_pitch, from, from_pitch, width, rows, stream);
}

hipError_t hipMemset(void *to, int value, size_t size) {
    if (hipError_t refusal = outside_capture(__func__)) return refusal;
    return fill_rows(__func__, to, size, value, size, 1, nullptr);
}

hipError_t hipMemsetAsync(void *to, int value, size_t size, hipStream_t stream) {
    return fill_rows(__func__, to, size, value, size, 1, stream);
}

hipError_t hipMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t rows, hipStream_t stream) {
    return fill_rows(__func__, to, pitch, value, width, rows, stream);
}
