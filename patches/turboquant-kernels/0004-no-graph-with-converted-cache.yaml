description: |
  Capture no graph of attention over a cache that is not F16.

  Under HIP, a kernel that needs the cache as F16 waits for the stream and frees its
  copy. HIP refuses both during a capture.
upstream_status: Fixed another way after the pin
when: {variant: hipblas}
needed_while: {absent: ggml/src/ggml-cuda/fattn-common.cuh/cudaStreamIsCapturing}
edits:
  - file: ggml/src/ggml-cuda/ggml-cuda.cu
    within: ggml_cuda_graph_check_compability
    match: if (!use_cuda_graph)
    insert_before: |
      if (node->op == GGML_OP_FLASH_ATTN_EXT) {
          use_cuda_graph &= node->src[1]->type == GGML_TYPE_F16 && node->src[2]->type == GGML_TYPE_F16;
      }
