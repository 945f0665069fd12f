// The simulated devices, as a program's host code sees them, and HIP's errors.

#include <stdio.h>

#include <mutex>
#include <set>
#include <utility>

#include "runtime.h"

namespace {

thread_local int chosen_device = 0;
thread_local hipError_t last_error = hipSuccess;

struct Peers {
    std::mutex lock;
    std::set<std::pair<int, int>> enabled;
};

}  // namespace

int current_device() { return chosen_device; }
bool is_device(int device) { return device >= 0 && device < card().devices; }
hipError_t failed(hipError_t error) { return last_error = error; }

bool can_reach(int device, int owner) {
    std::lock_guard held(the<Peers>().lock);
    return owner == device || owner == ANY_DEVICE || the<Peers>().enabled.count({device, owner});
}

hipError_t hipInit(unsigned) { return hipSuccess; }
hipError_t hipSetDeviceFlags(unsigned) { return hipSuccess; }
hipError_t hipDeviceSynchronize() { return outside_capture(__func__); }
hipError_t hipPeekAtLastError() { return last_error; }
hipError_t hipGetLastError() { return std::exchange(last_error, hipSuccess); }

hipError_t hipRuntimeGetVersion(int *version) {
    *version = HIP_VERSION;
    return hipSuccess;
}

hipError_t hipGetDeviceCount(int *count) {
    *count = card().devices;
    return hipSuccess;
}

hipError_t hipGetDevice(int *device) {
    *device = chosen_device;
    return hipSuccess;
}

hipError_t hipSetDevice(int device) {
    if (!is_device(device)) return failed(hipErrorInvalidDevice);
    chosen_device = device;
    return hipSuccess;
}

hipError_t hipDeviceGet(hipDevice_t *handle, int device) {
    *handle = device;
    return is_device(device) ? hipSuccess : failed(hipErrorInvalidDevice);
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
    if (!is_device(device)) return failed(hipErrorInvalidDevice);
    const std::string &target = card().target;
    *properties = {};
    snprintf(properties->name, sizeof properties->name, "Simulated %s", target.c_str());
    snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s", target.c_str());
    // After "gfx" come the major version, and a digit each for the minor version and the stepping.
    properties->major = std::stoi(target.substr(3, target.size() - 5));
    properties->minor = target[target.size() - 2] - '0';
    properties->warpSize = card().wave_size;
    properties->multiProcessorCount = COMPUTE_UNITS;
    properties->totalGlobalMem = DEVICE_MEMORY_BYTES;
    properties->sharedMemPerBlock = LOCAL_MEMORY_BYTES;
    properties->sharedMemPerBlockOptin = LOCAL_MEMORY_BYTES;
    properties->sharedMemPerMultiprocessor = LOCAL_MEMORY_BYTES;
    properties->maxSharedMemoryPerMultiProcessor = LOCAL_MEMORY_BYTES;
    properties->maxThreadsPerBlock = MOST_THREADS;
    properties->maxThreadsPerMultiProcessor = MOST_THREADS;
    for (int axis = 0; axis < 3; axis++) {
        properties->maxThreadsDim[axis] = MOST_THREADS;
        properties->maxGridSize[axis] = axis == 0 ? INT32_MAX : UINT16_MAX;
    }
    properties->integrated = card().is_integrated;
    properties->canMapHostMemory = true;
    properties->pciBusID = device;
    return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device) {
    if (!is_device(device)) return failed(hipErrorInvalidDevice);
    switch (attribute) {
    case hipDeviceAttributeWarpSize: *value = card().wave_size; break;
    case hipDeviceAttributeIntegrated: *value = card().is_integrated; break;
    case hipDeviceAttributeMultiprocessorCount: *value = COMPUTE_UNITS; break;
    case hipDeviceAttributeMaxThreadsPerBlock: *value = MOST_THREADS; break;
    case hipDeviceAttributeMaxSharedMemoryPerBlock: *value = LOCAL_MEMORY_BYTES; break;
    // ggml has another way for each of these.
    case hipDeviceAttributeCooperativeLaunch:
    case hipDeviceAttributeVirtualMemoryManagementSupported: *value = false; break;
    default: sim_lack(format("the device attribute %d", attribute).c_str());
    }
    return hipSuccess;
}

hipError_t hipDeviceGetPCIBusId(char *text, int size, int device) {
    snprintf(text, size, "0000:%02x:00.0", device);
    return is_device(device) ? hipSuccess : failed(hipErrorInvalidDevice);
}

hipError_t hipDeviceCanAccessPeer(int *can, int device, int peer) {
    if (!is_device(device) || !is_device(peer)) return failed(hipErrorInvalidDevice);
    *can = card().peer_access && device != peer;
    return hipSuccess;
}

hipError_t hipDeviceEnablePeerAccess(int peer, unsigned) {
    if (!is_device(peer) || peer == chosen_device || !card().peer_access) return failed(hipErrorInvalidDevice);
    std::lock_guard held(the<Peers>().lock);
    bool is_new = the<Peers>().enabled.insert({chosen_device, peer}).second;
    return is_new ? hipSuccess : failed(hipErrorPeerAccessAlreadyEnabled);
}

hipError_t hipDeviceDisablePeerAccess(int peer) {
    std::lock_guard held(the<Peers>().lock);
    return the<Peers>().enabled.erase({chosen_device, peer}) ? hipSuccess : failed(hipErrorPeerAccessNotEnabled);
}
