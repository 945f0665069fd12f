"""Runs the compiler's front end over a configured HIP build."""

from patchkit.build.compile_commands import read_gpu_commands
from patchkit.build.folder import BuildFolder
from patchkit.build.resources import cores
from patchkit.patching.plan import Plan
from patchkit.preflight.run import Preflight
from patchkit.project.session import Session


def preflight_stage(session: Session, built: BuildFolder, plan: Plan) -> None:
    if built.build.commands:
        session.recorder.notice("there is no preflight for `commands`, which leave no compile commands")
        return
    with session.recorder.stage("preflight"):
        preflight = Preflight(built.toolchain, built.tree, session.recorder, session.options.jobs or cores())
        preflight.run(read_gpu_commands(built.compile_commands), plan.tree.changes)
