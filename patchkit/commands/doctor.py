"""Says what this machine has, and what it lacks."""

from patchkit.errors import ToolchainError
from patchkit.events import Listener, recording
from patchkit.project.options import Options, flag_setting
from patchkit.results import Report, Status
from patchkit.toolchain.doctor import examine


def doctor(rocm: str | None = None, *, listener: Listener | None = None) -> Report:
    """Raises ToolchainError where a hipblas build could not be made, or not be used on a card that is present."""
    with recording(listener) as recorder:
        for check in examine(flag_setting(Options(rocm=rocm)).rocm or "", recorder):
            recorder.add(check)
        if failed := [check.name for check in recorder.report.checks if check.status == Status.FAILED]:
            raise ToolchainError(f"not ready: {', '.join(dict.fromkeys(failed))}", "Each failed line says what to run.")
        return recorder.report
