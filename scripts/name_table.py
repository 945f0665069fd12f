"""Writes patchkit/ggml/names.tsv: HIP's name for each CUDA name, and which ROCm generations and MUSA have it.

    python scripts/name_table.py HIPIFY_PERL CUDA_INCLUDE ROCM_6_INCLUDE ROCM_7_INCLUDE

HIPIFY_PERL is the script in Debian's package of that name. It is read, not run.
"""

import re
import sys
from pathlib import Path

from releases import release

from patchkit.ggml.names import is_cuda_name
from patchkit.ggml.rocm import GENERATIONS, TABLE, declared_below, declared_in
from patchkit.syntax.c.masking import code_only

CUDA_INTRINSICS = ("sm_*intrinsics.h", "crt/device_functions.h", "crt/sm_*_rt.h", "cuda_fp16.h", "cuda_bf16.h")
# Beyond those in llama.cpp's MUSA shim: names that other public ports to MUSA map.
ALSO_IN_MUSA = """
    DeviceGetAttribute DriverGetVersion EventCreate EventElapsedTime FuncSetCacheConfig GetErrorName HostAlloc
    HostGetDevicePointer LaunchKernel PeekAtLastError PointerAttributes PointerGetAttributes RuntimeGetVersion
    StreamCreate
""".split()
HEADING = """\
# CUDA's name, HIP's name, and who has it: ROCm generations, and MUSA. Written by scripts/name_table.py.
# The pairs are hipify's, but for fp8. MUSA is credited with the names that public ports to it map.
"""


def hipify_pairs(script: Path) -> dict[str, str]:
    pairs = re.findall(r'subst\("(\w+)", "((?:make_|__)?(?:hip|HIP)\w+)"', script.read_text())
    # ggml calls neither the 64-bit forms of cuBLAS nor its versioned names.
    wanted = {cuda: hip for cuda, hip in pairs if is_cuda_name(cuda) and not re.search(r"_64$|_v\d$", cuda)}
    # hipify picks the FNUZ forms of fp8, in which the same bits are half the value. NVIDIA's are the plain ones.
    return {cuda: re.sub("(?i)_fnuz$", "", hip) for cuda, hip in wanted.items()}


def intrinsics(include_folder: Path) -> set[str]:
    paths = [path for pattern in CUDA_INTRINSICS for path in include_folder.glob(pattern)]
    code = "\n".join(code_only(path.read_text()) for path in paths)
    names = set(re.findall(r"(?m)^[^#\n(]*\w[ *&]+(__[a-z]\w*[a-zA-Z0-9])\s*\(", code))
    names.discard("__tanhf")  # glibc declares it, so the compiler does not call it unknown
    return {name for name in names if not name.startswith(("__nv", "__cuda", "__builtin", "__internal"))}


def musa_names() -> set[str]:
    shim = release().get("ggml/src/ggml-cuda/vendors/musa.h")
    pairs = re.findall(r"#define (\w+) +(\w+)", shim.text)
    regular = {cuda for cuda, musa in pairs if re.sub("(?i)^cu(da)?", "", cuda) == re.sub("(?i)^mu(sa)?", "", musa)}
    return regular | {f"cuda{name}" for name in ALSO_IN_MUSA}


def declared_by(include_folder: Path) -> frozenset[str]:
    """The compiler's own headers declare the arithmetic intrinsics."""
    of_clang = list(include_folder.parent.glob("lib/llvm*/lib/clang/*/include/__clang_hip_*.h"))
    assert of_clang, f"there is no clang beside {include_folder}"
    return declared_below(include_folder) | declared_in(of_clang)


def main(hipify: Path, cuda: Path, *rocms: Path) -> None:
    declared = dict(zip(GENERATIONS, map(declared_by, rocms), strict=True))
    in_musa = musa_names()
    rows = []
    for cuda_name, hip_name in hipify_pairs(hipify).items():
        holders = [generation for generation in GENERATIONS if hip_name in declared[generation]]
        if holders:
            rows.append([cuda_name, hip_name, *holders])
            if cuda_name in in_musa:
                rows[-1].append("musa")
    for name in intrinsics(cuda):
        holders = [generation for generation in GENERATIONS if name in declared[generation]]
        if len(holders) < len(GENERATIONS):
            rows.append([name, name, *holders])
    TABLE.write_text(HEADING + "".join("\t".join(row) + "\n" for row in sorted(rows)))
    print(f"{len(rows)} names")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
