"""Configures and compiles a job in its build folder."""

from collections.abc import Sequence

from patchkit.build.compile import choose_targets, compile_targets
from patchkit.build.configure import configure
from patchkit.build.folder import BuildFolder
from patchkit.build.resources import cores
from patchkit.project.builds import forget_build, record_build
from patchkit.project.session import Session
from patchkit.project.workdir import WorkDir


def configure_stage(session: Session, built: BuildFolder) -> None:
    with session.recorder.stage("configure"):
        configure(built, session.recorder)
        choose_targets(built, [])  # a mistyped target is refused before the preflight


def build_stage(session: Session, work: WorkDir, built: BuildFolder, tools: Sequence[str]) -> None:
    """Besides the recipe's targets, those of `tools` that the tree has are built."""
    targets = choose_targets(built, list(tools))
    forget_build(work, built.folder.name)
    with session.recorder.stage("build"):
        compile_targets(built, targets, session.options.jobs or cores(), session.recorder)
    record_build(work, built)
    session.recorder.report.binaries = str(built.binaries)
