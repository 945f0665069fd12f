"""Chooses, and if need be installs, the toolchain of a job."""

import os

from patchkit.errors import ToolchainError, UsageError
from patchkit.events import Recorder
from patchkit.ggml.gpus import TARGET_HINT, processor
from patchkit.project.builds import toolchain_in_use
from patchkit.project.session import Session
from patchkit.recipe.build import Build
from patchkit.recipe.model import Job
from patchkit.support.wording import listed
from patchkit.toolchain.build_tools import can_complete, fetch_build_tools, missing_tools
from patchkit.toolchain.cards import access_problems, choose_cards, override_warnings, present_targets
from patchkit.toolchain.discover import expected_toolchain, unserved
from patchkit.toolchain.install import install
from patchkit.toolchain.kernel_data import missing_data_cure, toolchain_targets
from patchkit.toolchain.model import Toolchain, require_supported_machine
from patchkit.toolchain.probe import TRIAL_TARGET
from patchkit.toolchain.providers import Request
from patchkit.toolchain.select import prove, select
from patchkit.toolchain.store import Vendor, lacking_packages, stored_toolchains
from patchkit.toolchain.versions import minor_version


def expected_for(session: Session, job: Job) -> Toolchain | None:
    """The ROCm that `toolchain_stage` is going to choose, if it is at hand. No compiler is started."""
    return expected_toolchain(job.build.rocm, job.build.gpu_targets, toolchain_in_use(session, job), session.recorder)


def may_be_replaced(expected: Toolchain | None, job: Job) -> bool:
    """Whether --install-toolchain is going to look for another ROCm, for its kernel data."""
    if expected is None or os.environ.get("ROCM_PATH"):
        return False
    return bool(unserved(expected, job.build.gpu_targets))


def toolchain_stage(session: Session, job: Job, *, may_install: bool, require_gpu: bool) -> Toolchain:
    build = job.build
    recorder = session.recorder
    with recorder.stage("toolchain"):
        require_supported_machine()
        if build.variant == "hipblas":
            _check_targets(job, recorder)
        if may_install:
            toolchain = _select_or_install(session, job)
        else:
            toolchain = _select(session, job)
        toolchain = _with_packages(session, job, toolchain, may_install)
        recorder.info(str(toolchain))
        recorder.report.toolchain = toolchain.to_json()
        if build.variant == "hipblas":
            _check_hardware(toolchain, build, require_gpu, recorder)
    return toolchain


def _check_targets(job: Job, recorder: Recorder) -> None:
    build = job.build
    if not build.gpu_targets:
        raise UsageError("no GPU target is named, and no AMD GPU is present", f"Give --gpu-targets. {TARGET_HINT}")
    recorder.info(f"GPU targets: {', '.join(build.gpu_targets)} (from {job.targets_from})")
    for warning in override_warnings():
        recorder.warning(warning)
    reasons = build.unsupported_gpu_targets
    refusals = []
    for target in build.gpu_targets:
        if reason := reasons.get(target) or reasons.get(processor(target)):
            refusals.append(f"{target}: {reason}")
    if refusals:
        raise UsageError(
            f"the recipe does not support {refusals[0]}",
            "Choose other --gpu-targets. To try anyway, take it out of `unsupported_gpu_targets` in the recipe.",
            "\n".join(refusals[1:]),
        )


def _select(session: Session, job: Job) -> Toolchain:
    build = job.build
    return select(build.variant, build.rocm, build.gpu_targets, session.recorder, toolchain_in_use(session, job))


def _select_or_install(session: Session, job: Job) -> Toolchain:
    if session.options.offline:
        try:
            return _select(session, job)
        except ToolchainError as error:
            raise ToolchainError(error.message, "Run it once without --offline.", error.detail) from None
    if _builds_on_host(job, session):
        fetch_build_tools(session.recorder)
    # Beside ROCM_PATH no other ROCm would be used. For cuda, no toolchain has nvcc.
    if job.build.variant == "hipblas" and not os.environ.get("ROCM_PATH"):
        _install_rocm(session, job)
    elif job.build.variant == "cpu" and missing_tools(Toolchain()) and not stored_toolchains(Vendor.DEBIAN):
        install(Request(vendor=Vendor.DEBIAN), session.recorder)  # only a Debian root brings a C++ compiler
    return _select(session, job)


def _install_rocm(session: Session, job: Job) -> None:
    """A ROCm that works for some target is only replaced by one with more kernel data."""
    build = job.build
    at_hand = None
    for targets in (build.gpu_targets, (TRIAL_TARGET,)):
        try:
            at_hand = select(build.variant, build.rocm, targets, session.recorder, toolchain_in_use(session, job))
            break
        except ToolchainError as error:
            refusal = error
    if at_hand is None:
        session.recorder.info(refusal.message)
    install(Request(build.rocm, build.gpu_targets), session.recorder, at_hand)


def _with_packages(session: Session, job: Job, chosen: Toolchain, may_install: bool) -> Toolchain:
    """The same ROCm, in a root that has the recipe's `packages`."""
    packages = job.build.packages
    lacking = lacking_packages(chosen, packages)
    if not lacking:
        return chosen
    rocm = minor_version(chosen.rocm)
    roots = [root for root in stored_toolchains(Vendor.DEBIAN) if minor_version(root.rocm) == rocm]
    found = next((root for root in roots if not lacking_packages(root, packages)), None)
    if found is None:
        if not may_install or session.options.offline:
            hint = "Run it with --install-toolchain, and without --offline."
            raise ToolchainError(f"the private toolchain lacks {listed(lacking)}, which the recipe needs", hint)
        found = install(Request(rocm, vendor=Vendor.DEBIAN, packages=packages), session.recorder)
    if job.build.variant == "hipblas":
        return prove(found, job.build.rocm, job.build.gpu_targets)
    return found


def _builds_on_host(job: Job, session: Session) -> bool:
    """Whether it would, given CMake and Ninja."""
    toolchain: Toolchain | None = Toolchain()
    if job.build.variant == "hipblas":
        toolchain = expected_for(session, job)
    return toolchain is not None and can_complete(toolchain)


def _check_hardware(toolchain: Toolchain, build: Build, require_gpu: bool, recorder: Recorder) -> None:
    """What would keep the build from running, said before the time is spent on it."""
    choice = choose_cards(build.gpu_targets)
    problems = access_problems()
    for target in unserved(toolchain, build.gpu_targets):
        cure = missing_data_cure(target, toolchain_targets(toolchain))
        problem = f"the rocBLAS of ROCm {toolchain.rocm} has no kernel data for {target}, and aborts on it. {cure}"
        if any(card.target == target for card in choice.used):
            problems.append(problem)
        else:
            recorder.warning(problem)
    for left_out in choice.left_out:
        recorder.notice(str(left_out))
    if present_targets() and not choice.used:
        problems.append(f"this machine's {present_targets()[0]} is not among the targets. Add it with --gpu-targets.")
    if require_gpu and problems:
        raise ToolchainError(f"--require-gpu: {problems[0]}", detail="\n".join(problems[1:]))
    for problem in problems:
        recorder.warning(problem)
    if require_gpu and not choice.used:
        recorder.warning("no AMD GPU is present and visible, so --require-gpu will fail the smoke test")
