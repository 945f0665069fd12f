"""The macros that a HIP compiler starts with, on the host side and for each kind of GPU."""

import re

from patchkit.ggml.gpus import SPIRV, one_per_family, processor
from patchkit.ggml.setting import Setting
from patchkit.syntax.c.expressions import Macro, Macros

_ALWAYS = ("__HIP__", "__HIPCC__", "__HIP_PLATFORM_AMD__", "__clang__", "__linux__", "__GNUC__", "NDEBUG")
_NEVER = re.compile(
    r"__CUDA\w*|__NVCC__|__MUSA\w*|__HIP_PLATFORM_NV\w*|_WIN(32|64)|_MSC_VER|__APPLE__|__MINGW\w*|__ANDROID__"
    r"|__ARM_\w*|__aarch64__|__EMSCRIPTEN__|__CYGWIN__|__FreeBSD__"
)
_OF_THE_DEVICE = re.compile(r"__(gfx\w+|GFX\d+|HIP_DEVICE_COMPILE)__")
_OF_THE_SYSTEM = re.compile(r"_|HIP|ROC|AMD|hip|roc|[a-z]+[A-Z_]")


def _version_macros(rocm: str | None) -> dict[str, Macro | None]:
    if rocm is None or "." not in rocm:
        return dict.fromkeys(("HIP_VERSION", "HIP_VERSION_MAJOR", "HIP_VERSION_MINOR"), Macro())
    major, minor, patch = [*map(int, rocm.split(".")), 0][:3]
    return {
        "HIP_VERSION": Macro(str(major * 10_000_000 + minor * 100_000 + patch)),
        "HIP_VERSION_MAJOR": Macro(str(major)),
        "HIP_VERSION_MINOR": Macro(str(minor)),
    }


def _macros(setting: Setting, device: list[str], knows_device: bool) -> Macros:
    def is_undefined(name: str) -> bool:
        if _OF_THE_DEVICE.fullmatch(name):
            return knows_device
        return bool(_NEVER.fullmatch(name)) or not _OF_THE_SYSTEM.match(name)

    known = dict.fromkeys((*_ALWAYS, *device), Macro("1")) | _version_macros(setting.rocm)
    return Macros({**known, "__cplusplus": Macro("201703")}, is_undefined)


def compiler_passes(setting: Setting, given: dict[str, Macro]) -> list[Macros]:
    """The host pass, then one for each GPU family; with no target known, one for an unknown GPU."""
    passes = [_macros(setting, [], knows_device=True)]
    for target in one_per_family(setting.gpu_targets) or [SPIRV]:
        name = processor(target)
        device = ["__HIP_DEVICE_COMPILE__"]
        is_real_chip = bool(re.fullmatch(r"gfx\w+", name))
        if is_real_chip:
            device += [f"__{name}__", f"__GFX{name[3:-2]}__"]
        passes.append(_macros(setting, device, knows_device=is_real_chip))
    for macros in passes:
        macros.known |= given
    return passes
