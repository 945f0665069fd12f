"""Runs the compiler's front end over a configured HIP build."""

from patchkit.build.compile_commands import read_gpu_commands
from patchkit.build.folder import BuildFolder
from patchkit.build.resources import cores
from patchkit.patching.plan import Plan
from patchkit.preflight.run import Preflight
from patchkit.project.session import Session


def preflight_stage(session: Session, built: BuildFolder, plan: Plan) -> None:
    with session.recorder.stage("preflight"):
        commands = read_gpu_commands(built.folder / "compile_commands.json")
        preflight = Preflight(built.toolchain, built.source, session.recorder)
        preflight.run(commands, plan.tree.changes, session.options.jobs or cores())
