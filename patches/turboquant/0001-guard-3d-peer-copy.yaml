description: |
  Keep the 3D peer copy out of HIP and MUSA builds.

  The shim maps neither cudaMemcpy3DPeerAsync nor its parameter types, and ROCm 6.4
  lacks the call. The copy through host memory that follows the `if` takes over.
upstream_status: Fixed another way after the pin
needed_while: {unmapped: cudaMemcpy3DPeerAsync}
edits:
  - file: ggml/src/ggml-cuda/ggml-cuda.cu
    within: ggml_cuda_copy2d_across_devices
    match: cudaMemcpy3DPeerAsync($arguments)
    guard: {around: if, unless: [hip, musa]}
