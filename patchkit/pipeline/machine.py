"""The commands about this machine: doctor and toolchain install."""

from pathlib import Path

from patchkit.errors import ToolchainError
from patchkit.events import Listener, recording
from patchkit.pipeline.jobs import flag_setting
from patchkit.pipeline.options import Options, StrPath
from patchkit.results import Report, Status
from patchkit.toolchain.doctor import examine
from patchkit.toolchain.install import install


def doctor(rocm: str | None = None, *, listener: Listener | None = None) -> Report:
    """Raises ToolchainError where a hipblas build could not be made, or not be used on a card that is present."""
    with recording(listener) as recorder:
        for check in examine(flag_setting(Options(rocm=rocm)).rocm or ""):
            recorder.add(check)
        if failed := [check.name for check in recorder.report.checks if check.status == Status.FAILED]:
            raise ToolchainError(f"not ready: {', '.join(dict.fromkeys(failed))}", "Each failed line says what to run.")
        return recorder.report


def install_toolchain(
    mirror: str | None = None, keyring: StrPath | None = None, *, listener: Listener | None = None
) -> Report:
    """Make the private toolchain, unless the cache has it."""
    with recording(listener) as recorder, recorder.stage("toolchain"):
        recorder.info(f"ready: {install(recorder, mirror, Path(keyring) if keyring else None)}")
        return recorder.report
