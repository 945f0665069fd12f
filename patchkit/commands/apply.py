"""Carries a recipe out, stage by stage."""

import time
from collections.abc import Collection
from dataclasses import dataclass, replace

from patchkit.build.compile import choose_targets, compile_targets
from patchkit.build.compile_commands import read_gpu_commands
from patchkit.build.configure import configure
from patchkit.build.folder import BuildFolder
from patchkit.build.resources import cores
from patchkit.errors import PatchkitError, ToolchainError, UsageError, suggest
from patchkit.events import Listener, recording
from patchkit.ggml.gpus import TARGET_HINT
from patchkit.patching.plan import Plan
from patchkit.preflight.run import Preflight
from patchkit.project.builds import build_name, forget_build, record_build
from patchkit.project.jobs import Job, all_matrix_jobs, settle_job
from patchkit.project.options import SKIPPABLE, STAGES, Options, StrPath
from patchkit.project.session import Session
from patchkit.project.workdir import WorkDir, listed
from patchkit.results import Check, Report, Status
from patchkit.smoke.binaries import BACKEND_OPS, PERPLEXITY, QUANTIZE
from patchkit.smoke.request import SmokeRequest
from patchkit.stages.scan import scan_stage
from patchkit.stages.smoke import smoke_stage
from patchkit.support.files import shown
from patchkit.toolchain.cards import card_problems, find_cards
from patchkit.toolchain.select import Compilers, likely_rocm, select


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
        stages = _stages(session, until, skip, all_jobs)
        if require_gpu and "smoke" not in stages:
            raise UsageError(
                "--require-gpu is checked by the smoke stage, which this run omits", "Drop one of the two."
            )
        if bundle_rocm and "package" not in stages:
            raise UsageError("--bundle-rocm is for packages", "Add --until package.")
        if all_jobs and session.options.only:
            raise UsageError("--all and --only exclude each other", "Drop one of the two.")
        wanted = all_matrix_jobs(session.recipe) if all_jobs else [None]
        jobs = [settle_job(session.recipe, session.options, job) for job in wanted]
        session.prepare()
        if "patch" in stages:
            with session.work_dir() as work:
                run = _Run(session, work, stages, strict, install_toolchain, require_gpu, discard_edits, bundle_rocm)
                run.every_job(jobs) if all_jobs else run.one_job(jobs[0])
        return recorder.report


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
            self.recorder.begin_job(job.matrix_id, f"job {number} of {len(jobs)}: {job.matrix_id}")
            started = time.monotonic()
            try:
                self.one_job(job)
                summary.append(Check("job", Status.PASSED, f"{time.monotonic() - started:.0f} s", job.matrix_id))
            except PatchkitError as error:
                failures.append(error)
                self.recorder.info("\n".join(filter(None, [f"failed: {error.message}", error.detail, error.hint])))
                summary.append(Check("job", Status.FAILED, error.message, job.matrix_id))
        self.recorder.begin_job("", "jobs")
        for check in summary:
            self.recorder.add(check)
        if failures:
            again = self.session.command("apply", "--only JOB")
            raise type(failures[0])(f"{len(failures)} of {len(jobs)} jobs failed", f"Repeat one with `{again}`.")

    def one_job(self, job: Job) -> None:
        is_hip = job.build.variant == "hipblas"
        if "package" in self.stages:
            job = replace(job, build=replace(job.build, cmake={"GGML_NATIVE": "OFF", **job.build.cmake}))
        if is_hip and self.compiles:
            job = replace(job, rocm=likely_rocm(job.build.rocm) or job.rocm)
        plan = self._prepare_tree(job)
        if not self.compiles:
            return
        compilers = self._toolchain(job)
        if is_hip and compilers.toolchain.rocm != job.rocm:
            job = replace(job, rocm=compilers.toolchain.rocm)
            if any("rocm" in step.metadata.when for patch in self.session.patches for step in patch.steps):
                self.recorder.forget_job_results()
                plan = self._prepare_tree(job)
        built = BuildFolder(job.build, compilers, self.work.src, self.work.root / "build" / build_name(job))
        with self.work.expecting_generated_files():
            self._compile(job, built, plan)
        if "smoke" in self.stages:
            self._test(job, built, plan)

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

    def _toolchain(self, job: Job) -> Compilers:
        build, recorder = job.build, self.recorder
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
                if not self.install_toolchain or build.variant == "cuda":
                    raise
                self._install()
                compilers = select(build.variant, build.rocm, build.gpu_targets, recorder)
            recorder.info(str(compilers.toolchain))
            recorder.report.toolchain = compilers.toolchain.to_json()
            if build.variant == "hipblas":
                self._check_cards(compilers, job)
        return compilers

    def _install(self) -> None:
        from patchkit.toolchain.discover import private_toolchains
        from patchkit.toolchain.install import install

        if self.session.options.offline and not private_toolchains():
            raise ToolchainError("the toolchain is not in the cache", "Run it once without --offline.")
        install(self.recorder)

    def _check_cards(self, compilers: Compilers, job: Job) -> None:
        problems = card_problems(compilers.toolchain, job.build.gpu_targets)
        if self.require_gpu and problems:
            raise ToolchainError(f"--require-gpu: {problems[0]}", detail="\n".join(problems[1:]))
        for problem in problems:
            self.recorder.warning(problem)
        if self.require_gpu and not find_cards():
            self.recorder.warning("no AMD GPU is present, so --require-gpu will fail the smoke test")

    def _compile(self, job: Job, built: BuildFolder, plan: Plan) -> None:
        jobs = self.session.options.jobs or cores()
        with self.recorder.stage("configure"):
            configure(built, self.recorder)
            may_meet_gpu = job.build.variant == "cuda" or (
                job.build.variant == "hipblas" and ("package" in self.stages or find_cards())
            )
            targets = choose_targets(built, [QUANTIZE, PERPLEXITY, *([BACKEND_OPS] if may_meet_gpu else [])])
        if "preflight" in self.stages and job.build.variant == "hipblas":
            with self.recorder.stage("preflight"):
                commands = read_gpu_commands(built.folder / "compile_commands.json")
                Preflight(built.toolchain, built.source, self.recorder).run(commands, plan.tree.changes, jobs)
        if "build" in self.stages:
            forget_build(self.work, built.folder.name)
            with self.recorder.stage("build"):
                compile_targets(built, targets, jobs, self.recorder)
            record_build(self.work, job, built)
            self.recorder.report.binaries = str(built.binaries)

    def _test(self, job: Job, built: BuildFolder, plan: Plan) -> None:
        wanted = self.session.recipe.smoke
        request = SmokeRequest(
            built.binaries,
            built.toolchain,
            job.build.variant,
            job.build.gpu_targets,
            wanted.types,
            wanted.kv_cache,
        )
        request = replace(request, require_gpu=self.require_gpu, job=job.matrix_id)
        smoke_stage(request, self.recorder)
        if "package" in self.stages:
            from patchkit.stages.package import package_stage

            with self.recorder.stage("package"):
                package_stage(self.session, plan, built, request, self.bundle_rocm)
