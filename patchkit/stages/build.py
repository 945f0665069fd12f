"""Configures and compiles a job in its build folder: with CMake and Ninja, or with the recipe's own commands."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from patchkit.build.commands import prepare_commands, run_commands
from patchkit.build.compile import choose_targets, compile_targets
from patchkit.build.configure import configure
from patchkit.build.folder import BuildFolder
from patchkit.build.ninja import read_graph
from patchkit.build.resources import cores
from patchkit.errors import BuildError, UsageError, suggest
from patchkit.project.builds import forget_build, record_build, tree_digest
from patchkit.project.generations import add_new_files
from patchkit.project.session import Session
from patchkit.project.use import chosen_build
from patchkit.project.workdir import WorkDir
from patchkit.support.wording import listed


def configure_stage(session: Session, built: BuildFolder) -> None:
    with session.recorder.stage("configure"):
        if built.build.commands:
            prepare_commands(built, session.recorder)
        else:
            configure(built, session.recorder)
            choose_targets(built, [])  # a mistyped target is refused before the preflight


def build_stage(session: Session, work: WorkDir, built: BuildFolder, tools: Sequence[str]) -> None:
    """Besides the recipe's targets, those of `tools` that the tree has are built."""
    recorder = session.recorder
    jobs = session.options.jobs or cores()
    forget_build(work, built.folder.name)
    with recorder.stage("build"):
        if built.build.commands:
            outputs = run_commands(built, jobs, recorder)
            if built.build.variant == "hipblas":
                _require_gpu_code(outputs, built.build.gpu_targets)
        else:
            compile_targets(built, choose_targets(built, tools), jobs, recorder)
    record_build(work, built)
    recorder.report.binaries = str(built.binaries)


def _require_gpu_code(outputs: list[Path], gpu_targets: Sequence[str]) -> None:
    """Commands leave no compile commands to go by, so the code objects in what they made are the evidence."""
    from patchkit.smoke.code_objects import bundle_targets, fat_binary
    from patchkit.smoke.hip import HipFile
    from patchkit.smoke.verdicts import Failed

    sections = {path.name: fat_binary(path) for path in outputs}
    if not any(sections.values()):
        raise BuildError(
            f"the hipblas back end was not enabled: there is no HIP code in {listed(list(sections))}",
            "Have the commands turn HIP on, and list in `outputs` the program or shared library that holds it.",
        )
    try:
        for name, section in sections.items():
            if section:
                library = HipFile(name, bundle_targets(section))
                for target in gpu_targets:
                    library.check_target(target)
    except Failed as failure:
        raise BuildError(str(failure), "Have the commands compile for each target in $GPU_TARGETS.") from None


def build_missing_tool(session: Session, tool: str) -> BuildFolder:
    """Adds one program to the build in use, if its build folder still holds that build."""
    with session.work_dir() as work:
        usable = chosen_build(session, work)
        built = replace(usable.built, kept_binaries=None)
        programs = read_graph(built).programs
        if tool not in programs:
            known = sorted({*programs, *usable.built.tools()})
            raise UsageError(f"this build has no tool '{tool}'", suggest(tool, known))
        is_same_tree = usable.provenance.build.tree == tree_digest(work) and not work.survey().edited
        if not is_same_tree or (usable.generation and not usable.generation.is_within(built.binaries)):
            raise UsageError(
                f"'{tool}' was not built, and the tree has changed since the rest was",
                f"Run `{session.command('apply')}` first.",
            )
        with session.recorder.stage("build"):
            session.recorder.info(f"{tool} was not built yet")
            compile_targets(built, [programs[tool]], session.options.jobs or cores(), session.recorder)
        if usable.generation:
            add_new_files(usable.generation, built.binaries)
        return usable.built
