# The turboquant fork of llama.cpp, for RDNA cards.
patchkit: 1
source:
  git: https://github.com/TheTom/llama-cpp-turboquant
  pin: 7d9715f1f071fa07c7b2ad3dbfd320b314139e65
  track: feature/turboquant-kv-cache
patches: [turboquant]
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
