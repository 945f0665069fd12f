"""Checks for text that ends up on the command line of git or CMake, whether a recipe or a flag gave it."""

import os
import posixpath
import re
from pathlib import Path
from urllib.parse import unquote

from patchkit.errors import redact

_URL = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]*)://(?:(?P<login>[^/]*)@)?(?P<rest>.*)", re.DOTALL)
# git's short form for ssh, `user@host:path`. A single letter before the colon is a Windows drive.
_SCP = re.compile(r"(?:[^/@:]+@)?(?P<host>[^/:\\]{2,}):(?!:).*")
# `helper::address` has git run a program of that name.
_GIT_HELPER = re.compile(r"[\w+.-]*::")
_DASH = re.compile(r"\[*(-|%2d)", re.IGNORECASE)
_GIT_SCHEMES = ("https", "http", "ssh", "git", "file")
_DOWNLOAD_SCHEMES = ("https", "http", "file")
# Leaves room, within a file system's 255 bytes, for what is added to a name.
_LONGEST_NAME = 100


def is_remote(location: str) -> bool:
    return bool(_URL.fullmatch(location) or _SCP.fullmatch(location)) and not location.startswith("file://")


def local_path(location: str) -> Path:
    """The path behind a location that is not remote."""
    if not location.startswith("file://"):
        return Path(location)
    _host, slash, path = location.removeprefix("file://").partition("/")
    return Path(unquote(slash + path))


def without_login(location: str) -> str:
    """`location` as it may be written to a file: with no login, and no token in its query."""
    url = _URL.fullmatch(location)
    if not url:
        return location
    user = ""
    if url["login"] and url["scheme"].lower() == "ssh":
        # There the user's name is part of the address, as in git@host. Over HTTP it is often a token.
        user = url["login"].partition(":")[0] + "@"
    address, hash_mark, fragment = url["rest"].partition("#")
    path, _, query = address.partition("?")
    parameters = query.split("&")
    public = [parameter for parameter in parameters if not _is_secret(parameter)]
    if public != parameters:
        address = f"{path}?{'&'.join(public)}".removesuffix("?")
    return f"{url['scheme']}://{user}{address}{hash_mark}{fragment}"


def _is_secret(parameter: str) -> bool:
    """What is hidden in the output is kept out of files too."""
    return redact(f"?{parameter}") != f"?{parameter}"


def location_fault(location: str, kind: str) -> str | None:
    """Why `location` cannot be the address of a source of that kind, or None."""
    is_git = kind == "git"
    schemes = _GIT_SCHEMES if is_git else _DOWNLOAD_SCHEMES
    url = _URL.fullmatch(location)
    scp = _SCP.fullmatch(location)
    if url:
        words = [url["login"] or "", url["rest"]]
        is_allowed = url["scheme"].lower() in schemes
    elif scp:
        words = [scp["host"]]
        is_allowed = is_git
    else:
        words = []
        is_allowed = True
    # git and ssh would take it for an option.
    if location.startswith("-") or any(_DASH.match(word) for word in words):
        return "may not start with '-'"
    if re.search(r"[\x00-\x1f]", location):
        return "holds a control character"
    if not is_allowed or _GIT_HELPER.match(location):
        return f"is not a path, or a URL with one of these schemes: {', '.join(schemes)}"
    return None


def anchored(location: str, folder: Path) -> str:
    """A relative path counts from `folder`."""
    if is_remote(location) or location.startswith("file://"):
        return location
    return os.path.abspath(folder / os.path.expanduser(location))


def is_relative_address(url: str) -> bool:
    """Whether a submodule's address counts from that of the repository around it."""
    return url.startswith(("./", "../"))


def joined_address(base: str, relative: str) -> str:
    host = re.match(r"[\w+.-]+://[^/]*|[^/:]{2,}:|", base)
    assert host
    return host[0] + posixpath.normpath(posixpath.join(base[host.end() :], relative))


def ref_fault(ref: str) -> str | None:
    if ref.startswith(("-", "+")):
        return f"may not start with '{ref[0]}'"
    if not ref or re.search(r"[\x00-\x20\x7f~^:?*[\\]|\.\.|@\{", ref):
        return "is not the name of a commit, tag, branch or version"
    return None


def name_fault(name: str) -> str | None:
    is_special = not name.strip(". ") or name.lower() == ".git"
    if is_special or re.search(r"[/\\\x00-\x1f]", name) or len(name) > _LONGEST_NAME:
        return "is not usable as the name of a folder"
    return None


def word_fault(word: str) -> str | None:
    """For a build target or a quantization type."""
    if re.fullmatch(r"\w[\w.+-]*", word, re.ASCII):
        return None
    return "is not a plain name"
