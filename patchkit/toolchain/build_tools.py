"""The tools that a build needs beside its compiler, and fetching them for a machine that has none."""

import os
import shlex
import shutil
import tempfile
from pathlib import Path

from patchkit.events import Recorder
from patchkit.support import process
from patchkit.support.cache import locked
from patchkit.toolchain.hints import install_hint
from patchkit.toolchain.model import Toolchain
from patchkit.toolchain.pip import pip_install
from patchkit.toolchain.runners.host import build_tools_folder

FROM_PYPI = ("cmake", "ninja")
_CCACHE_LAUNCHER = """\
#!/bin/sh
LD_LIBRARY_PATH=${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}{libraries} exec {program} "$@"
"""


def missing_tools(toolchain: Toolchain) -> list[str]:
    missing = [tool for tool in FROM_PYPI if not toolchain.which(tool)]
    if not toolchain.which("c++") and not os.environ.get("CXX"):
        missing.append("c++")
    return missing


def can_complete(toolchain: Toolchain) -> bool:
    """Whether `fetch_build_tools` can give it all that it lacks. There is no wheel of a C++ compiler."""
    return toolchain.root is None and set(missing_tools(toolchain)) <= set(FROM_PYPI)


def fetch_build_tools(recorder: Recorder) -> None:
    """Those that this machine lacks, into the cache. Nothing outside it is changed."""
    host, folder = Toolchain(), build_tools_folder()
    with locked(folder, recorder):
        wheels = [tool for tool in FROM_PYPI if not host.which(tool)]
        if wheels:
            recorder.info(f"not installed: {', '.join(wheels)}. Fetching from PyPI into {folder}")
            # pip would take a wheel that an interrupted run left half installed for a whole one.
            pip_install(folder, ["--only-binary=:all:", "--force-reinstall", *wheels], recorder)
        if not host.which("ccache") and not _fetch_ccache(folder, recorder):
            recorder.notice(f"ccache could not be fetched, so nothing is cached. {install_hint(['ccache'])}")


def _fetch_ccache(folder: Path, recorder: Recorder) -> bool:
    """Its makers publish no wheel, so the distribution's package is unpacked, with the libraries that it lacks."""
    if not shutil.which("apt-get"):
        return False
    recorder.info(f"not installed: ccache. Fetching it with apt into {folder}")
    unpacked = folder / "ccache"
    unpacked.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="patchkit-") as name:
        packages = _download_packages("ccache", Path(name), recorder)
        for package in packages:
            process.run(process.Command(["dpkg-deb", "--extract", str(package), str(unpacked)]))
    launcher = folder / "bin/ccache"
    launcher.parent.mkdir(exist_ok=True)
    libraries, program = unpacked / "usr/lib/x86_64-linux-gnu", unpacked / "usr/bin/ccache"
    launcher.write_text(
        _CCACHE_LAUNCHER.format(libraries=shlex.quote(str(libraries)), program=shlex.quote(str(program)))
    )
    launcher.chmod(0o755)
    if not process.run(process.Command([str(launcher), "--version"]), timeout=30).ok:
        launcher.unlink()
    return launcher.exists()


def _download_packages(name: str, scratch: Path, recorder: Recorder) -> list[Path]:
    """With lists of its own, apt needs no root, and a container's empty lists do not matter."""
    apt = ["apt-get", "-qq", "-o", "Debug::NoLocking=1"]
    apt += ["-o", f"Dir::State::Lists={scratch}/lists", "-o", f"Dir::Cache={scratch}"]
    for part in ("lists", "archives"):
        (scratch / part / "partial").mkdir(parents=True)
    # The update fails if any one repository does, which need not be the one that has the package.
    process.run(process.Command([*apt, "update"]), on_line=recorder.output)
    download = [*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", name]
    process.run(process.Command(download), on_line=recorder.output)
    return sorted(scratch.glob("archives/*.deb"))
