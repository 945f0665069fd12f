"""Carries a recipe out, stage by stage."""

import time
from collections.abc import Collection
from dataclasses import dataclass, replace

from patchkit.build.folder import BuildFolder
from patchkit.errors import PatchkitError, UsageError, suggest
from patchkit.events import Listener, recording
from patchkit.patching.plan import Plan
from patchkit.project.builds import build_name
from patchkit.project.jobs import PORTABLE, all_matrix_jobs, settle_job
from patchkit.project.options import SKIPPABLE, STAGES, Options, StrPath, as_list
from patchkit.project.session import Session
from patchkit.project.workdir import WorkDir
from patchkit.recipe.model import Job
from patchkit.results import Check, CheckKind, Report, Status
from patchkit.stages.build import build_stage, configure_stage
from patchkit.stages.preflight import preflight_stage
from patchkit.stages.scan import scan_stage
from patchkit.stages.smoke import request_for, smoke_stage, tools_to_build
from patchkit.stages.toolchain import toolchain_stage
from patchkit.support.files import shown
from patchkit.support.wording import listed
from patchkit.syntax.cmake.defines import layered
from patchkit.toolchain.select import likely_rocm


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
    listener: Listener | None = None,
) -> Report:
    """Fetch, patch, scan, preflight, build and smoke test. `until` stops earlier, or goes on to "package"."""
    with recording(listener) as recorder:
        session = Session(recipe, options, recorder)
        stages = _stages(session, until, as_list(skip), all_jobs)
        if require_gpu and "smoke" not in stages:
            raise UsageError(
                "--require-gpu is checked by the smoke stage, which this run omits", "Drop one of the two."
            )
        if bundle_rocm and "package" not in stages:
            raise UsageError("--bundle-rocm is for packages", "Add --until package.")
        if all_jobs and session.options.only:
            raise UsageError("--all and --only exclude each other", "Drop one of the two.")
        _jobs(session, all_jobs)  # bad flags are refused before a download
        session.prepare()
        if "patch" in stages:
            with session.work_dir() as work:
                stages = _stages(session, until, as_list(skip), all_jobs)
                run = _Run(session, work, stages, strict, install_toolchain, require_gpu, discard_edits, bundle_rocm)
                jobs = _jobs(session, all_jobs)
                run.every_job(jobs) if all_jobs else run.one_job(jobs[0])
        return recorder.report


def _jobs(session: Session, all_jobs: bool) -> list[Job]:
    if all_jobs:
        return [settle_job(session.recipe, session.options, job) for job in all_matrix_jobs(session.recipe)]
    return [settle_job(session.recipe, session.options)]


def _stages(session: Session, until: str | None, skip: Collection[str], all_jobs: bool) -> list[str]:
    for name, allowed, flag in [(until, STAGES, "--until"), *((name, SKIPPABLE, "--skip") for name in skip)]:
        if name and name not in allowed:
            raise UsageError(f"{flag}: '{name}' is not a stage that it takes", suggest(name, allowed))
    options = session.options
    builds = session.recipe.build or options.variant or options.only or all_jobs
    last = STAGES.index(until or ("smoke" if builds or session.recipe.matrix else "scan"))
    if not builds and last > STAGES.index("scan"):
        hint = "Choose with --only JOB or --all." if session.recipe.matrix else "Add `build`, or give --variant."
        raise UsageError(f"{session.recipe.path} does not say what to build", hint)
    return [stage for stage in STAGES[: last + 1] if stage not in skip] + ["configure"] * (
        last >= STAGES.index("preflight")
    )


@dataclass
class _Run:
    session: Session
    work: WorkDir
    stages: list[str]
    strict: bool
    install_toolchain: bool
    require_gpu: bool
    discard_edits: bool
    bundle_rocm: bool

    def __post_init__(self) -> None:
        self.recorder = self.session.recorder
        self.compiles = "configure" in self.stages

    def every_job(self, jobs: list[Job]) -> None:
        """One after another, each with all of -j, so that later jobs find the shared objects in the cache."""
        failures: list[PatchkitError] = []
        summary = []
        for number, job in enumerate(jobs, 1):
            self.recorder.begin_job(job.id, f"job {number} of {len(jobs)}: {job.id}")
            started = time.monotonic()
            try:
                self.one_job(job)
                summary.append(
                    Check("job", Status.PASSED, f"{time.monotonic() - started:.0f} s", job.id, CheckKind.JOB)
                )
            except PatchkitError as error:
                failures.append(error)
                self.recorder.info("\n".join(filter(None, [f"failed: {error.message}", error.detail, error.hint])))
                summary.append(Check("job", Status.FAILED, error.message, job.id, CheckKind.JOB))
        self.recorder.begin_job("", "jobs")
        for check in summary:
            self.recorder.add(check)
        if failures:
            again = self.session.command("apply", "--only JOB")
            raise type(failures[0])(f"{len(failures)} of {len(jobs)} jobs failed", f"Repeat one with `{again}`.")

    def one_job(self, job: Job) -> None:
        is_hip = job.build.variant == "hipblas"
        if "package" in self.stages:
            job = replace(job, build=replace(job.build, cmake=layered(PORTABLE, job.build.cmake)))
        if is_hip and self.compiles:
            job = replace(job, rocm=likely_rocm(job.build.rocm) or job.rocm)
        plan = self._prepare_tree(job)
        if not self.compiles:
            return
        compilers = toolchain_stage(self.session, job, may_install=self.install_toolchain, require_gpu=self.require_gpu)
        if is_hip and compilers.toolchain.rocm != job.rocm:
            job = replace(job, rocm=compilers.toolchain.rocm)
            if any("rocm" in step.metadata.when for patch in self.session.patches for step in patch.steps):
                self.recorder.forget_job_results()
                plan = self._prepare_tree(job)
        built = BuildFolder(job.build, compilers, self.work.src, self.work.root / "build" / build_name(job), job.id)
        self._compile(built, plan)
        if "smoke" in self.stages:
            self._test(built, plan)

    def _prepare_tree(self, job: Job) -> Plan:
        with self.recorder.stage("patch"):
            plan = self.session.plan(job.setting, self.strict)
            written, extra = self.work.sync(self.session.fetched.tree, plan.tree.changes, self.discard_edits)
            self.recorder.info(f"{shown(self.work.src)}: " + (f"{written} files written" if written else "up to date"))
            if extra:
                self.recorder.warning(
                    f"the work tree has files that no patch makes, and a build may use: {listed(extra)}"
                )
        if "scan" in self.stages and job.build.variant == "hipblas":
            fix_command = self.session.command("scan", "--fix")
            scan_stage(plan.tree, job.setting, self.session.recipe.waivers, self.recorder, fix_command)
        return plan

    def _compile(self, built: BuildFolder, plan: Plan) -> None:
        configure_stage(self.session, built)
        if "preflight" in self.stages and built.build.variant == "hipblas":
            preflight_stage(self.session, built, plan)
        if "build" in self.stages:
            build_stage(self.session, self.work, built, tools_to_build(built, "package" in self.stages))

    def _test(self, built: BuildFolder, plan: Plan) -> None:
        request = request_for(self.session, built, require_gpu=self.require_gpu)
        smoke_stage(request, self.recorder)
        if "package" in self.stages:
            from patchkit.stages.package import package_stage

            with self.recorder.stage("package"):
                package_stage(self.session, plan, built, request, self.bundle_rocm)
