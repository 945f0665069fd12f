"""The smoke test: the common checks, then each suite on the CPU, then each suite on each GPU."""

import tempfile
from pathlib import Path

from patchkit.errors import SmokeError, UsageError
from patchkit.events import Recorder
from patchkit.results import Check, CheckKind, Finding, Status
from patchkit.smoke.binaries import Binaries
from patchkit.smoke.cardless import runnable_on_cpu
from patchkit.smoke.device_code import check_device_code
from patchkit.smoke.folders import source_of
from patchkit.smoke.gpus import UNTESTED, Gpu, real_gpu
from patchkit.smoke.hip import check_hip
from patchkit.smoke.idle_card import with_idle_card_if_needed
from patchkit.smoke.latent import Latent
from patchkit.smoke.library import checking_library
from patchkit.smoke.memory import memory_of
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.simulated import simulated_gpus
from patchkit.smoke.startup import start
from patchkit.smoke.suites import SUITES
from patchkit.smoke.suites.operations import OperationsSuite
from patchkit.smoke.suites.protocol import Subject, Suite
from patchkit.smoke.verdicts import Skipped, Verdicts
from patchkit.support.wording import listed

_REPEATED_BY_TYPE = (CheckKind.QUANTIZE, CheckKind.GPU_AGREEMENT)


def run_smoke(request: SmokeRequest, recorder: Recorder) -> list[Check]:
    """Raises SmokeError unless every check passed or was skipped."""
    tree = request.tree or source_of(request.compile_commands)
    verdicts = Verdicts(recorder, request.job, Latent(request.wanted.known, tree, history=request.history))
    with tempfile.TemporaryDirectory(prefix="patchkit-smoke-") as scratch:
        try:
            _run(request, Binaries(request.folder, Path(scratch), request.toolchain, request.timeout), verdicts)
        finally:
            _report_latent(request, verdicts)
    failed = verdicts.having(Status.FAILED)
    if failed:
        first = failed[0]
        hint = "Do not ship these binaries."
        if first.kind in _REPEATED_BY_TYPE:
            hint += " `patchkit smoke --types TYPE` repeats the test for one type."
        if first.kind in (CheckKind.LATENT, CheckKind.WORSE):
            hint = "Fix them, or list them under `known` in the recipe's `smoke`."
        count = f"{len(failed)} of {len(verdicts.checks)}"
        raise SmokeError(f"{count} smoke checks failed, first {first.name}: {first.detail}", hint)
    return verdicts.checks


def _report_latent(request: SmokeRequest, verdicts: Verdicts) -> None:
    is_strict = request.is_strict or request.wanted.strict
    worse, unlisted = verdicts.latent.report(verdicts.recorder, is_strict, request.repeat)
    if worse:
        detail = f"the build in use passed cases of {_operations(worse)} that this one fails"
        verdicts.add(CheckKind.WORSE, "no worse than before", Status.FAILED, detail)
    if unlisted and is_strict:
        verdicts.add(CheckKind.LATENT, "latent faults", Status.FAILED, f"{len(unlisted)}, in {_operations(unlisted)}")
    if request.history.has_lapsed:
        verdicts.recorder.notice("another release of patchkit tested the build in use, so the cases are not compared")


def _operations(findings: list[Finding]) -> str:
    return listed(list(dict.fromkeys(finding.symbol for finding in findings)))


def _run(request: SmokeRequest, binaries: Binaries, verdicts: Verdicts) -> None:
    with verdicts.check(CheckKind.BINARIES, "binaries") as outcome:
        startup = start(request, binaries)
        outcome.detail = str(startup)
    if not outcome.passed:
        return
    hip_targets = check_hip(request, startup, verdicts)
    binaries = runnable_on_cpu(binaries, startup, verdicts.recorder)
    memory = memory_of(request, startup.own)
    with checking_library(binaries, startup, verdicts, memory, converts=not request.is_of_operations_only) as types:
        subject = Subject(request, binaries, types, verdicts, startup)
        gpus = [*_real_gpus(subject, hip_targets), *simulated_gpus(subject, hip_targets)]
        operations = OperationsSuite(subject, memory)
        if not request.is_of_models_only:
            gpus = _check_operations(subject, operations, gpus)
        if not request.is_of_operations_only and (gpus or not request.build_tools):
            _check_programs(subject, operations, gpus)
        for gpu in gpus:
            _check_coverage(subject, gpu)


def _check_programs(subject: Subject, operations: OperationsSuite, gpus: list[Gpu]) -> None:
    if subject.request.build_tools:
        subject.request.build_tools()
    with with_idle_card_if_needed(subject, gpus) as runnable:
        suites = [make(runnable) for make in SUITES]
        for suite in suites:
            suite.check_cpu()
        for gpu in gpus:
            _check_gpu(runnable, suites, gpu)
            operations.check_forks_own(gpu)


def _real_gpus(subject: Subject, hip_targets: tuple[str, ...]) -> list[Gpu]:
    if subject.request.build_tools:  # there is no code for a real card
        return []
    try:
        return [real_gpu(subject.request, subject.binaries, subject.startup, hip_targets, subject.verdicts.recorder)]
    except Skipped as reason:
        with subject.execution_check(simulated=""):
            raise reason from None
    return []


def _check_operations(subject: Subject, operations: OperationsSuite, gpus: list[Gpu]) -> list[Gpu]:
    """The quick pass on every GPU comes before the slow one on any. Returns those for which the code compiles."""
    request, verdicts = subject.request, subject.verdicts
    for gpu in gpus:
        operations.check_dispatch(gpu)
    if request.case and not operations.has_found_cases:
        raise UsageError(
            f"--case: the GPU back end supports no case with {' '.join(request.case)}", "Copy one that -v lists."
        )
    for gpu in gpus:
        if request.build_tools and gpu.ledger and not request.case:
            check_device_code(request, gpu.ledger.simulator, gpu.simulated, verdicts)
    refused = {check.simulated for check in verdicts.having(Status.FAILED) if check.kind == CheckKind.DEVICE_CODE}
    compiling = [gpu for gpu in gpus if gpu.simulated not in refused]
    for gpu in compiling:
        operations.check_values(gpu)
    return compiling


def _check_coverage(subject: Subject, gpu: Gpu) -> None:
    if gpu.ledger and gpu.ledger.catalogue and not subject.request.case:
        tree = subject.request.tree
        patched = {tree / path for path in subject.request.patched if tree}
        detail = gpu.ledger.coverage(subject.types_under_test, patched)
        subject.verdicts.add(CheckKind.COVERAGE, "coverage", Status.PASSED, detail, gpu.simulated)
        subject.verdicts.recorder.output(f"did not run: {', '.join(gpu.ledger.idle_templates())}")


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
