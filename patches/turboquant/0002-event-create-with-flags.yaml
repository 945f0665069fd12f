description: |
  Create the back end's events with cudaEventCreateWithFlags.

  The shim has no alias for cudaEventCreate. These events only order streams, so
  they need no timing.
upstream_status: Fixed another way after the pin
needed_while: {unmapped: cudaEventCreate}
edits:
  - file: ggml/src/ggml-cuda/ggml-cuda.cu
    within: ggml_backend_cuda_device_event_new
    match: cudaEventCreate($event)
    replace: cudaEventCreateWithFlags($event, cudaEventDisableTiming)
