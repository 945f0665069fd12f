"""The record of what a work folder has compiled, and of what has failed."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from patchkit.build.folder import BuildFolder
from patchkit.build.stamp import read_stamp
from patchkit.errors import PatchkitError, UsageError
from patchkit.ggml.gpus import FAMILIES, FORMER_MEMBERS, compact
from patchkit.project.jobs import find_matrix_job
from patchkit.project.options import Options, flag_setting
from patchkit.project.session import Session
from patchkit.project.state import BuildRecord, Failure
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
    build, toolchain = built.build, built.toolchain.to_json()
    record = BuildRecord(build.variant, build.gpu_targets, toolchain, built.job_id, tree_digest(work), True)
    work.record.builds[built.folder.name] = record
    work.save()


@contextmanager
def noting_failure(work: WorkDir, name: str) -> Iterator[None]:
    """For `status`."""
    try:
        yield
    except PatchkitError as error:
        work.record.failures[name] = Failure(time.time(), error.message)
        with suppress(OSError):  # the disk may be what failed
            work.save()
        raise
    if work.record.failures.pop(name, None):
        work.save()


def toolchain_in_use(session: Session, job: Job) -> Toolchain | None:
    """The one that the job's build folder was last configured with."""
    name = build_name(job)
    if stamp := read_stamp(session.work_root / "build" / name):
        return Toolchain.from_json(stamp.toolchain)
    if record := WorkDir(session.work_root).record.builds.get(name):
        return Toolchain.from_json(record.toolchain)
    return None


def fits(record: BuildRecord, options: Options, job_id: str | None) -> bool:
    flags = flag_setting(options)
    wanted = set(flags.gpu_targets)
    wanted -= {chip for chip, name in FORMER_MEMBERS.items() if wanted.issuperset(FAMILIES[name])}
    has_targets = wanted <= set(record.gpu_targets)
    return has_targets and flags.variant in (None, record.variant) and job_id in (None, record.matrix_id)


def named_job(session: Session, records: list[BuildRecord]) -> str | None:
    """That of --only. A job that was built need not be in the recipe any more."""
    only = session.options.only
    if not only or any(record.matrix_id == only for record in records):
        return only
    return find_matrix_job(session.recipe, only).id


def build_folder(work: WorkDir, name: str, record: BuildRecord) -> BuildFolder:
    build, toolchain = Build(record.variant, record.gpu_targets), Toolchain.from_json(record.toolchain)
    return BuildFolder(build, toolchain, work.src, work.root / "build" / name, record.matrix_id)


def is_outdated(work: WorkDir, built: BuildFolder) -> bool:
    return work.record.builds[built.folder.name].tree != tree_digest(work)


def latest_build(session: Session, work: WorkDir) -> BuildFolder:
    """The last one to compile among those that the flags allow, whether it has passed or not."""
    job_id = named_job(session, list(work.record.builds.values()))
    for name, record in reversed(work.record.builds.items()):
        built = build_folder(work, name, record)
        if fits(record, session.options, job_id) and built.binaries.is_dir():
            check_toolchain(session, built)
            if is_outdated(work, built):
                session.recorder.warning(
                    f"the tree has changed since {name} was built. Run `{session.command('apply')}`."
                )
            return built
    raise UsageError(f"{work.root} has no finished build for these flags", f"Run `{session.command('apply')}` first.")


def check_toolchain(session: Session, built: BuildFolder) -> None:
    toolchain = built.toolchain
    toolchain.require_present()
    if toolchain.hip and toolchain.hip_now() not in ("", toolchain.hip):
        change = f"{built.folder.name} was built with HIP {toolchain.hip}, and that ROCm now has {toolchain.hip_now()}"
        session.recorder.warning(f"{change}, so it may not start. Run `{session.command('apply')}`.")
