"""HIP's name for a CUDA name, and whether HIP has it."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from patchkit.syntax.c.masking import code_only

# Where swapping the prefix gives the wrong name. None: HIP's namesake has another signature or meaning.
_IRREGULAR: dict[str, str | None] = {
    "CUDA_R_16F": "HIPBLAS_R_16F",
    "CUDA_R_16BF": "HIPBLAS_R_16B",
    "CUDA_R_32F": "HIPBLAS_R_32F",
    "CUDA_SUCCESS": "hipSuccess",
    "CUresult": "hipError_t",
    "CUdevice": "hipDevice_t",
    "CUdeviceptr": "hipDeviceptr_t",
    "cudaDeviceProp": "hipDeviceProp_t",
    "cudaDeviceAttr": "hipDeviceAttribute_t",
    "cudaDevAttrMultiProcessorCount": "hipDeviceAttributeMultiprocessorCount",
    "cudaErrorMemoryAllocation": "hipErrorOutOfMemory",
    "cudaFreeHost": "hipHostFree",
    "cudaHostAlloc": "hipHostMalloc",
    "cudaHostAllocDefault": "hipHostMallocDefault",
    "cudaHostAllocMapped": "hipHostMallocMapped",
    "cudaHostAllocPortable": "hipHostMallocPortable",
    "cudaHostAllocWriteCombined": "hipHostMallocWriteCombined",
    "cudaFuncAttributes": "hipFuncAttributes",
    "cudaPointerAttributes": "hipPointerAttribute_t",
    "nv_bfloat16": "__hip_bfloat16",
    "nv_bfloat162": "__hip_bfloat162",
    "__nv_bfloat16": "__hip_bfloat16",
    "__nv_bfloat162": "__hip_bfloat162",
    "cudaMallocHost": None,
    "cudaGraphInstantiate": None,
    "cudaGraphExecUpdate": None,
    "cudaFuncSetAttribute": None,
}
_PREFIXES = {
    "cudaDevAttr": "hipDeviceAttribute",
    "make_cuda": "make_hip",
    "cuda": "hip",
    "cublas": "hipblas",
    "CUBLAS_": "HIPBLAS_",
}

# For when no ROCm is installed to ask. A test compiles each against the real headers.
COMMON_NAMES = frozenset(
    [f"hip{name}" for name in """
    Success Error_t ErrorNotReady ErrorInvalidValue ErrorNotSupported ErrorPeerAccessAlreadyEnabled
    ErrorPeerAccessNotEnabled GetLastError PeekAtLastError GetErrorString GetErrorName GetDevice SetDevice
    GetDeviceCount GetDeviceProperties SetDeviceFlags DeviceSynchronize DeviceReset DeviceGetAttribute
    DeviceGetPCIBusId DeviceCanAccessPeer DeviceEnablePeerAccess DeviceDisablePeerAccess DeviceGetStreamPriorityRange
    DriverGetVersion RuntimeGetVersion DeviceAttributeWarpSize DeviceAttributeMaxThreadsPerBlock
    DeviceAttributeMaxSharedMemoryPerBlock DeviceAttributeCooperativeLaunch DeviceAttributeL2CacheSize
    Malloc MallocManaged MallocAsync MallocPitch Free FreeAsync MemGetInfo MemAdvise MemPrefetchAsync HostRegister
    HostUnregister HostGetDevicePointer HostRegisterDefault HostRegisterMapped HostRegisterPortable
    HostRegisterReadOnly PointerGetAttributes Memcpy MemcpyAsync Memcpy2D Memcpy2DAsync Memcpy3D Memcpy3DAsync
    Memcpy3DParms MemcpyPeer MemcpyPeerAsync MemcpyToSymbol MemcpyToSymbolAsync MemcpyFromSymbol
    MemcpyFromSymbolAsync GetSymbolAddress MemcpyKind MemcpyDefault MemcpyHostToDevice MemcpyDeviceToHost
    MemcpyDeviceToDevice MemcpyHostToHost Memset MemsetAsync Memset2D Memset2DAsync Extent PitchedPtr
    Stream_t StreamCreate StreamCreateWithFlags StreamCreateWithPriority StreamDestroy StreamSynchronize StreamQuery
    StreamWaitEvent StreamDefault StreamNonBlocking StreamPerThread StreamIsCapturing StreamBeginCapture
    StreamEndCapture StreamCaptureStatus StreamCaptureStatusNone StreamCaptureStatusActive StreamCaptureModeRelaxed
    LaunchHostFunc LaunchCooperativeKernel Event_t EventCreate EventCreateWithFlags EventDestroy EventRecord
    EventQuery EventSynchronize EventElapsedTime EventDefault EventDisableTiming EventBlockingSync
    Graph_t GraphExec_t GraphNode_t GraphLaunch GraphDestroy GraphExecDestroy GraphGetNodes FuncGetAttributes
    OccupancyMaxActiveBlocksPerMultiprocessor blasHandle_t blasStatus_t blasOperation_t blasCreate blasDestroy
    blasSetStream blasGetStream blasSgemm blasSgemv blasSgemmBatched blasSgemmStridedBatched blasStrsmBatched
    blasGemmEx blasGemmBatchedEx blasGemmStridedBatchedEx
    """.split()]
    + ["make_hipExtent", "make_hipPitchedPtr", "make_hipPos", "HIPBLAS_OP_N", "HIPBLAS_OP_T", "HIPBLAS_STATUS_SUCCESS"]
    + [name for name in _IRREGULAR.values() if name]
)  # fmt: skip
_HEADERS = (
    "hip/hip_runtime_api.h",
    "hip/driver_types.h",
    "hip/amd_detail/amd_hip_bf16.h",
    "hipblas/hipblas.h",
    "hipblas-common/hipblas-common.h",
)

HasName = Callable[[str], bool]


def hip_name(name: str) -> str | None:
    """What HIP would call it, whether or not HIP has it."""
    if name in _IRREGULAR:
        return _IRREGULAR[name]
    return next((new + name.removeprefix(old) for old, new in _PREFIXES.items() if name.startswith(old)), None)


def likely_alias(name: str) -> str | None:
    alias = hip_name(name)
    return alias if alias in COMMON_NAMES else None


def declared_in(include_folder: Path) -> HasName:
    """Whether the installed headers declare a name."""

    @cache
    def names() -> frozenset[str]:
        paths = [include_folder / header for header in _HEADERS]
        code = "".join(code_only(path.read_text(errors="replace")) for path in paths if path.is_file())
        return frozenset(re.findall(r"\w*(?:hip|HIP)\w+", code))

    return lambda name: name in names()
