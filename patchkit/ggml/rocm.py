"""What a ROCm offers. Its own headers answer where they are at hand, and else a table that was made from them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from patchkit.support.versions import in_range
from patchkit.syntax.c.masking import code_only

GENERATIONS = ("6.4", "7.2")
"""The releases that the table was made from, oldest first. Each stands for its generation."""
_RELEASES = ("6.1", "6.2", "6.3", "6.4", "7.0", "7.1", "7.2", "10.0")
TABLE = Path(__file__).with_name("names.tsv")

_HEADERS = ("hip/*.h", "hip/amd_detail/amd_*.h", "hipblas/hipblas.h", "hipblas-common/*.h")
_DECLARED = re.compile(r"\b(?:make_hip|hip|HIP|__)\w+")
_CALLED_OR_POINTED_TO = re.compile(r"\b((?:make_hip|hip|__)\w+)\s*\(|\(\s*\*\s*(hip\w+)\s*\)")
_INNERMOST_PARENTHESES = re.compile(r"\([^(){};]*\)")
_PREFIXES = {"make_cuda": "make_hip", "cuda": "hip", "cublas": "hipblas", "CUBLAS_": "HIPBLAS_"}
# HIP_VERSION ends in a build number of five digits, which is above any that a tree tests for.
_LATE_BUILD = 99_999
# From these releases on, HIP's version is no longer ROCm's.
_HIP_IN_ROCM = {">=10": (7, 15), ">=7.9": (7, 2)}


class Row(NamedTuple):
    hip_name: str
    """An intrinsic has the same name in both."""
    holders: tuple[str, ...]
    """The generations that have it, and `musa`."""


@cache
def table() -> dict[str, Row]:
    """By CUDA's name. Of the intrinsics, it has those that some generation lacks."""
    rows = {}
    for line in TABLE.read_text(encoding="ascii").splitlines():
        if not line.startswith("#"):
            cuda_name, hip_name, *holders = line.split("\t")
            rows[cuda_name] = Row(hip_name, tuple(holders))
    return rows


def declared_in(headers: Iterable[Path]) -> frozenset[str]:
    """The functions, types, constants and macros of HIP's headers. A parameter's name is none of them."""
    code = "\n".join(code_only(path.read_text(errors="replace")) for path in headers)
    names = {called or pointed_to for called, pointed_to in _CALLED_OR_POINTED_TO.findall(code)}
    removed = 1
    while removed:
        code, removed = _INNERMOST_PARENTHESES.subn(" ", code)
    return frozenset(names.union(_DECLARED.findall(code)))


@cache
def declared_below(include_folder: Path) -> frozenset[str]:
    return declared_in(path for pattern in _HEADERS for path in include_folder.glob(pattern))


def hip_name(cuda_name: str) -> str | None:
    """What HIP would call it, whether or not HIP has it."""
    if cuda_name in table():
        return table()[cuda_name].hip_name
    for old, new in _PREFIXES.items():
        if cuda_name.startswith(old):
            return new + cuda_name.removeprefix(old)
    return None


@dataclass(frozen=True)
class Rocm:
    version: str | None = None
    """None where it is not known."""
    include_folder: Path | None = None
    oldest: str | None = None
    """Where a range is judged, its other end; `version` is then the newest."""

    @staticmethod
    def of_range(wanted: str) -> "Rocm":
        """A range that leaves out no release tells nothing."""
        bounds = re.findall(r"\d+\.[\d.]*\d", wanted)
        releases = [release for release in {*_RELEASES, *bounds} if in_range(release, wanted)]
        if not releases or set(_RELEASES) <= set(releases):
            return Rocm()
        known = [release for release in releases if in_range(release, f"<={GENERATIONS[-1]}")] or releases
        known.sort(key=lambda release: [int(part) for part in release.split(".")])
        return Rocm(known[-1], oldest=known[0] if len(known) > 1 else None)

    @cached_property
    def hip_version(self) -> tuple[int, int, int] | None:
        """Major, minor and build number."""
        header = self.include_folder and self.include_folder / "hip/hip_version.h"
        if header and header.is_file():
            parts = dict(re.findall(r"#define HIP_VERSION_(\w+)\s+(\d+)", header.read_text(errors="replace")))
            if "MAJOR" in parts and "MINOR" in parts:
                return int(parts["MAJOR"]), int(parts["MINOR"]), int(parts.get("PATCH", _LATE_BUILD))
        if self.version is None:
            return None
        for releases, (major, minor) in _HIP_IN_ROCM.items():
            if in_range(self.version, releases):
                return major, minor, _LATE_BUILD
        numbers = self.version.split(".")
        if len(numbers) < 2:
            return None
        return int(numbers[0]), int(numbers[1]), _LATE_BUILD

    @property
    def generations(self) -> tuple[str, ...]:
        """Those that it may belong to. HIP 6.5 was the preview of ROCm 7."""
        if self.version is None:
            return GENERATIONS
        if in_range(self.version, ">=6.5"):
            return GENERATIONS[1:]
        return GENERATIONS[:1]

    def has_counterpart(self, cuda_name: str) -> bool | None:
        """Whether it declares `hip_name(cuda_name)`. None where that depends on a version which is not known."""
        if self.include_folder:
            return hip_name(cuda_name) in declared_below(self.include_folder)
        row = table().get(cuda_name)
        if row is None:
            return False
        answers = {generation in row.holders for generation in self.generations}
        if len(answers) > 1:
            return None
        return answers.pop()

    def declares(self, name: str) -> bool:
        """For a name of HIP's that is not the table's choice. With no headers to ask, the caller is believed."""
        return self.include_folder is None or name in declared_below(self.include_folder)
