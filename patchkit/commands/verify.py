"""Every check that needs no GPU code in the binaries, for each AMD family."""

import os
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from patchkit.build.compile import compile_targets
from patchkit.build.folder import BuildFolder
from patchkit.build.host_only import FOLDER, ggml_targets, tool_targets
from patchkit.build.resources import cores
from patchkit.commands.apply import Modes, Run, checked_stages
from patchkit.errors import BuildError, SmokeError, UsageError
from patchkit.events import Listener, recording
from patchkit.ggml.gpus import ONE_OF_EACH_FAMILY, processor
from patchkit.patching.plan import Plan
from patchkit.preflight.files import check_files
from patchkit.project.checkout import CheckoutSession
from patchkit.project.jobs import PRESENT
from patchkit.project.options import Options, Stage, StrPath, as_list
from patchkit.project.session import Session
from patchkit.project.workdir import WorkDir
from patchkit.recipe.model import Job
from patchkit.results import Check, CheckKind, Report, Status
from patchkit.smoke.programs import PERPLEXITY, QUANTIZE, is_library
from patchkit.smoke.request import SmokeRequest
from patchkit.stages.preflight import preflight_stage
from patchkit.stages.remembered import WholeVerdict
from patchkit.stages.scan import require_layout
from patchkit.stages.smoke import checked_case, checked_types, request_for


def verify(
    recipe_or_tree: StrPath,
    options: Options | None = None,
    *,
    skip: Collection[str] = (),
    strict: bool = False,
    thorough: bool = False,
    types: Sequence[str] = (),
    kv_cache: Sequence[str] = (),
    case: str = "",
    operations_only: bool = False,
    fresh: bool = False,
    install_toolchain: bool = False,
    all_jobs: bool = False,
    discard_edits: bool = False,
    listener: Listener | None = None,
) -> Report:
    """Scan, compile the host side, and run the smoke test on simulated cards. A folder is never written to."""
    with recording(listener) as recorder:
        if os.path.isdir(recipe_or_tree):
            session: Session = CheckoutSession(recipe_or_tree, options or Options(), recorder)
        else:
            session = Session(recipe_or_tree, options, recorder)
        checks = Checks(
            checked_types(types), checked_types(kv_cache), checked_case(case), operations_only or bool(case), fresh
        )
        modes = Modes(
            until=Stage.SMOKE,
            skip=as_list(skip),
            strict=strict,
            thorough=thorough,
            install_toolchain=install_toolchain,
            all_jobs=all_jobs,
            discard_edits=discard_edits,
        )
        verify_session(session, modes, checks)
        return recorder.report


@dataclass(frozen=True)
class Checks:
    """Which are made."""

    types: tuple[str, ...] = ()
    kv_cache: tuple[str, ...] = ()
    case: tuple[str, ...] = ()
    is_of_operations_only: bool = False
    is_fresh: bool = False
    is_of_models_only: bool = False
    files: tuple[str, ...] = ()
    """With any, only these are compiled, and nothing is run."""


def verify_session(session: Session, modes: Modes, checks: Checks) -> None:
    if not session.recipe.build and not session.recipe.matrix:
        session.options = replace(session.options, variant=session.options.variant or "hipblas")
    checked_stages(session, modes)
    require_layout(session.prepare().tree)
    with session.work_dir() as work:
        _Verification(session, work, modes, checks).run()


class _Verification(Run):
    command = "verify"

    def __init__(self, session: Session, work: WorkDir, modes: Modes, checks: Checks) -> None:
        super().__init__(session, work, modes)
        self.checks = checks

    def jobs(self) -> list[Job]:
        jobs = [job for job in super().jobs() if job.build.variant == "hipblas"]
        if not jobs:
            raise UsageError("verify judges the hipblas variant, which this run does not build", "Use `apply`.")
        if any(job.build.commands for job in jobs):
            raise UsageError("verify needs a CMake build, and the recipe has `commands`", "Use `apply`.")
        return [_with_targets(job) for job in jobs]

    def build_job(self, job: Job) -> None:
        self.configure_and_finish(job)

    def build_folder(self, built: BuildFolder) -> BuildFolder:
        """One serves all targets, since the host code is the same for each."""
        return replace(built, folder=self.work.root / FOLDER / (built.job_id or "hipblas"), is_host_only=True)

    def finish(self, built: BuildFolder, plan: Plan) -> None:
        if self.checks.files:
            self._compile_files(built)
            return
        preflight_stage(self.session, built, plan, self.suspects, checks_every_file=False)
        request = self._request(built, plan)
        verdict = WholeVerdict(self.work, built, request, self.recorder)
        if not verdict.replay():
            self._build_and_test(built, request)
            verdict.keep()

    def _compile_files(self, built: BuildFolder) -> None:
        findings = check_files(self.checks.files, built, cores()).findings
        for finding in findings:
            self.recorder.add(finding)
        if findings:
            raise BuildError(f"{findings[0].file} does not compile")

    def _build_and_test(self, built: BuildFolder, request: SmokeRequest) -> None:
        from patchkit.smoke.run import run_smoke

        with self.recorder.stage("build"):
            self._compile(built, ggml_targets(built))
            if not any(map(is_library, built.binaries.glob("libggml*"))):  # a static ggml runs only in a program
                self._compile_tools(built)
        earlier = len(self.recorder.report.checks)
        try:
            with self.recorder.stage("smoke"):
                run_smoke(request, self.recorder)
        except SmokeError:
            checks = self.recorder.report.checks[earlier:]
            refused = [one for one in checks if one.kind == CheckKind.DEVICE_CODE and one.status == Status.FAILED]
            if refused:
                message = f"the GPU side does not compile for {', '.join(one.simulated for one in refused)}"
                raise BuildError(message, "Correct the errors above, and run it again.") from None
            raise
        _require_every_target(built.build.gpu_targets, self.recorder.report.checks[earlier:])

    def _request(self, built: BuildFolder, plan: Plan) -> SmokeRequest:
        checks = self.checks
        request = request_for(self.session, built, require_gpu=False)
        wanted = request.wanted.overruled(
            types=checks.types, kv_cache=checks.kv_cache, simulate=built.build.gpu_targets
        )
        only = f"--only {shlex.quote(built.job_id)}" if built.job_id else ""
        return replace(
            self.with_modes(request, plan),
            wanted=wanted,
            case=checks.case,
            is_fresh=checks.is_fresh,
            is_of_operations_only=checks.is_of_operations_only,
            is_of_models_only=checks.is_of_models_only,
            repeat=f"{self.session.command('verify', only)} --gpu-targets",
            build_tools=lambda: self._compile_tools(built),
        )

    def _compile_tools(self, built: BuildFolder) -> None:
        commanded = [command.run[0] for command in self.session.recipe.smoke.commands]
        if targets := tool_targets(built, [QUANTIZE, PERPLEXITY, *commanded]):
            self.recorder.info("compiling the host side of the programs")
            self._compile(built, targets)

    def _compile(self, built: BuildFolder, targets: list[str]) -> None:
        compile_targets(built, targets, self.session.options.jobs or cores(), self.recorder)


def _with_targets(job: Job) -> Job:
    """The cards of this machine say nothing of what a fork's users have."""
    build = job.build
    if build.gpu_targets and job.targets_from != PRESENT:
        return job
    if build.default_gpu_targets:
        targets, origin = build.default_gpu_targets, "default_gpu_targets in the recipe"
    else:
        targets = tuple(target for target in ONE_OF_EACH_FAMILY if target not in build.unsupported_gpu_targets)
        origin = "the default, one of each family"
    return replace(job, build=replace(build, gpu_targets=targets), targets_from=origin)


def _require_every_target(targets: Sequence[str], checks: Sequence[Check]) -> None:
    """Elsewhere a check that cannot be made is skipped. Here nothing would be left of the verdict."""
    kinds = (CheckKind.GPU_OPERATIONS, CheckKind.GPU_EXECUTION)
    for target in map(processor, targets):
        tried = [check for check in checks if check.kind in kinds and check.simulated == target]
        if not any(check.status == Status.PASSED for check in tried):
            why = tried[0].detail if tried else "the build has no ggml to run operations with"
            hint = "Name a program of the project under `smoke.commands`, or choose other --gpu-targets."
            raise SmokeError(f"nothing could be run for {target}: {why}", hint)
