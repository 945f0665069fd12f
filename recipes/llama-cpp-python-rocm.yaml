# The llama.cpp inside a release of llama-cpp-python. It has neither of the turboquant
# fork's faults, so both rules come out as not needed.
patchkit: 1
source:
  pypi: llama-cpp-python
  pin: 0.3.36
  sha256: 832db0699007f1be95a7e41ef12e88926b02ba836461e36a36372db2760c1a2e
  subdir: vendor/llama.cpp
patches: [turboquant]
build:
  variant: hipblas
  default_gpu_targets: [gfx1100]
  rocm: ">=6.1"
  # With LLAMA_USE_PREBUILT_UI, the build downloads a web page for the server that no pin covers.
  cmake: {LLAMA_OPENSSL: OFF, LLAMA_USE_PREBUILT_UI: OFF}
  targets: [llama-server]
smoke:
  kv_cache: [q8_0, q4_0]
