"""Small file chores that every layer needs."""

import codecs
import io
import os
import re
from contextlib import suppress
from pathlib import Path

from patchkit.errors import UsageError
from patchkit.support.limits import MIB

# Also the spellings that Windows and macOS file systems take for `.git`.
_GIT_FOLDER = re.compile(r"(?i)(\.git|git~1)[. ]*(:.*)?")
_INVISIBLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_LONGEST_NAME = 255  # in bytes, on every common file system


def decode(data: bytes) -> str:
    """Lossless: `encode` gives the same bytes back, UTF-8 or not."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def split_lines(text: str) -> list[str]:
    """Lines with their endings. Only LF ends a line, as in git."""
    return io.StringIO(text, newline="\n").readlines()


def saved_encoding(data: bytes) -> tuple[bytes, str]:
    """The byte order mark and the codec that a person's editor or shell saved `data` with."""
    marks = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    for mark, codec in marks.items():
        if data.startswith(mark):
            return mark, codec
    # With no mark, UTF-16 shows in the zero half of each of its first four ASCII characters.
    if data[1:8:2] == b"\0\0\0\0" and b"\0" not in data[0:8:2]:
        return b"", "utf-16-le"
    if data[0:8:2] == b"\0\0\0\0" and b"\0" not in data[1:8:2]:
        return b"", "utf-16-be"
    return b"", "utf-8"


def read_saved_text(path: Path, limit: int) -> str:
    """Read a file that a person saved, in UTF-8 or UTF-16, with or without a byte order mark."""
    try:
        with path.open("rb") as stream:
            too_big = os.fstat(stream.fileno()).st_size > limit
            data = b"" if too_big else stream.read(limit + 1)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}", "Check the path and its permissions.") from error
    if too_big or len(data) > limit:
        raise UsageError(f"{path}: larger than the limit of {limit // MIB} MiB", "Split it into smaller files.")
    mark, codec = saved_encoding(data)
    if codec == "utf-8":
        return decode(data[len(mark) :])
    try:
        return data[len(mark) :].decode(codec)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise UsageError(f"{path}:{line}: broken or truncated UTF-16", "Save it again, as UTF-8.") from error


def is_git_folder(name: str) -> bool:
    return bool(_GIT_FOLDER.fullmatch(_INVISIBLE.sub("", name)))


def path_fault(path: str, allow_git: bool = False) -> str | None:
    """Why `path` may not name a file below a root, or None."""
    parts = re.split(r"[/\\]", path)
    if not path.strip("./") or "\0" in path:
        return "is not a file name"
    if not parts[0] or re.match(r"[A-Za-z]:[/\\]", path):
        return "is an absolute path"
    if ".." in parts:
        return "leaves its folder through '..'"
    if any(len(encode(part)) > _LONGEST_NAME for part in parts):
        return f"has a part longer than {_LONGEST_NAME} bytes"
    if not allow_git and any(map(is_git_folder, parts)):
        return "is inside .git"
    return None


def normal_path(path: str) -> str:
    return "/".join(part for part in path.split("/") if part not in ("", "."))


def copy_owner(original: Path, replacement: Path) -> None:
    """Where the system allows it: root in a container must not take a mounted checkout's files over."""
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        old = original.lstat()
        new = replacement.lstat()
        if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
            os.chown(replacement, old.st_uid, old.st_gid, follow_symlinks=False)


def write_atomically(path: Path, data: bytes) -> None:
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        temporary.write_bytes(data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def shown(path: Path) -> str:
    """`path` as a person would type it from here."""
    absolute = Path(os.path.abspath(path))
    if absolute.is_relative_to(Path.cwd()):
        return str(absolute.relative_to(Path.cwd()))
    return str(absolute)


def folder_size(path: Path) -> int:
    total = 0
    for folder, _, names in os.walk(path):
        for name in names:
            with suppress(OSError):  # another run may be deleting it
                total += os.lstat(os.path.join(folder, name)).st_size
    return total
