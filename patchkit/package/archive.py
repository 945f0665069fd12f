"""An archive that runs wherever it is unpacked: pack, unpack somewhere else, test that copy, and only then publish."""

import gzip
import io
import os
import tarfile
import tempfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from patchkit.build.folder import BuildFolder
from patchkit.events import Recorder
from patchkit.package.contents import BIN, Contents, built_files, names_in_bin, runtime_files
from patchkit.package.manifest import MANIFEST, Manifest
from patchkit.package.needs import oldest_glibc
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.run import run_smoke
from patchkit.support.files import shown

SUFFIX = ".tar.gz"
_COMPRESSION = 3
"""Code objects gain little from more, and a bundle is a gigabyte."""


def make_archive(
    destination: Path,
    built: BuildFolder,
    manifest: Manifest,
    request: SmokeRequest,
    recorder: Recorder,
    left_out: Collection[Path] = (),
) -> None:
    """`request` is the smoke test that the build has passed."""
    contents = {name: path for name, path in built_files(built.binaries, built.source).items() if path not in left_out}
    if manifest.bundles_rocm:
        runtime = runtime_files(built.binaries, built.toolchain, built.build.gpu_targets)
        manifest = replace(manifest, runtime=names_in_bin(runtime))
        contents |= runtime
    glibc = oldest_glibc(contents[f"{BIN}/{name}"] for name in names_in_bin(contents))
    manifest = replace(manifest, oldest_glibc=".".join(map(str, glibc)))
    top = destination.name.removesuffix(SUFFIX)
    with tempfile.TemporaryDirectory(prefix="unpacked-", dir=destination.parent) as elsewhere:
        untested = Path(elsewhere, destination.name)
        _write(untested, top, contents, manifest)
        _unpack(untested, Path(elsewhere))
        recorder.info("testing a copy unpacked elsewhere")
        copy = replace(
            request,
            folder=Path(elsewhere, top, BIN),
            job=f"{request.job} package".strip(),
            wanted=request.wanted.overruled(simulate=()),  # the kernels are the same bytes, and take minutes
            runtime=manifest.runtime,
            outside=built.folder,
        )
        run_smoke(copy, recorder)
        untested.replace(destination)
    megabytes = destination.stat().st_size / 1e6
    recorder.info(f"{shown(destination)}: {megabytes:.1f} MB, for glibc {manifest.oldest_glibc} or newer")


def _write(path: Path, top: str, contents: Contents, manifest: Manifest) -> None:
    text = manifest.to_bytes()
    header = tarfile.TarInfo(f"{top}/{MANIFEST}")
    header.size = len(text)
    with (
        path.open("wb") as stream,
        gzip.GzipFile("", "wb", _COMPRESSION, stream, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as archive,
    ):
        archive.addfile(_anonymous(header), io.BytesIO(text))
        for name, file in sorted(contents.items()):
            archive.add(file, f"{top}/{name}", filter=_anonymous)


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """The same files give the same bytes: no owner and no time is recorded but SOURCE_DATE_EPOCH."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH", "")
    member.mtime = int(epoch) if epoch.isdigit() else 0
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member


def _unpack(path: Path, folder: Path) -> None:
    with tarfile.open(path) as archive:
        # It was written a moment ago. Newer Pythons warn unless a filter is set, and older ones take no argument.
        archive.extraction_filter = lambda member, _: member
        archive.extractall(folder)
