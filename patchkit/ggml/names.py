"""The one answer to which names and headers are NVIDIA's, and which headers the system's."""

import re

_CUDA_NAME = re.compile(
    r"(?:make_)?(?:cuda|cublas|cu)[A-Z][a-z0-9]\w*|cuda(?:IPC|UUID)\w*|CU[a-z]{3}\w*|(?:CUBLAS|CU|CUDART)_[A-Z0-9_]+"
    r"|CUDA_(?:[RC]_\d\w+|SUCCESS|ERROR_\w+|VERSION)|(?:__)?nv_(?:bfloat|fp\d|half|cvt)\w*|nvcuda|cub"
    r"|__NV_(?:E\dM\d|SATFINITE|NOSAT)"
)
_NVIDIA_HEADER = re.compile(
    r"(cuda|cublas|curand|cusparse|cusolver|cudnn|cufft|nvml|nvrtc|nvToolsExt|nccl|mma|cooperative_groups)\w*\.h(pp)?"
    r"|(cub|cuda|cooperative_groups|nvtx3|cutlass)/.*"
)
_SYSTEM_HEADER = re.compile(
    r"((hip|roc)\w*|rccl|sys|linux|thrust)/.*|(hip|roc)blas\.h|[a-z_]+"
    r"|(std\w+|assert|ctype|errno|float|inttypes|limits|math|string|time|unistd|fcntl|pthread|dlfcn|omp|\w+intrin)\.h"
)


def is_cuda_name(name: str) -> bool:
    """Whether it is spelled as the names of CUDA's runtime, driver and libraries are."""
    return bool(_CUDA_NAME.fullmatch(name))


def cuda_names_in(text: str) -> set[str]:
    return set(filter(is_cuda_name, re.findall(r"\w+", text)))


def is_nvidia_header(header: str) -> bool:
    return bool(_NVIDIA_HEADER.fullmatch(header))


def is_system_header(header: str) -> bool:
    """Trees often write these in quotes, as if they were their own."""
    return is_nvidia_header(header) or bool(_SYSTEM_HEADER.fullmatch(header))
