"""The smoke test: the common checks, then each suite on the CPU, then each suite on each GPU."""

import tempfile
from pathlib import Path

from patchkit.errors import SmokeError
from patchkit.events import Recorder
from patchkit.results import Check, CheckKind, Status
from patchkit.smoke.binaries import Binaries
from patchkit.smoke.cardless import runnable_on_cpu
from patchkit.smoke.gpus import UNTESTED, Gpu, real_gpu
from patchkit.smoke.hip import check_hip
from patchkit.smoke.library import checking_library
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.simulated import simulated_gpus
from patchkit.smoke.startup import start
from patchkit.smoke.suites import SUITES
from patchkit.smoke.suites.protocol import Subject, Suite
from patchkit.smoke.verdicts import Skipped, Verdicts

_REPEATED_BY_TYPE = (CheckKind.QUANTIZE, CheckKind.GPU_AGREEMENT)


def run_smoke(request: SmokeRequest, recorder: Recorder) -> list[Check]:
    """Raises SmokeError unless every check passed or was skipped."""
    verdicts = Verdicts(recorder, request.job)
    with tempfile.TemporaryDirectory(prefix="patchkit-smoke-") as scratch:
        _run(request, Binaries(request.folder, Path(scratch), request.toolchain, request.timeout), verdicts)
    failed = verdicts.having(Status.FAILED)
    if failed:
        first = failed[0]
        hint = "Do not ship these binaries."
        if first.kind in _REPEATED_BY_TYPE:
            hint += " `patchkit smoke --types TYPE` repeats the test for one type."
        count = f"{len(failed)} of {len(verdicts.checks)}"
        raise SmokeError(f"{count} smoke checks failed, first {first.name}: {first.detail}", hint)
    return verdicts.checks


def _run(request: SmokeRequest, binaries: Binaries, verdicts: Verdicts) -> None:
    with verdicts.check(CheckKind.BINARIES, "binaries") as outcome:
        startup = start(request, binaries)
        outcome.detail = str(startup)
    if not outcome.passed:
        return
    hip_targets = check_hip(request, startup, verdicts)
    binaries = runnable_on_cpu(binaries, startup, verdicts.recorder)
    with checking_library(binaries, startup, verdicts) as types:
        subject = Subject(request, binaries, types, verdicts)
        suites = [make(subject) for make in SUITES]
        for suite in suites:
            suite.check_cpu()
        _check_real_gpu(subject, suites, hip_targets)
        for gpu in simulated_gpus(subject, hip_targets):
            _check_gpu(subject, suites, gpu)


def _check_real_gpu(subject: Subject, suites: list[Suite], hip_targets: tuple[str, ...]) -> None:
    verdicts = subject.verdicts
    try:
        gpu = real_gpu(subject.request, subject.binaries, hip_targets, verdicts.recorder)
    except Skipped as reason:
        with subject.execution_check(simulated=""):
            raise reason from None
    else:
        _check_gpu(subject, suites, gpu)


def _check_gpu(subject: Subject, suites: list[Suite], gpu: Gpu) -> None:
    for suite in suites:
        suite.check_gpu(gpu)
    if subject.execution(gpu) is None:
        with subject.execution_check(gpu.simulated):
            if not gpu.is_present:
                raise Skipped(f"{UNTESTED}: this machine has no GPU for these binaries")
            if subject.verdicts.having(Status.FAILED):
                raise Skipped(f"{UNTESTED}: the failures above come first")
            raise Skipped(f"{UNTESTED}: no check is known to have run a kernel (see smoke.commands)")
