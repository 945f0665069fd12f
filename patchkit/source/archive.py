"""Unpacks tar and zip files member by member, whole or not at all. Nothing in them is run, or lands outside."""

import errno
import lzma
import os
import posixpath
import stat
import struct
import tarfile
import zipfile
import zlib
from pathlib import Path
from typing import IO, Self

from patchkit.errors import SourceError
from patchkit.source.snapshot import SnapshotWriter
from patchkit.support import limits
from patchkit.support.files import normal_path
from patchkit.support.trees import EXECUTABLE, REGULAR, SYMLINK

# What the standard library's readers raise on bad data.
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    struct.error,
    EOFError,
    RuntimeError,
    UnicodeDecodeError,
    OverflowError,
)
_ZIP_MAGIC = (b"PK\3\4", b"PK\5\6")
# macOS keeps a file's attributes in a second file, `._NAME`, which starts with these bytes.
_APPLE_DOUBLE = b"\0\5\x16\7"


def unpack(archive: Path, writer: SnapshotWriter) -> None:
    with archive.open("rb") as stream:
        is_zip = stream.read(4) in _ZIP_MAGIC
    try:
        if is_zip:
            _unpack_zip(archive, writer)
        else:
            _unpack_tar(archive, writer)
    except _DAMAGE as error:
        raise _unreadable(writer, str(error)) from error
    except OSError as error:
        # gzip and bz2 report bad data with no errno, and a zip's bad offset fails a seek. The rest is the disk's.
        if error.errno not in (None, errno.EINVAL):
            raise
        raise _unreadable(writer, str(error)) from error
    if not writer.manifest:
        raise _unreadable(writer, "it holds no files")


def _unreadable(writer: SnapshotWriter, detail: str) -> SourceError:
    return SourceError(
        f"{writer.origin} is damaged, cut short, or not a readable tar or zip file",
        "Get it again, and check that the address is the file itself.",
        detail,
    )


def _add_file(writer: SnapshotWriter, name: str, stream: IO[bytes], size: int, permissions: int) -> None:
    if posixpath.basename(name).startswith("._"):
        # Left out, since a build's `*.cu` would take `._a.cu` for a source.
        if stream.read(len(_APPLE_DOUBLE)) == _APPLE_DOUBLE:
            return
        stream.seek(0)
    writer.add_file(name, stream, size, EXECUTABLE if permissions & stat.S_IXUSR else REGULAR)


def _add_link(writer: SnapshotWriter, name: str, target: str) -> None:
    reached = posixpath.normpath(posixpath.join(posixpath.dirname(normal_path(name)), target))
    if reached.startswith("/") or reached.partition("/")[0] == "..":
        raise writer.refuse(f"the link '{name}' points outside it")
    writer.add_link(name, os.fsencode(target))


def _add_hard_link(writer: SnapshotWriter, name: str, target: str) -> None:
    path = normal_path(target)
    stamp = writer.manifest.get(path)
    if stamp is None or stamp.mode == SYMLINK:
        raise writer.refuse(f"the link '{name}' points outside it")
    with (writer.root / path).open("rb") as stream:
        writer.add_file(name, stream, os.fstat(stream.fileno()).st_size, stamp.mode)


class _CheckedHeader(tarfile.TarInfo):
    """Left to itself, tarfile takes a damaged or missing header for the end of the archive."""

    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(tar)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]  # the stubs lack it
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(f"{error} at byte {tar.offset}") from None


def _unpack_tar(archive: Path, writer: SnapshotWriter) -> None:
    with tarfile.open(archive, tarinfo=_CheckedHeader) as tar:
        for member in tar:
            if member.issym():
                _add_link(writer, member.name, member.linkname)
            elif member.islnk():
                _add_hard_link(writer, member.name, member.linkname)
            elif member.isfile():
                stream = tar.extractfile(member)
                assert stream
                _add_file(writer, member.name, stream, member.size, member.mode)
            elif not member.isdir():
                raise writer.refuse(f"'{member.name}' is a device or a pipe")
        _check_end(tar)


def _check_end(tar: tarfile.TarFile) -> None:
    """Only zeros may follow the end mark. Reading them has the decompressor verify its checksum."""
    assert tar.fileobj
    for _ in range(limits.UNPACKED_BYTES // limits.MIB + 1):
        rest = tar.fileobj.read(limits.MIB)
        if not rest:
            return
        if rest.strip(b"\0"):
            break
    raise tarfile.ReadError(f"it goes on after the end mark at byte {tar.offset}")


def _unpack_zip(archive: Path, writer: SnapshotWriter) -> None:
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            name = member.filename
            mode = member.external_attr >> 16
            # Opening a member compares its two headers, so a damaged name cannot pass for a folder's.
            with zipped.open(member) as stream:
                if name.endswith("/") or name.startswith("__MACOSX/"):
                    continue
                if stat.S_ISLNK(mode):
                    _add_link(writer, name, os.fsdecode(writer.read_link(name, stream, member.file_size)))
                else:
                    _add_file(writer, name, stream, member.file_size, mode)
                stream.read(1)  # reaching the end verifies the checksum, of an empty member too
