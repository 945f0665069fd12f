"""Installs a private toolchain."""

from pathlib import Path

from patchkit.events import Listener, recording
from patchkit.project.options import StrPath
from patchkit.results import Report
from patchkit.toolchain.install import install


def install_toolchain(
    mirror: str | None = None, keyring: StrPath | None = None, *, listener: Listener | None = None
) -> Report:
    """Make the private toolchain, unless the cache has it."""
    with recording(listener) as recorder, recorder.stage("toolchain"):
        recorder.info(f"ready: {install(recorder, mirror, Path(keyring) if keyring else None)}")
        return recorder.report
