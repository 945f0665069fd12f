"""Smoke tests a finished build."""

from patchkit.events import Recorder
from patchkit.smoke.request import SmokeRequest


def smoke_stage(request: SmokeRequest, recorder: Recorder) -> None:
    from patchkit.smoke.suite import run_smoke

    recorder.report.binaries = str(request.folder)
    with recorder.stage("smoke"):
        run_smoke(request, recorder)
