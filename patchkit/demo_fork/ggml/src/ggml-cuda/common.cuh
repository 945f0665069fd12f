#pragma once

#include <cstdlib>

#if defined(GGML_USE_HIP)
#include "vendors/hip.h"
#else
#include <cuda_runtime.h>
#endif

#define WARP_SIZE 32
#define CUDA_CHECK(call) do { if ((call) != cudaSuccess) std::abort(); } while (0)
