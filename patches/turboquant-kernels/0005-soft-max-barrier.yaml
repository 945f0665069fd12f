description: |
  Let every wave read the row's maximum before the sum is written to the same local memory.

  Attention uses this kernel with -fa off.
upstream_status: Fixed in ggml after the pin
needed_while: {absent: ggml/src/ggml-cuda/softmax.cu/__syncthreads}
edits:
  - file: ggml/src/ggml-cuda/softmax.cu
    within: soft_max_f32
    match: float tmp = 0.0f;
    insert_before: __syncthreads();
