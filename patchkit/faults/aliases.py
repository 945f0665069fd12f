"""What to write in the shim for a CUDA name: a plain alias, one for each ROCm, or a wrapper."""

import re

from patchkit.faults.shim import by_rocm
from patchkit.ggml.hipview import HipView
from patchkit.ggml.rocm import hip_name, table
from patchkit.ggml.usage import calls_of

# Where hipify's choice does not serve both generations, or does not suit ggml's use of the name.
_PREFERRED = {
    "CUDA_R_16F": "HIPBLAS_R_16F",
    "CUDA_R_16BF": "HIPBLAS_R_16B",
    "CUDA_R_32F": "HIPBLAS_R_32F",
    "CUDA_R_8I": "HIPBLAS_R_8I",
    "CUDA_R_32I": "HIPBLAS_R_32I",
    "cudaHostAlloc": "hipHostMalloc",
    "cublasGetStatusString": "hipblasStatusToString",
    "nv_bfloat16": "__hip_bfloat16",
    "nv_bfloat162": "__hip_bfloat162",
}
BY_ROCM = {
    "cudaDataType": ("hipDataType", "hipblasDatatype_t"),
    "cudaDataType_t": ("hipDataType", "hipblasDatatype_t"),
    "cublasComputeType_t": ("hipblasComputeType_t", "hipblasDatatype_t"),
    "CUBLAS_COMPUTE_16F": ("HIPBLAS_COMPUTE_16F", "HIPBLAS_R_16F"),
    "CUBLAS_COMPUTE_32F": ("HIPBLAS_COMPUTE_32F", "HIPBLAS_R_32F"),
    "CUBLAS_COMPUTE_32I": ("HIPBLAS_COMPUTE_32I", "HIPBLAS_R_32I"),
    "CUBLAS_COMPUTE_32F_FAST_16F": ("HIPBLAS_COMPUTE_32F_FAST_16F", "HIPBLAS_R_32F"),
    "CUBLAS_COMPUTE_32F_FAST_TF32": ("HIPBLAS_COMPUTE_32F_FAST_TF32", "HIPBLAS_R_32F"),
}
"""The name from ROCm 7 on, and the name before."""

_IN, _OUT = "const hipblasHalf *", "hipblasHalf *"
_GEMM = "handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc"
_STRIDED = "handle, op_a, op_b, m, n, k, alpha, a, lda, stride_a, b, ldb, stride_b, beta, c, ldc, stride_c, count"
_HALVES = {"alpha": _IN, "a": _IN, "b": _IN, "beta": _IN, "c": _OUT}
_HALF_ARRAYS = _HALVES | {"a": f"{_IN} const *", "b": f"{_IN} const *", "c": f"{_OUT} const *"}
# HIP's namesake takes other types: the parameters, and the casts.
_CASTS = {
    "cublasHgemm": (_GEMM, _HALVES),
    "cublasHgemmBatched": (f"{_GEMM}, count", _HALF_ARRAYS),
    "cublasHgemmStridedBatched": (_STRIDED, _HALVES),
}
# HIP takes a kernel as `const void *`. These are functions, as the commas in `kernel<a, b>` would confuse a macro.
_TAKE_A_KERNEL = {
    "cudaFuncSetAttribute": "Kernel kernel, hipFuncAttribute attribute, int value",
    "cudaFuncSetCacheConfig": "Kernel kernel, hipFuncCache_t config",
    "cudaFuncGetAttributes": "hipFuncAttributes * attributes, Kernel kernel",
}
# CUDA has overloads, and HIP has a name for some: the call to write, by the number of arguments.
_BY_ARGUMENTS = {
    "cudaMallocHost": {2: "hipHostMalloc(__VA_ARGS__, hipHostMallocDefault)", 3: "hipHostMalloc(__VA_ARGS__)"},
    "cudaGraphInstantiate": {3: "hipGraphInstantiateWithFlags(__VA_ARGS__)", 5: "hipGraphInstantiate(__VA_ARGS__)"},
    "cudaGraphExecUpdate": {4: "hipGraphExecUpdate(__VA_ARGS__)"},
    "cudaEventCreate": {1: "hipEventCreate(__VA_ARGS__)"},
}
_MUSA_PREFIXES = {"cuda": "musa", "CUDA": "MUSA", "cu": "mu", "CU": "MU"}
_HEADERS = {
    r"__hip_bfloat": "hip/hip_bf16.h",
    r"__hip_(cvt_\w+)?fp8|__hip_saturation|__HIP_(E4M3|E5M2|SATFINITE|NOSAT)": "hip/hip_fp8.h",
    r"__hip_(cvt_\w+)?fp4|__HIP_E2M1": "hip/hip_fp4.h",
    r"hipblas|HIPBLAS_": "hipblas/hipblas.h",
    r"hipblasHalf": "hip/hip_fp16.h",
    r"hip(Float|Double)?Complex": "hip/hip_complex.h",
    r"HIP_\w+_F\b": "hip/hip_math_constants.h",
}


def _casting(name: str) -> str:
    parameters, casts = _CASTS[name]
    arguments = []
    for parameter in parameters.split(", "):
        if parameter in casts:
            arguments.append(f"({casts[parameter]}) ({parameter})")
        else:
            arguments.append(parameter)
    return f"#define {name}({parameters}) {hip_name(name)}({', '.join(arguments)})"


def _kernel_wrapper(name: str) -> str:
    parameters = _TAKE_A_KERNEL[name]
    arguments = ", ".join(parameter.split()[-1] for parameter in parameters.split(", "))
    call = f"{hip_name(name)}({arguments.replace('kernel', '(const void *) kernel')})"
    wrapper = f"ggml_hip_{name.removeprefix('cuda')}"
    return (
        f"template <typename Kernel>\nstatic inline hipError_t {wrapper}({parameters}) {{\n    return {call};\n}}\n"
        f"#define {name} {wrapper}"
    )


def _by_arguments(view: HipView, name: str) -> str | None:
    counts = {len(call.arguments) for call in calls_of(view, name)}
    call = _BY_ARGUMENTS[name].get(max(counts, default=0))
    if call is None or len(counts) > 1:
        return None
    if call == f"{hip_name(name)}(__VA_ARGS__)":
        return f"#define {name} {hip_name(name)}"
    return f"#define {name}(...) {call}"


def alias_for(view: HipView, name: str) -> str | None:
    """Lines for the shim. None where this ROCm has no counterpart."""
    if name in _PREFERRED and view.rocm.declares(_PREFERRED[name]):
        return f"#define {name} {_PREFERRED[name]}"
    if name in BY_ROCM:
        new, old = BY_ROCM[name]
        return by_rocm(f"#define {name} {new}", f"#define {name} {old}")
    if not view.rocm.has_counterpart(name):
        return None
    if name in _CASTS:
        return _casting(name)
    if name in _TAKE_A_KERNEL:
        return _kernel_wrapper(name)
    if name in _BY_ARGUMENTS:
        return _by_arguments(view, name)
    return f"#define {name} {hip_name(name)}"


def headers_for(lines: str) -> list[str]:
    """Those that hip_runtime.h does not bring."""
    return [header for pattern, header in _HEADERS.items() if re.search(rf"\b(?:{pattern})", lines)]


def musa_name(name: str) -> str | None:
    if name not in table() or "musa" not in table()[name].holders:
        return None
    for old, new in _MUSA_PREFIXES.items():
        if name.startswith(old):
            return new + name.removeprefix(old)
    return None
