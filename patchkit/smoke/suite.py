"""The smoke test: every check, in order."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from patchkit.errors import SmokeError
from patchkit.events import Recorder
from patchkit.ggml.gpus import processor
from patchkit.results import Check, Status
from patchkit.smoke.binaries import Binaries, Failed, Skipped
from patchkit.smoke.hip import find_hip_library, served_targets
from patchkit.smoke.inference import Inference
from patchkit.smoke.library import Library
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.startup import Startup, check_libraries, start_tools
from patchkit.smoke.verdicts import Verdicts
from patchkit.support import process
from patchkit.toolchain.cards import missing_data_cure


def run_smoke(request: SmokeRequest, recorder: Recorder) -> list[Check]:
    """Raises SmokeError unless every check passed or was skipped, and some model was really quantized and run."""
    verdicts = Verdicts(recorder, request.job)
    with tempfile.TemporaryDirectory(prefix="patchkit-smoke-") as scratch:
        _run(request, Binaries(request.folder, Path(scratch), request.toolchain, request.timeout), verdicts)
    checks = verdicts.checks
    if not any(
        check.status == Status.FAILED or (check.name.startswith("quantize ") and check.status == Status.PASSED)
        for check in checks
    ):
        with verdicts.check("coverage"):
            raise Failed("no type was quantized and evaluated, so nothing is shown")
    if failed := [check for check in checks if check.status == Status.FAILED]:
        raise SmokeError(
            f"{len(failed)} of {len(checks)} smoke checks failed, first {failed[0].name}: {failed[0].detail}",
            "Do not ship these binaries. `patchkit smoke --types TYPE` repeats the test for one type.",
        )
    return checks


def _run(request: SmokeRequest, binaries: Binaries, verdicts: Verdicts) -> None:
    startup = None
    with verdicts.check("binaries") as outcome:
        startup = start_tools(binaries)
        outcome.detail = check_libraries(binaries, startup)
        _check_relocated(request, startup)
    if startup is None:
        return
    is_hip = _check_hip(request, binaries, startup, verdicts)
    library = None
    with verdicts.check("library types") as outcome:
        library = Library(binaries, startup)
        outcome.detail = f"{library.path.name} has {len(library.types)} types"
    quantized = [kind for kind in library.types.values() if kind.is_quantized] if library else []
    # The library's slowest types take seconds to set up, so that goes on beside the model's checks.
    with ThreadPoolExecutor(2) as pool:
        halves = ([kind for kind in quantized if kind.name.startswith("iq1") == side] for side in (True, False))
        conversions = [pool.submit(library.convert, half) for half in halves if library]
        try:
            Inference(request, binaries, startup, library.types if library else {}, is_hip, verdicts).run()
            problems = [problem for conversion in conversions if (problem := conversion.exception())]
        except BaseException:
            process.interrupt_all()
            raise
    for problem in problems:
        with verdicts.check("library conversions"):
            raise problem
    for kind in quantized:
        with verdicts.check(f"type {kind.name}") as outcome:
            assert library
            outcome.detail = library.check(kind)


def _check_relocated(request: SmokeRequest, startup: Startup) -> None:
    for path in startup.loaded:
        is_packed = (request.folder / path.name).exists() and request.is_self_contained
        if (is_packed and path.parent != request.folder) or (request.outside and path.is_relative_to(request.outside)):
            raise Failed(f"the package loads {path}, which is outside it")


def _check_hip(request: SmokeRequest, binaries: Binaries, startup: Startup, verdicts: Verdicts) -> bool:
    """Returns whether this is a HIP build."""
    try:
        library = find_hip_library(binaries, startup)
        if (library is None and (request.variant == "hipblas" or request.gpu_targets)) or (
            library and not library.targets
        ):
            raise Failed("the binaries hold no HIP code: this is not a ROCm build")
    except Failed as problem:
        with verdicts.check("code objects"):
            raise problem from None
        return False
    if library is None:
        return False
    served = served_targets(binaries, startup)
    for target in request.gpu_targets or library.targets:
        with verdicts.check(f"code object {target}") as outcome:
            outcome.detail = library.check_target(target)
        with verdicts.check(f"rocBLAS data {target}") as outcome:
            if not target.startswith("gfx") or "generic" in target:
                raise Skipped("this target names no one chip")
            if processor(target) not in served:
                cure = missing_data_cure(processor(target), served)
                verdicts.recorder.warning(
                    f"rocBLAS has no kernel data for {target}, so F16 products fail on it. {cure}"
                )
                raise Skipped("missing; see the warning")
            outcome.detail = "present"
    return True
