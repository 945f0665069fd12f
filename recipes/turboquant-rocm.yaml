# The turboquant fork of llama.cpp, for RDNA cards.
patchkit: 1
source:
  git: https://github.com/TheTom/llama-cpp-turboquant
  pin: 7d9715f1f071fa07c7b2ad3dbfd320b314139e65
  track: feature/turboquant-kv-cache
patches: [turboquant, turboquant-kernels]
build:
  variant: hipblas
  default_gpu_targets: [gfx1030, gfx1100, gfx1201]
  # The chips with waves of 64 lanes.
  unsupported_gpu_targets:
    gfx803, gfx900, gfx902, gfx904, gfx906, gfx909, gfx90c, gfx9-generic: >-
      At this pin the turbo kernels assume waves of 32 lanes. With 64 they compile, and give wrong results.
    gfx908, gfx90a, gfx942, gfx950, gfx9-4-generic: >-
      At this pin flash attention for head size 640 does not compile for CDNA, and the turbo kernels assume
      waves of 32 lanes where CDNA has 64.
  rocm: ">=6.1"
  # For the server's web page, the build would run npm, or download a copy that no pin covers.
  cmake: {LLAMA_OPENSSL: OFF, LLAMA_BUILD_UI: OFF, LLAMA_USE_PREBUILT_UI: OFF}
  targets: [llama-server]
smoke:
  types: [Q8_0, Q4_K_M, TQ3_1S, TQ4_1S]
  kv_cache: [q8_0, turbo2, turbo3, turbo4]
  known:
    - {operation: FLASH_ATTN_EXT, where: {head: [576, 640]}, reason: The fork leaves DeepSeek's and GLM's heads out for HIP.}
    - {operation: FLASH_ATTN_EXT, where: {head: 512}, reason: Heads of 512 need a GQA ratio that 4 divides.}
    - {operation: FLASH_ATTN_EXT, where: {option: softcap}, reason: Only the common heads have a soft cap.}
    - {operation: FLASH_ATTN_EXT, where: {option: sequences}, reason: It reads one row past a mask that is not padded.}
    - {operation: GET_ROWS, where: {type: "tq?_1s"}, reason: A TQ table of embeddings must stay on the CPU.}
    - {operation: MUL_MAT, where: {type: "tq?_1s", rows: [2, 32], depth: 256}, reason: TQ weights must be one plain matrix.}
    - {operation: SET_ROWS, where: {type: "turbo?", picked: 5x3}, reason: A turbo cache is written one plane at a time.}
    - {operation: SSM_SCAN, where: {state: 16}, reason: The kernel for Mamba 1 lacks a barrier.}
    - {operation: GROUP_NORM, reason: Large groups lack a barrier between two sums.}
    - {operation: ROPE, where: {mode: 24, option: factors}, reason: Vision models have no frequency factors.}
    - {operation: CONV_2D_DW, where: {type: f16}, reason: The kernel takes only F32.}
    - {operation: CONCAT, where: {type: [f16, bf16]}, reason: The kernel takes only F32.}
    - {operation: CPY, where: {layout: transposed, layout_to: view}, reason: A transposing copy ignores its target's strides.}
    - {operation: [CONT, DUP], where: {shape: 2x2x600000}, reason: So many transposed matrices overflow the grid.}
    - operation: [ADD1, COS, LOG, REPEAT, SIN, SQR, SQRT, UNARY]
      where: {type: bf16}
      reason: These have no kernel for BF16.
    - operation: [ACC, ARGSORT, CLAMP, COS, CROSS_ENTROPY_LOSS, LEAKY_RELU, LOG, ROLL, SET, SIN, SQR, SQRT, SUM, TOP_K]
      where: {layout: [view, odd, permuted, transposed, rotated]}
      reason: These need a contiguous source.
    - {operation: [DIAG_MASK_INF, SOFT_MAX_BACK], where: {layout: [view, odd, permuted]}, reason: These ignore strides.}
