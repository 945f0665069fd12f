"""Chooses, and if need be installs, the toolchain of a job."""

from patchkit.errors import ToolchainError, UsageError
from patchkit.events import Recorder
from patchkit.ggml.gpus import TARGET_HINT
from patchkit.project.session import Session
from patchkit.recipe.model import Job
from patchkit.toolchain.cards import card_problems, find_cards
from patchkit.toolchain.select import Compilers, select


def toolchain_stage(session: Session, job: Job, *, may_install: bool, require_gpu: bool) -> Compilers:
    build, recorder = job.build, session.recorder
    with recorder.stage("toolchain"):
        if build.variant == "hipblas":
            if not build.gpu_targets:
                raise UsageError(
                    "no GPU target is named, and no AMD GPU is present",
                    f"Give --gpu-targets. {TARGET_HINT}",
                )
            recorder.info(f"GPU targets: {', '.join(build.gpu_targets)} (from {job.targets_from})")
        try:
            compilers = select(build.variant, build.rocm, build.gpu_targets, recorder)
        except ToolchainError:
            if not may_install or build.variant == "cuda":
                raise
            _install(session)
            compilers = select(build.variant, build.rocm, build.gpu_targets, recorder)
        recorder.info(str(compilers.toolchain))
        recorder.report.toolchain = compilers.toolchain.to_json()
        if build.variant == "hipblas":
            _check_cards(compilers, job, require_gpu, recorder)
    return compilers


def _install(session: Session) -> None:
    from patchkit.toolchain.discover import private_toolchains
    from patchkit.toolchain.install import install

    if session.options.offline and not private_toolchains():
        raise ToolchainError("the toolchain is not in the cache", "Run it once without --offline.")
    install(session.recorder)


def _check_cards(compilers: Compilers, job: Job, require_gpu: bool, recorder: Recorder) -> None:
    problems = card_problems(compilers.toolchain, job.build.gpu_targets)
    if require_gpu and problems:
        raise ToolchainError(f"--require-gpu: {problems[0]}", detail="\n".join(problems[1:]))
    for problem in problems:
        recorder.warning(problem)
    if require_gpu and not find_cards():
        recorder.warning("no AMD GPU is present, so --require-gpu will fail the smoke test")
