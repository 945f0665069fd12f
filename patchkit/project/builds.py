"""The record of what a work folder has built, for `run`, `install` and `smoke`."""

from patchkit.build.folder import BuildFolder
from patchkit.build.stamp import read_stamp
from patchkit.errors import UsageError
from patchkit.ggml.gpus import compact
from patchkit.project.jobs import find_matrix_job
from patchkit.project.options import flag_setting
from patchkit.project.session import Session
from patchkit.project.state import BuildRecord
from patchkit.project.workdir import WorkDir
from patchkit.recipe.build import Build
from patchkit.recipe.model import Job
from patchkit.support.cache import digest
from patchkit.toolchain.model import Toolchain

_LONGEST_NAME = 100
"""Leaves room within a file system's 255 bytes for the package that is named after the build."""


def build_name(job: Job) -> str:
    """Each job, and each set of targets, keeps a build folder of its own."""
    name = job.id or "-".join([job.build.variant, *compact(job.build.gpu_targets)]).replace(":", "_")
    if len(name) > _LONGEST_NAME:
        return f"{name[: _LONGEST_NAME - 10]}-{digest(name)[:8]}"
    return name


def tree_digest(work: WorkDir) -> str:
    return digest({path: file.stamp for path, file in work.record.files.items()})


def forget_build(work: WorkDir, name: str) -> None:
    """Until a build has finished, its folder may hold binaries of two trees."""
    if work.record.builds.pop(name, None):
        work.save()


def record_build(work: WorkDir, built: BuildFolder) -> None:
    build = built.build
    record = BuildRecord(build.variant, build.gpu_targets, built.toolchain.to_json(), built.job_id, tree_digest(work))
    work.record.builds[built.folder.name] = record
    work.save()


def is_current(work: WorkDir, built: BuildFolder) -> bool:
    """Whether patchkit has left the tree as it was when this build finished."""
    return work.record.builds[built.folder.name].tree == tree_digest(work)


def toolchain_in_use(session: Session, job: Job) -> Toolchain | None:
    """The one that the job's build folder was last configured with."""
    name = build_name(job)
    if stamp := read_stamp(session.work_root / "build" / name):
        return Toolchain.from_json(stamp.toolchain)
    if record := WorkDir(session.work_root).record.builds.get(name):
        return Toolchain.from_json(record.toolchain)
    return None


def latest_build(session: Session, work: WorkDir) -> BuildFolder:
    """The last one to finish among those that the flags allow."""
    flags = flag_setting(session.options)
    job_id = None
    if session.options.only:
        job_id = find_matrix_job(session.recipe, session.options.only).id

    def is_wanted(record: BuildRecord) -> bool:
        has_targets = set(flags.gpu_targets) <= set(record.gpu_targets)
        return has_targets and flags.variant in (None, record.variant) and job_id in (None, record.matrix_id)

    for name, record in reversed(work.record.builds.items()):
        build = Build(record.variant, record.gpu_targets)
        toolchain = Toolchain.from_json(record.toolchain)
        built = BuildFolder(build, toolchain, work.src, work.root / "build" / name, record.matrix_id)
        if is_wanted(record) and built.binaries.is_dir():
            toolchain.require_present()
            apply = session.command("apply")
            if toolchain.hip and toolchain.hip_now() not in ("", toolchain.hip):
                change = f"{name} was built with HIP {toolchain.hip}, and that ROCm now has {toolchain.hip_now()}"
                session.recorder.warning(f"{change}, so it may not start. Run `{apply}`.")
            if not is_current(work, built):
                session.recorder.warning(f"the tree has changed since {name} was built. Run `{apply}`.")
            return built
    raise UsageError(f"{work.root} has no finished build that fits", f"Run `{session.command('apply')}` first.")
