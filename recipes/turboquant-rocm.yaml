# The turboquant fork of llama.cpp, for RDNA cards.
# Not yet run against the real pin: see "What has not been run" in the README.
patchkit: 1
source:
  git: https://github.com/TheTom/llama-cpp-turboquant
  pin: 7d9715f1f071fa07c7b2ad3dbfd320b314139e65
  track: feature/turboquant-kv-cache
patches:
  - ../patches/turboquant
build:
  variant: hipblas
  # RDNA only. At this pin CDNA (gfx908, gfx90a, gfx942, gfx950) fails to compile flash
  # attention for head size 640, and the turbo kernels assume 32 lanes where CDNA has 64.
  default_gpu_targets: [gfx1030, gfx1100, gfx1201]
  rocm: ">=6.1"
  cmake: {LLAMA_OPENSSL: OFF}
  targets: [llama-server]
smoke:
  types: [Q8_0, Q4_K_M, TQ3_1S, TQ4_1S]
  kv_cache: [q8_0, turbo2, turbo3, turbo4]
