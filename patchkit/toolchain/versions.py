"""Reads the two versions of a ROCm from its files."""

import re
from pathlib import Path

HIP_VERSION_HEADER = "include/hip/hip_version.h"
RELEASE_FILE = ".info/version"


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def hip_version(folder: Path) -> str:
    """Such as 7.2.53211, whose last part is a build number. Empty where the folder holds no HIP."""
    header = _read(folder / HIP_VERSION_HEADER)
    return ".".join(re.findall(r"#define HIP_VERSION_(?:MAJOR|MINOR|PATCH)\s+(\d+)", header))


def rocm_version(folder: Path) -> str:
    """Distributions leave the release file out. Up to ROCm 7.2, the release has HIP's first two numbers."""
    release = re.match(r"\d+\.\d+\.\d+", _read(folder / RELEASE_FILE))
    if release:
        return release[0]
    return minor_version(hip_version(folder))


def minor_version(version: str) -> str:
    return ".".join(version.split(".")[:2])


def numbers(text: str) -> list[int]:
    """Sorts versions, and names that hold one."""
    return [int(number) for number in re.findall(r"\d+", text)]
