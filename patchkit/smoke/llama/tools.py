"""What llama.cpp's tools say of themselves. Their flags differ among releases and forks."""

import re
from dataclasses import dataclass
from pathlib import Path

from patchkit.smoke.binaries import Binaries, tool_failed
from patchkit.smoke.programs import QUANTIZE, required_tool
from patchkit.smoke.verdicts import Failed

TRIES = 3
"""The tools log through a thread that they do not wait for, so the end of the output is sometimes lost."""
_OFFERED_TYPE = r"(?m)^ *\d+ +or +(\w+) *:"
_VERBOSE = "4"
"""The log level at which newer releases still say where the weights and the cache are."""


@dataclass(frozen=True)
class Usage:
    """A tool's help."""

    text: str

    def placement(self, *, on_gpu: bool) -> list[str]:
        """The flags that put a model on the GPU or keep it off, and have the log show which."""
        flags = []
        if "--log-verbosity" in self.text:
            flags += ["-lv", _VERBOSE]
        if "--no-warmup" in self.text:  # it would launch kernels whose results nothing looks at
            flags.append("--no-warmup")
        if on_gpu:
            return [*flags, "-ngl", "999"]
        # ik_llama.cpp has --device too, but knows no `none`.
        if "--list-devices" in self.text:
            flags += ["--device", "none"]
        return [*flags, "-ngl", "0"]

    def kv_cache(self, name: str, of_v: str = "") -> list[str]:
        return ["-ctk", name, "-ctv", of_v or name, *self.flash_attention(is_on=True)]

    def flash_attention(self, *, is_on: bool) -> list[str]:
        if re.search(r"--flash-attn (FA\b|\S*\bon\b)", self.text):
            return ["-fa", "on" if is_on else "off"]
        return ["-fa"] if is_on else []  # at first it took no value, and was off without it

    def kv_types(self) -> list[str]:
        """Empty where the help does not list them."""
        listing = re.search(r"(?s)--cache-type-k .{0,300}?allowed values: ((?:\w+,\s+)*\w+)", self.text)
        return re.findall(r"\w+", listing[1]) if listing else []

    def split_modes(self) -> list[str]:
        """Of the two that every release with --split-mode has known, those that this one still lists."""
        described = re.search(r"(?s)--split-mode(.*?)(--tensor-split|\Z)", self.text)
        if described is None:
            return []
        return [mode for mode in ("layer", "row") if re.search(rf"\b{mode}\b", described[1])]


def read_usage(binaries: Binaries, program: Path, sign: str) -> Usage:
    """`sign` is a pattern that the whole help has."""
    for _ in range(TRIES):
        result = binaries.run([program, "--help"])
        if result.timed_out or result.code not in (0, 1):  # llama-quantize ends its help with 1
            break
        if re.search(sign, result.output):
            return Usage(result.output)
    if result.ok:
        raise Failed(f"{program.name} exits with 0, but prints no usage")
    raise tool_failed(program.name, result)


def offered_types(binaries: Binaries) -> tuple[str, ...]:
    usage = read_usage(binaries, required_tool(binaries.folder, QUANTIZE), _OFFERED_TYPE)
    return tuple(re.findall(_OFFERED_TYPE, usage.text))
