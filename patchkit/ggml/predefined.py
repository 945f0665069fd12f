"""The macros that a HIP compiler starts with, on the host side and for each kind of GPU."""

import re

from patchkit.ggml.gpus import SPIRV, processor
from patchkit.ggml.names import is_nvidia_header
from patchkit.syntax.c.expressions import Macro, Macros

HOST = "host"
ANY_GPU = SPIRV

_ALWAYS = "__HIP__ __HIPCC__ __HIP_PLATFORM_AMD__ __clang__ __linux__ __GNUC__ __has_include NDEBUG".split()
_NEVER = re.compile(
    r"__CUDA\w*|__NVCC__|__MUSA\w*|__HIP_PLATFORM_NV\w*|_WIN(32|64)|_MSC_VER|__APPLE__|__MINGW\w*|__ANDROID__"
    r"|__ARM_\w*|__aarch64__|__EMSCRIPTEN__|__CYGWIN__|__FreeBSD__"
)
_OF_THE_DEVICE = re.compile(r"__(gfx\w+|GFX\d+|HIP_DEVICE_COMPILE)__")
_OF_THE_SYSTEM = re.compile(r"_|HIP|ROC|AMD|hip|roc|[a-z]+[A-Z_]")
_VERSION_MACROS = ("HIP_VERSION", "HIP_VERSION_MAJOR", "HIP_VERSION_MINOR")


def _version_macros(version: tuple[int, int, int] | None) -> dict[str, Macro | None]:
    if version is None:
        return dict.fromkeys(_VERSION_MACROS, Macro())
    major, minor, build = version
    values = (major * 10_000_000 + minor * 100_000 + build, major, minor)
    return {name: Macro(str(value)) for name, value in zip(_VERSION_MACROS, values, strict=True)}


def _has_include(header: str) -> bool | None:
    if is_nvidia_header(header):
        return False
    return None


def predefined(side: str, hip_version: tuple[int, int, int] | None) -> Macros:
    """`side` is HOST, a GPU target, or ANY_GPU."""
    chip = processor(side)
    is_real_chip = bool(re.fullmatch(r"gfx\w+", chip))
    names = list(_ALWAYS)
    if side != HOST:
        names.append("__HIP_DEVICE_COMPILE__")
    if is_real_chip:
        names += [f"__{chip}__", f"__GFX{chip[3:-2]}__"]

    def is_undefined(name: str) -> bool:
        if _OF_THE_DEVICE.fullmatch(name):
            return side == HOST or is_real_chip
        return bool(_NEVER.fullmatch(name)) or not _OF_THE_SYSTEM.match(name)

    known: dict[str, Macro | None] = dict.fromkeys(names, Macro("1"))
    known["__cplusplus"] = Macro("201703")
    return Macros(known | _version_macros(hip_version), is_undefined, _has_include)
