"""Reads evidence from llama.cpp's logs. "offloaded N/N layers" is none: some builds print it without a GPU."""

import re
from dataclasses import dataclass

from patchkit.smoke.binaries import NO_BACK_END
from patchkit.smoke.verdicts import Failed

_BUFFER = re.compile(r"(?m)(?:load_tensors|llm_load_tensors): +(\S+) (?:model )?buffer size = +([\d.]+) MiB")
_HOST_BUFFER = re.compile(r"CPU.*|.*_Host|AMX|BLAS")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_NO_FLASH_ATTENTION = re.compile(r"(?i)flash_attn += (0|disabled|off|false)\b|flash.att.*(forcing off|set to disabled)")
_FLASH_ATTENTION = re.compile(r"(?i)flash_attn += (1|enabled|on|true)\b|flash attention.* enabled")


@dataclass(frozen=True)
class Device:
    name: str
    description: str
    mebibytes: float

    def __str__(self) -> str:
        return f"{self.mebibytes} MiB of weights on {self.name} ({self.description})"


def is_whole(log: str) -> bool:
    """Whether it reaches past all the evidence that is read here."""
    return "compute buffer size" in log


def device_buffers(log: str) -> dict[str, float]:
    """The MiB of weights in each buffer that is not the host's."""
    sizes = {name: float(size) for name, size in _BUFFER.findall(log)}
    return {name: size for name, size in sizes.items() if size and not _HOST_BUFFER.fullmatch(name)}


def device_in(log: str) -> Device | None:
    """The named device that holds most of the weights; None if none holds any."""
    sizes = device_buffers(log)
    if not sizes:
        return None
    name = max(sizes, key=lambda name: sizes[name])
    described = re.search(rf"using device {re.escape(name)} \((.+?)\)(?: \(| -|$)", log, re.MULTILINE)
    described = described or re.search(r"Device \d+: ([^,\n]+)", log)
    if described is None:
        return None
    return Device(name, described[1], sizes[name])


def why_no_device(log: str) -> str:
    said = re.search(rf"{NO_BACK_END} \w+: (.*)", log)
    if said:
        return said[1].strip()
    return "the binaries found no GPU"


def require_full_offload(log: str) -> Device:
    device = device_in(log)
    if device is None:
        raise Failed("no weights were put on the GPU")
    counts = re.findall(r"offloaded (\d+)/(\d+) layers", log)
    if counts:
        offloaded, layers = counts[-1]  # earlier ones are trials, to see what fits
        if offloaded != layers:
            raise Failed(f"only {offloaded} of {layers} layers are on {device.name}")
    return device


def require_kv_cache(log: str, name: str) -> list[str]:
    """Fails unless the cache is of this type, with flash attention on. Returns what the log is silent about."""
    spellings = {name.lower(), f"{name.lower()}_0"}
    halves = {half: re.findall(rf"\b{half} \((\w+)\)", log) for half in ("K", "V")}
    if not halves["K"]:
        raise Failed(f"the log does not show a cache of type {name}")
    for half, types in halves.items():
        others = [found for found in types if found.lower() not in spellings]
        if others:
            raise Failed(f"{half} is kept as {others[0]}, not as {name}")
    if _NO_FLASH_ATTENTION.search(log):
        raise Failed("flash attention was asked for, but is off")
    shown = {"the type of V": halves["V"], "flash attention": _FLASH_ATTENTION.search(log)}
    return [what for what, evidence in shown.items() if not evidence]


def backend_ops_result(log: str, device: str) -> int:
    """How many cases really ran on `device`. Its summary counts unsupported ones, and says OK after none."""
    # Before October 2024 the name stood in parentheses.
    sections = rf"(?ms)^Backend \d+/\d+(?:: | \(){re.escape(device)}\)?$(.*?)(?=^Backend \d+/\d+|\Z)"
    text = "".join(re.findall(sections, _COLOUR.sub("", log)))
    wrong = re.findall(r"(?m)^.*?(MUL_MAT\(type_a=\w+).*\bFAIL$", text)
    if wrong:
        raise Failed(f"{len(wrong)} cases are wrong, first {wrong[0]}, ...)")
    summary = re.search(r"(\d+)/(\d+) tests passed", text)
    if summary is None:
        raise Failed(f"it gave no result for {device}")
    if summary[1] != summary[2]:
        raise Failed(f"only {summary[0]}")
    executed = len(re.findall(r"(?m)MUL_MAT\(.*\): OK$", text))
    if not executed:
        raise Failed(f"no case was executed on {device}")
    return executed
