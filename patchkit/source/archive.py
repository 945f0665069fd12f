"""Unpacks tar and zip files member by member. Nothing in them is run, and nothing lands outside."""

import lzma
import os
import posixpath
import stat
import tarfile
import zipfile
import zlib
from gzip import BadGzipFile
from pathlib import Path

from patchkit.errors import SourceError
from patchkit.source.snapshot import SnapshotWriter
from patchkit.support.files import normal_path
from patchkit.support.trees import EXECUTABLE, REGULAR, SYMLINK, Entry, read_entry

_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    BadGzipFile,
    EOFError,
    RuntimeError,
)


def unpack(archive: Path, writer: SnapshotWriter) -> None:
    with archive.open("rb") as stream:
        is_zip = stream.read(2) == b"PK"
    try:
        (_unpack_zip if is_zip else _unpack_tar)(archive, writer)
    except _DAMAGE as error:
        raise SourceError(
            f"{writer.origin} is not a readable tar or zip file", "Check that the address is the file itself."
        ) from error


def _mode(permissions: int) -> int:
    return EXECUTABLE if permissions & stat.S_IXUSR else REGULAR


def _add_link(writer: SnapshotWriter, name: str, target: str) -> None:
    reached = posixpath.normpath(posixpath.join(posixpath.dirname(normal_path(name)), target))
    if not target or "\0" in target or reached.startswith("/") or reached.partition("/")[0] == "..":
        raise writer.refuse(f"the link '{name}' points outside it")
    writer.reserve(0)
    writer.add(name, Entry(os.fsencode(target), SYMLINK))


def _unpack_tar(archive: Path, writer: SnapshotWriter) -> None:
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.issym():
                _add_link(writer, member.name, member.linkname)
            elif member.islnk():
                twin = normal_path(member.linkname)
                entry = read_entry(writer.root / twin) if twin in writer.manifest else None
                if entry is None or entry.mode == SYMLINK:
                    raise writer.refuse(f"the link '{member.name}' points outside it")
                writer.reserve(len(entry.data))
                writer.add(member.name, entry)
            elif member.isfile():
                writer.reserve(member.size)
                stream = tar.extractfile(member)
                writer.add(member.name, Entry(stream.read() if stream else b"", _mode(member.mode)))
            elif not member.isdir():
                raise writer.refuse(f"'{member.name}' is a device or a pipe")


def _unpack_zip(archive: Path, writer: SnapshotWriter) -> None:
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            mode = member.external_attr >> 16
            if member.is_dir() or member.filename.startswith("__MACOSX/"):
                continue
            writer.reserve(member.file_size)
            if stat.S_ISLNK(mode):
                _add_link(writer, member.filename, os.fsdecode(zipped.read(member)))
            else:
                writer.add(member.filename, Entry(zipped.read(member), _mode(mode)))
