description: |
  Run flash attention where one half of the cache is F16 and the other Q8_0.

  The back end claims these pairs, has no kernel for them, and aborts. The pairs with
  BF16, which few use, are no longer claimed, so that they fall back to the CPU.
upstream_status: Pending
when: {variant: hipblas}
needed_while: {absent: ggml/src/ggml-hip/CMakeLists.txt/fattn-vec-instance-f16-q8_0.cu}
edits:
  - file: ggml/src/ggml-cuda/fattn.cu
    within: ggml_cuda_flash_attn_ext_vec
    match: GGML_ABORT($message);
    insert_before: |
      FATTN_VEC_CASES_ALL_D(GGML_TYPE_F16, GGML_TYPE_Q8_0)
      FATTN_VEC_CASES_ALL_D(GGML_TYPE_Q8_0, GGML_TYPE_F16)
  - file: ggml/src/ggml-cuda/fattn.cu
    within: ggml_cuda_get_best_fattn_kernel
    match: "|| t == GGML_TYPE_BF16"
    delete: true
  - file: ggml/src/ggml-hip/CMakeLists.txt
    match: ../ggml-cuda/template-instances/fattn-vec-instance-q8_0-q8_0.cu
    insert_after: |
      ../ggml-cuda/template-instances/fattn-vec-instance-f16-q8_0.cu
      ../ggml-cuda/template-instances/fattn-vec-instance-q8_0-f16.cu
