// Streams, events and graphs. Work is done as soon as it is given, so there is never anything to wait for.

#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "runtime.h"

// HIP's headers leave these types for the runtime to define.

struct ihipGraph {
    std::vector<std::function<void()>> steps;
    hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
    std::thread::id capturer = std::this_thread::get_id();
    bool is_spoiled = false;
};

struct hipGraphExec : ihipGraph {};

struct ihipStream_t {
    int device = current_device();
    ihipGraph *capture = nullptr;
};

struct ihipEvent_t {
    int device = current_device();
    ihipGraph *capture = nullptr;  // that of the stream where it was last recorded
};

namespace {

// The handles of one type that were made and not yet destroyed.
template <class Object> struct Handles {
    std::mutex lock;
    std::set<Object *> live;
};

template <class Object> hipError_t create(Object **handle) {
    std::lock_guard held(the<Handles<Object>>().lock);
    *handle = new Object;
    the<Handles<Object>>().live.insert(*handle);
    return hipSuccess;
}

template <class Object> bool is_live(Object *handle) {
    std::lock_guard held(the<Handles<Object>>().lock);
    return the<Handles<Object>>().live.count(handle);
}

template <class Object> hipError_t destroy(Object *handle) {
    std::lock_guard held(the<Handles<Object>>().lock);
    if (!the<Handles<Object>>().live.erase(handle)) return failed(hipErrorInvalidHandle);
    delete handle;
    return hipSuccess;
}

hipError_t require(bool is_valid) { return is_valid ? hipSuccess : failed(hipErrorInvalidHandle); }

// The null stream, hipStreamLegacy and hipStreamPerThread are the handles 0, 1 and 2.
bool is_stream(hipStream_t stream) { return reinterpret_cast<u64>(stream) <= 2 || is_live(stream); }
ihipGraph *capture_of(hipStream_t stream) { return is_live(stream) ? stream->capture : nullptr; }

hipError_t refuse_in_capture(const char *call, ihipGraph *graph) {
    if (!graph->is_spoiled) tell({"refusal", format("%s is called while a graph is being captured", call)});
    graph->is_spoiled = true;
    return failed(hipErrorStreamCaptureUnsupported);
}

template <class Forbids> hipError_t outside_captures(const char *call, Forbids forbids) {
    std::lock_guard held(the<Handles<ihipStream_t>>().lock);
    hipError_t result = hipSuccess;
    for (ihipStream_t *stream : the<Handles<ihipStream_t>>().live) {
        if (stream->capture && forbids(*stream->capture)) result = refuse_in_capture(call, stream->capture);
    }
    return result;
}

}  // namespace

hipError_t outside_capture(const char *call) {
    return outside_captures(call, [](const ihipGraph &) { return true; });
}

hipError_t outside_strict_capture(const char *call) {
    return outside_captures(call, [](const ihipGraph &graph) {
        if (graph.mode == hipStreamCaptureModeThreadLocal) return graph.capturer == std::this_thread::get_id();
        return graph.mode == hipStreamCaptureModeGlobal;
    });
}

int device_of(hipStream_t stream) { return is_live(stream) ? stream->device : current_device(); }

hipError_t enqueue(hipStream_t stream, std::function<void()> work) {
    if (!is_stream(stream)) return failed(hipErrorInvalidHandle);
    if (ihipGraph *graph = capture_of(stream)) {
        if (graph->is_spoiled) return failed(hipErrorStreamCaptureInvalidated);
        graph->steps.push_back(std::move(work));
    } else {
        work();
    }
    return hipSuccess;
}

hipError_t hipStreamCreate(hipStream_t *stream) { return create(stream); }
hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned) { return create(stream); }
hipError_t hipStreamDestroy(hipStream_t stream) { return destroy(stream); }
hipError_t hipStreamQuery(hipStream_t stream) { return require(is_stream(stream)); }

hipError_t hipStreamSynchronize(hipStream_t stream) {
    return capture_of(stream) ? refuse_in_capture(__func__, capture_of(stream)) : require(is_stream(stream));
}

hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void *data) {
    return enqueue(stream, [=] { function(data); });
}

hipError_t hipEventCreate(hipEvent_t *event) { return create(event); }
hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned) { return create(event); }
hipError_t hipEventDestroy(hipEvent_t event) { return destroy(event); }
hipError_t hipEventQuery(hipEvent_t event) { return require(is_live(event)); }
hipError_t hipEventSynchronize(hipEvent_t event) { return require(is_live(event)); }

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
    if (!is_live(event) || !is_stream(stream)) return failed(hipErrorInvalidHandle);
    if (event->device != device_of(stream)) {
        tell({"refusal", "an event is recorded on a stream of another device"});
        return failed(hipErrorInvalidHandle);
    }
    event->capture = capture_of(stream);
    return hipSuccess;
}

// A stream that waits for a captured event joins the capture.
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned) {
    if (!is_live(event) || !is_stream(stream)) return failed(hipErrorInvalidHandle);
    if (event->capture && is_live(stream)) stream->capture = event->capture;
    return hipSuccess;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
    if (!is_live(stream)) sim_lack("the capture of a default stream");
    if (stream->capture) return failed(hipErrorIllegalState);
    hipError_t result = create(&stream->capture);
    stream->capture->mode = mode;
    return result;
}

template <class Object> static void leave_capture(const ihipGraph *graph) {
    std::lock_guard held(the<Handles<Object>>().lock);
    for (Object *object : the<Handles<Object>>().live) {
        if (object->capture == graph) object->capture = nullptr;
    }
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *graph) {
    *graph = capture_of(stream);
    if (!*graph) return failed(hipErrorIllegalState);
    leave_capture<ihipStream_t>(*graph);
    leave_capture<ihipEvent_t>(*graph);
    if (!(*graph)->is_spoiled) return hipSuccess;
    (void)destroy(std::exchange(*graph, nullptr));
    return failed(hipErrorStreamCaptureInvalidated);
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus *status) {
    *status = capture_of(stream) ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
    if (capture_of(stream) && capture_of(stream)->is_spoiled) *status = hipStreamCaptureStatusInvalidated;
    return require(is_stream(stream));
}

hipError_t hipGraphDestroy(hipGraph_t graph) { return destroy(graph); }
hipError_t hipGraphExecDestroy(hipGraphExec_t instance) { return destroy(instance); }

hipError_t hipGraphInstantiate(hipGraphExec_t *instance, hipGraph_t graph, hipGraphNode_t *, char *, size_t) {
    if (!is_live(graph)) return failed(hipErrorInvalidValue);
    hipError_t result = create(instance);
    (*instance)->steps = graph->steps;
    return result;
}

hipError_t hipGraphExecUpdate(hipGraphExec_t instance, hipGraph_t graph, hipGraphNode_t *,
                              hipGraphExecUpdateResult *result) {
    if (!is_live(instance) || !is_live(graph)) return failed(hipErrorInvalidValue);
    instance->steps = graph->steps;
    *result = hipGraphExecUpdateSuccess;
    return hipSuccess;
}

hipError_t hipGraphLaunch(hipGraphExec_t instance, hipStream_t stream) {
    if (!is_live(instance)) return failed(hipErrorInvalidValue);
    return enqueue(stream, [instance] {
        for (const auto &step : instance->steps) step();
    });
}
