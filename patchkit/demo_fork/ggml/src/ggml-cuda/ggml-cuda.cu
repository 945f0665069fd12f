#include "common.cuh"

struct toy_copy {
    void * to;
    void * from;
    void * staging;
    int to_device, from_device;
    size_t pitch, width, rows;
    bool has_peer_access;
    cudaStream_t queue;
};

cudaError_t ggml_cuda_copy_across_devices(const toy_copy & job) {
    if (job.has_peer_access) {
        return cudaMemcpyPeerAsync(job.to, job.to_device, job.from, job.from_device, job.width, job.queue);
    }
    CUDA_CHECK(cudaMemcpyAsync(job.staging, job.from, job.width, cudaMemcpyDefault, job.queue));
    return cudaMemcpyAsync(job.to, job.staging, job.width, cudaMemcpyDefault, job.queue);
}

cudaError_t ggml_cuda_copy2d_across_devices(const toy_copy & job) {
    if (job.has_peer_access) {
        cudaMemcpy3DPeerParms box = {};
        box.dstDevice = job.to_device;
        box.dstPtr    = make_cudaPitchedPtr(job.to, job.pitch, job.width, job.rows);
        box.srcDevice = job.from_device;
        box.srcPtr    = make_cudaPitchedPtr(job.from, job.pitch, job.width, job.rows);
        box.extent    = make_cudaExtent(job.width, job.rows, 1);
        return cudaMemcpy3DPeerAsync(&box, job.queue);
    }
    CUDA_CHECK(cudaMemcpy2DAsync(job.staging, job.width, job.from, job.pitch, job.width, job.rows, cudaMemcpyDefault, job.queue));
    return cudaMemcpy2DAsync(job.to, job.pitch, job.staging, job.width, job.width, job.rows, cudaMemcpyDefault, job.queue);
}

cudaEvent_t ggml_backend_cuda_device_event_new() {
    cudaEvent_t event;
    CUDA_CHECK(cudaEventCreate(&event));
    return event;
}

__global__ void toy_add_neighbour(float * values) {
    values[threadIdx.x] += __shfl_xor_sync(0xffffffff, values[threadIdx.x], 1, WARP_SIZE);
}
