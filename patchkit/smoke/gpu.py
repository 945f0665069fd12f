"""Reads the evidence of GPU use from logs. "offloaded N/N layers" is none: some builds print it without a GPU."""

import re
from dataclasses import dataclass

from patchkit.smoke.binaries import Failed

_BUFFER = re.compile(r"(?m)(?:load_tensors|llm_load_tensors): +(\S+) (?:model )?buffer size = +([\d.]+) MiB")
_HOST_BUFFER = re.compile(r"CPU.*|.*_Host|AMX|BLAS")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


@dataclass(frozen=True)
class Device:
    name: str
    description: str
    mebibytes: float


def device_in(log: str) -> Device | None:
    """The named device that holds most of the weights; None if none holds any."""
    sizes = {name: float(size) for name, size in _BUFFER.findall(log) if not _HOST_BUFFER.fullmatch(name)}
    name = max(sizes, key=lambda name: sizes[name], default="")
    described = re.search(rf"using device {re.escape(name)} \((.+?)\)(?: \(| -|$)", log, re.MULTILINE)
    described = described or re.search(r"Device \d+: ([^,\n]+)", log)
    return Device(name, described[1], sizes[name]) if sizes.get(name) and described else None


def why_no_device(log: str) -> str:
    said = re.search(r"failed to initialize \w+: (.*)", log)
    return said[1].strip() if said else "the binaries found no GPU"


def require_full_offload(log: str) -> Device:
    device = device_in(log)
    if device is None:
        raise Failed("no weights were put on the GPU")
    layers = re.findall(r"offloaded (\d+)/(\d+) layers", log)
    if layers and layers[-1][0] != layers[-1][1]:
        raise Failed(f"only {layers[-1][0]} of {layers[-1][1]} layers are on {device.name}")
    return device


def backend_ops_result(log: str, device: str) -> int:
    """How many cases really ran on `device`. Its summary counts unsupported ones, and says OK after none."""
    log = _COLOUR.sub("", log)
    section = re.search(rf"(?ms)^Backend \d+/\d+: {re.escape(device)}$(.*?)(?=^Backend \d+/\d+:|\Z)", log)
    text = section[1] if section else ""
    summary = re.search(r"(\d+)/(\d+) tests passed", text)
    if wrong := re.findall(r"(?m)^.*?(MUL_MAT\(type_a=\w+).*\bFAIL$", text):
        raise Failed(f"{len(wrong)} cases are wrong, first {wrong[0]}, ...)")
    if summary is None:
        raise Failed(f"it gave no result for {device}")
    if summary[1] != summary[2]:
        raise Failed(f"only {summary[0]}")
    if not (executed := len(re.findall(r"(?m)MUL_MAT\(.*\): OK$", text))):
        raise Failed(f"no case was executed on {device}")
    return executed
