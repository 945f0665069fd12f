"""The record of what a work folder has built, for `run` and `smoke`."""

from typing import Any

from patchkit.build.folder import BuildFolder
from patchkit.errors import UsageError
from patchkit.ggml.gpus import compact
from patchkit.project.jobs import find_matrix_job
from patchkit.project.options import flag_setting
from patchkit.project.session import Session
from patchkit.project.workdir import WorkDir
from patchkit.recipe.build import Build
from patchkit.recipe.model import Job
from patchkit.support.cache import digest
from patchkit.toolchain.model import Toolchain
from patchkit.toolchain.select import Compilers


def build_name(job: Job) -> str:
    """Each job, and each set of targets, keeps a build folder of its own."""
    name = job.id or "-".join([job.build.variant, *compact(job.build.gpu_targets)]).replace(":", "_")
    return name if len(name) <= 100 else f"{name[:90]}-{digest(name)[:8]}"


def tree_digest(work: WorkDir) -> str:
    return digest({path: stamp[:2] for path, stamp in work.state.get("files", {}).items()})


def forget_build(work: WorkDir, name: str) -> None:
    """Until a build has finished, its folder may hold binaries of two trees."""
    if name in work.state.get("builds", {}):
        work.save(builds={other: record for other, record in work.state["builds"].items() if other != name})


def record_build(work: WorkDir, built: BuildFolder) -> None:
    record = {
        "variant": built.build.variant,
        "gpu_targets": built.build.gpu_targets,
        "toolchain": built.toolchain.to_json(),
        "matrix_id": built.job_id,
        "tree": tree_digest(work),
    }
    work.save(builds={**work.state.get("builds", {}), built.folder.name: record})


def latest_build(session: Session, work: WorkDir) -> BuildFolder:
    """The last one to finish among those that the flags allow."""
    flags = flag_setting(session.options)
    job_id = find_matrix_job(session.recipe, session.options.only).id if session.options.only else None

    def is_wanted(record: dict[str, Any]) -> bool:
        has_targets = set(flags.gpu_targets) <= set(record["gpu_targets"])
        return has_targets and flags.variant in (None, record["variant"]) and job_id in (None, record["matrix_id"])

    for name, record in reversed(work.state.get("builds", {}).items()):
        binaries = work.root / "build" / name / "bin"
        if is_wanted(record) and binaries.is_dir():
            if record["tree"] != tree_digest(work):
                session.recorder.warning(
                    f"the tree has changed since {name} was built. Run `{session.command('apply')}`."
                )
            toolchain = Toolchain.from_json(record["toolchain"])
            build = Build(record["variant"], tuple(record["gpu_targets"]))
            return BuildFolder(build, Compilers(toolchain), work.src, binaries.parent, record["matrix_id"])
    raise UsageError(f"{work.root} has no finished build that fits", f"Run `{session.command('apply')}` first.")
