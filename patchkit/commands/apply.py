"""Carries a recipe out, stage by stage."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from patchkit.build.folder import BuildFolder
from patchkit.errors import PatchkitError, ToolchainError, UsageError, suggest
from patchkit.events import Listener, recording
from patchkit.package import PackageFormat
from patchkit.patching.plan import Plan
from patchkit.project.builds import build_name, noting_failure
from patchkit.project.jobs import all_matrix_jobs, settle_job
from patchkit.project.options import SKIPPABLE, STAGES, Options, Stage, StrPath, as_list
from patchkit.project.session import Session
from patchkit.project.use import keep_earlier_builds
from patchkit.project.workdir import WorkDir
from patchkit.recipe.build import PORTABLE, check_build
from patchkit.recipe.model import Job
from patchkit.results import Check, CheckKind, Report, Status
from patchkit.smoke.request import SmokeRequest
from patchkit.stages.build import build_stage, configure_stage
from patchkit.stages.patch import patch_stage
from patchkit.stages.preflight import preflight_stage
from patchkit.stages.scan import Suspects, fail_on, fix_hint, report, scan_stage, suspect_stage
from patchkit.stages.smoke import request_for, simulation_asked_for, smoke_stage, tools_to_build
from patchkit.stages.toolchain import expected_for, may_be_replaced, toolchain_stage
from patchkit.stages.use import compare_kernels, history_of_build_in_use, use_stage
from patchkit.syntax.cmake.defines import layered
from patchkit.toolchain.model import Toolchain


def apply(
    recipe: StrPath,
    options: Options | None = None,
    *,
    until: str | None = None,
    skip: Collection[str] = (),
    strict: bool = False,
    install_toolchain: bool = False,
    require_gpu: bool = False,
    all_jobs: bool = False,
    discard_edits: bool = False,
    bundle_rocm: bool = False,
    fix: bool = False,
    format: str = PackageFormat.ARCHIVE,
    simulate: Sequence[str] = (),
    no_simulate: bool = False,
    thorough: bool = False,
    listener: Listener | None = None,
) -> Report:
    """Fetch, patch, scan, preflight, build and smoke test. `until` stops earlier, or goes on to "package"."""
    with recording(listener) as recorder:
        session = Session(recipe, options, recorder)
        modes = Modes(
            until=until,
            skip=as_list(skip),
            strict=strict,
            thorough=thorough,
            install_toolchain=install_toolchain,
            require_gpu=require_gpu,
            all_jobs=all_jobs,
            discard_edits=discard_edits,
            bundle_rocm=bundle_rocm,
            fix=fix,
            format=format,
            simulate=simulation_asked_for(simulate, no_simulate),
        )
        # Bad flags are refused before a download. All is settled again once this run has its turn.
        stages = checked_stages(session, modes)
        _refuse_idle_flags(modes, stages)
        _jobs(session, all_jobs)
        fetched = session.prepare()
        if Stage.PACKAGE in stages:
            fetched.tree.require_whole("a package")
            from patchkit.stages.package import FORMATS

            FORMATS[format](session)  # a source that does not suit the format is refused before the build
        if Stage.PATCH in stages:
            with session.work_dir() as work:
                Run(session, work, modes).run()
        return recorder.report


@dataclass(frozen=True)
class Modes:
    """The arguments of `apply` that are its own."""

    until: str | None
    skip: Sequence[str]
    strict: bool
    thorough: bool
    install_toolchain: bool
    all_jobs: bool
    discard_edits: bool
    require_gpu: bool = False
    bundle_rocm: bool = False
    fix: bool = False
    format: str = PackageFormat.ARCHIVE
    simulate: tuple[str, ...] | None = None


def checked_stages(session: Session, modes: Modes) -> tuple[Stage, ...]:
    """Up to the last one, the skipped ones included: a skipped preflight is still configured for."""
    for name in modes.skip:
        if name not in SKIPPABLE:
            raise UsageError(f"--skip: '{name}' is not a valid stage here", suggest(name, SKIPPABLE))
    if modes.until and modes.until not in STAGES:
        raise UsageError(f"--until: '{modes.until}' is not a valid stage here", suggest(modes.until, STAGES))
    recipe = session.recipe
    names_a_build = recipe.build or session.options.variant or session.options.only or modes.all_jobs
    if modes.until:
        last = Stage(modes.until)
    elif names_a_build or recipe.matrix:
        last = Stage.SMOKE
    else:
        last = Stage.SCAN
    stages = STAGES[: STAGES.index(last) + 1]
    if Stage.PREFLIGHT in stages and not names_a_build:
        hint = "Choose with --only JOB or --all." if recipe.matrix else "Add `build`, or give --variant."
        raise UsageError(f"{recipe.path} does not say what to build", hint)
    return stages


def _refuse_idle_flags(modes: Modes, stages: Sequence[Stage]) -> None:
    if modes.require_gpu and Stage.SMOKE not in stages:
        raise UsageError("--require-gpu is checked by the smoke stage, which this run omits", "Drop one of the two.")
    if modes.simulate and Stage.SMOKE not in stages:
        raise UsageError("--simulate is for the smoke stage, which this run omits", "Drop one of the two.")
    if modes.thorough and Stage.SMOKE not in stages:
        raise UsageError("--thorough is for the smoke stage, which this run omits", "Drop one of the two.")
    if modes.fix and (Stage.SCAN not in stages or Stage.SCAN in modes.skip):
        raise UsageError("--fix is done by the scan stage, which this run omits", "Drop one of the two.")
    if modes.bundle_rocm and Stage.PACKAGE not in stages:
        raise UsageError("--bundle-rocm is for packages", "Add --until package.")
    if modes.format not in list(PackageFormat):
        raise UsageError(f"--format: unknown format '{modes.format}'", suggest(modes.format, PackageFormat))
    if modes.format != PackageFormat.ARCHIVE and Stage.PACKAGE not in stages:
        raise UsageError("--format is for packages", "Add --until package.")


def _jobs(session: Session, all_jobs: bool) -> list[Job]:
    if not all_jobs:
        return [settle_job(session.recipe, session.options)]
    if session.options.only:
        raise UsageError("--all and --only exclude each other", "Drop one of the two.")
    return [settle_job(session.recipe, session.options, job) for job in all_matrix_jobs(session.recipe)]


class Run:
    """`verify` goes the same way until the build is configured."""

    command = "apply"

    def __init__(self, session: Session, work: WorkDir, modes: Modes) -> None:
        self.session = session
        self.recorder = session.recorder
        self.work = work
        self.modes = modes
        self.stages = checked_stages(session, modes)
        self.suspects: Suspects | None = None

    def jobs(self) -> list[Job]:
        return _jobs(self.session, self.modes.all_jobs)

    def run(self) -> None:
        jobs = self.jobs()
        if self.modes.all_jobs:
            self._every_job(jobs)
        else:
            self._one_job(jobs[0])

    def _every_job(self, jobs: list[Job]) -> None:
        """One after another, each with all of -j, so that later jobs find the shared objects in the cache."""
        failures: list[PatchkitError] = []
        summary = []
        for number, job in enumerate(jobs, 1):
            self.recorder.begin_job(job.id, f"job {number} of {len(jobs)}: {job.id}")
            started = time.monotonic()
            try:
                self._one_job(job)
            except PatchkitError as error:
                failures.append(error)
                self.recorder.info("\n".join(filter(None, [f"failed: {error.message}", error.detail, error.hint])))
                summary.append(Check("job", Status.FAILED, error.message, job.id, CheckKind.JOB))
            else:
                seconds = time.monotonic() - started
                summary.append(Check("job", Status.PASSED, f"{seconds:.0f} s", job.id, CheckKind.JOB))
        self.recorder.begin_job("", "jobs")
        for check in summary:
            self.recorder.add(check)
        if failures:
            again = self.session.command(self.command, "--only JOB")
            raise type(failures[0])(f"{len(failures)} of {len(jobs)} jobs failed", f"Repeat one with `{again}`.")

    def _one_job(self, job: Job) -> None:
        if Stage.PREFLIGHT in self.stages:
            self.build_job(job)
        else:
            self._scan(job, self._patch(job))

    def build_job(self, job: Job) -> None:
        keep_earlier_builds(self.work)
        has_name = job.build.variant != "hipblas" or job.build.gpu_targets  # or no later run would clear the failure
        with noting_failure(self.work, build_name(job)) if has_name else nullcontext():
            self.configure_and_finish(job)

    def configure_and_finish(self, job: Job) -> None:
        if Stage.PACKAGE in self.stages:
            job = replace(job, build=replace(job.build, cmake=layered(PORTABLE, job.build.cmake)))
        check_build(job.build, UsageError)  # beside a matrix, `build` alone was not checked when it was read
        with self._reporting_untried_suspects():
            built, plan = self._prepare_build(job)
            configure_stage(self.session, built)
        self.finish(built, plan)

    def build_folder(self, built: BuildFolder) -> BuildFolder:
        return built

    def finish(self, built: BuildFolder, plan: Plan) -> None:
        if built.build.variant == "hipblas":
            preflight_stage(self.session, built, plan, self.suspects, Stage.PREFLIGHT not in self.modes.skip)
        if Stage.BUILD in self.stages:
            tools = tools_to_build(built, Stage.PACKAGE in self.stages, self.session.recipe.smoke.commands)
            build_stage(self.session, self.work, built, tools)
            compare_kernels(self.work, built, self.recorder)
        if Stage.SMOKE in self.stages:
            self._test(built, plan)
        elif Stage.BUILD in self.stages:
            use_stage(self.session, self.work, built, history=None)

    @contextmanager
    def _reporting_untried_suspects(self) -> Iterator[None]:
        """Where the compiler turns out to be out of reach, the text has the last word after all."""
        self.suspects = None
        try:
            yield
        except PatchkitError as error:
            if self.suspects is None:
                raise
            errors = report(self.suspects.take(), (), self.recorder)
            if errors and isinstance(error, ToolchainError):
                self.recorder.notice(f"the compiler could not be asked: {error.message}. {error.hint}")
                fail_on(len(errors), self.suspects.hint)
            raise

    def _checks_hip(self, stage: Stage, job: Job) -> bool:
        return job.build.variant == "hipblas" and stage in self.stages and stage not in self.modes.skip

    def _prepare_build(self, job: Job) -> tuple[BuildFolder, Plan]:
        """The tree comes first, so that a stale patch is found without waiting for a toolchain to install."""
        # Cures wait for the compiler that checks them, and no scan speaks for a ROCm that is about to be replaced.
        scans_later = self.modes.fix
        if job.build.variant == "hipblas":
            expected = expected_for(self.session, job)
            job = _judged_for(job, expected)
            if self.modes.install_toolchain and may_be_replaced(expected, job):
                scans_later = True
        plan = self._patch(job)
        if not scans_later:
            plan = self._scan(job, plan)
        toolchain = toolchain_stage(
            self.session, job, may_install=self.modes.install_toolchain, require_gpu=self.modes.require_gpu
        )
        if job.build.variant == "hipblas" and toolchain.rocm != job.rocm:
            # The patches and the scan were judged for another ROCm, or for none.
            job = _judged_for(job, toolchain)
            self.recorder.forget_job_patches()
            self.recorder.forget_job_findings()
            plan = self._scan(job, self._patch(job))
        elif scans_later:
            plan = self._scan(job, plan)
        folder = self.work.root / "build" / build_name(job)
        return self.build_folder(BuildFolder(job.build, toolchain, self.work.src, folder, job.id)), plan

    def _patch(self, job: Job) -> Plan:
        return patch_stage(
            self.session, self.work, job.setting, strict=self.modes.strict, discard_edits=self.modes.discard_edits
        )

    def _scan(self, job: Job, plan: Plan) -> Plan:
        """Returns the plan with any cures in it."""
        if not self._checks_hip(Stage.SCAN, job):
            return plan
        is_settled = False
        if self.modes.fix:
            plan, is_settled = self._fix(job, plan)
        if is_settled:
            return plan
        hint = fix_hint(self.session.command("scan", "--fix"))
        arguments = (plan.tree, job.setting, self.session.recipe.waivers, self.recorder, hint)
        if Stage.PREFLIGHT in self.stages:
            self.suspects = suspect_stage(*arguments, job.build.rocm)
        else:
            scan_stage(*arguments, wanted_rocm=job.build.rocm)
        return plan

    def _fix(self, job: Job, plan: Plan) -> tuple[Plan, bool]:
        """The plan with the cures, and whether no error is left for the configured build to judge."""
        from patchkit.stages.fix import fail_on_uncured, fix_stage

        session = self.session
        fixed = fix_stage(
            plan.tree,
            job.setting,
            session.recipe.waivers,
            self.recorder,
            wanted_rocm=job.build.rocm,
            use_compiler=self._checks_hip(Stage.PREFLIGHT, job),
            jobs=session.options.jobs,
        )
        if fixed.patches:
            project = session.project()
            project.add(fixed.patches)
            project.commit()
            session.reread()
            self.recorder.forget_job_patches()
            plan = self._patch(job)
        if fixed.errors and not fixed.is_confirmed and Stage.PREFLIGHT in self.stages:
            self.recorder.forget_job_findings()
            return plan, False
        fail_on_uncured(fixed.errors, session.command)
        return plan, True

    def with_modes(self, request: SmokeRequest, plan: Plan) -> SmokeRequest:
        patched = tuple(plan.tree.changes)
        return replace(request, is_strict=self.modes.strict, is_thorough=self.modes.thorough, patched=patched)

    def _test(self, built: BuildFolder, plan: Plan) -> None:
        request = request_for(self.session, built, require_gpu=self.modes.require_gpu, simulate=self.modes.simulate)
        history = history_of_build_in_use(self.work, built)
        smoke_stage(replace(self.with_modes(request, plan), history=history), self.recorder)
        use_stage(self.session, self.work, built, history)
        if Stage.PACKAGE in self.stages:
            from patchkit.stages.package import FORMATS
            from patchkit.stages.package.run import package_stage

            packer = FORMATS[self.modes.format](self.session)
            with self.recorder.stage("package"):
                package_stage(self.session, packer, plan, built, request, self.modes.bundle_rocm)
            self.work.record_packages(map(Path, self.recorder.report.packages))


def _judged_for(job: Job, toolchain: Toolchain | None) -> Job:
    if toolchain is None:
        return job
    return replace(job, rocm=toolchain.rocm)
