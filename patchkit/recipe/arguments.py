"""Checks for text that ends up on the command line of git or CMake, whether a recipe or a flag gave it."""

import os
import re
from pathlib import Path

_URL = re.compile(r"([A-Za-z][\w+.-]*)://(?:[^/@]*@)?(.*)", re.DOTALL)
_SCP = re.compile(r"(?:[^/@:]+@)?([^/:\\]{2,}):(?!:).*")
_SCHEMES = {"git": ("https", "http", "ssh", "git", "file"), "download": ("https", "http", "file")}


def is_remote(location: str) -> bool:
    return bool(_URL.fullmatch(location) or _SCP.fullmatch(location)) and not location.startswith("file://")


def location_fault(location: str, kind: str) -> str | None:
    schemes = _SCHEMES["git" if kind == "git" else "download"]
    url, scp = _URL.fullmatch(location), _SCP.fullmatch(location)
    host = url[2] if url else scp[1] if scp else ""
    if (
        location.startswith("-")
        or host.lstrip("[").lower().startswith(("-", "%2d"))
        or re.search(r"://(-|%2[dD])", location)
    ):
        return "may not start with '-'"
    if re.search(r"[\x00-\x1f]", location):
        return "holds a control character"
    if (
        re.match(r"[\w+.-]*::", location)
        or (url and url[1].lower() not in schemes)
        or (scp and not url and kind != "git")
    ):
        return f"is not a path or an address of these kinds: {', '.join(schemes)}"
    return None


def anchored(location: str, folder: Path) -> str:
    """A relative path counts from `folder`."""
    if is_remote(location) or location.startswith("file://"):
        return location
    return os.path.abspath(folder / os.path.expanduser(location))


def ref_fault(ref: str) -> str | None:
    if ref.startswith(("-", "+")):
        return f"may not start with '{ref[0]}'"
    if not ref or re.search(r"[\x00-\x20\x7f~^:?*[\\]|\.\.|@\{", ref):
        return "is not the name of a commit, tag, branch or version"
    return None


def name_fault(name: str) -> str | None:
    if re.search(r"[/\\\x00-\x1f]", name) or not name.strip(". ") or name.lower() == ".git" or len(name) > 100:
        return "is not usable as the name of a folder"
    return None


def word_fault(word: str) -> str | None:
    """For a build target or a quantization type."""
    return None if re.fullmatch(r"\w[\w.+-]*", word, re.ASCII) else "is not a plain name"
