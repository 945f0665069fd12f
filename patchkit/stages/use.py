"""Puts a build into use, after comparing it with the one that it replaces."""

import time
from pathlib import Path

from patchkit.build.folder import BuildFolder
from patchkit.events import Recorder
from patchkit.project import generations
from patchkit.project.generations import Provenance
from patchkit.project.session import Session
from patchkit.project.use import NOT_TESTED, recipe_digest
from patchkit.project.workdir import WorkDir
from patchkit.results import Check, CheckKind, Status
from patchkit.smoke.history import History, read_history, write_history
from patchkit.support.files import shown
from patchkit.support.wording import listed


def history_of_build_in_use(work: WorkDir, built: BuildFolder) -> History:
    """A build that was not tested passes on what the one before it showed."""
    current = generations.in_use(work.root, built.folder.name)
    if current and current.provenance.verdict == NOT_TESTED:
        current = current.previous
    return read_history(current.folder) if current else History()


def compare_kernels(work: WorkDir, built: BuildFolder, recorder: Recorder) -> None:
    current = generations.in_use(work.root, built.folder.name)
    if current and built.build.variant == "hipblas" and not current.is_copy_of(built.binaries):
        from patchkit.smoke.spills import costlier_kernels

        for finding in costlier_kernels(current.binaries, built.binaries, built.build.gpu_targets, built.toolchain):
            recorder.add(finding)


def use_stage(session: Session, work: WorkDir, built: BuildFolder, history: History | None) -> None:
    """`history` is None where the smoke test was left out."""
    recorder, name = session.recorder, built.folder.name
    record = work.record.builds[name]
    verdict = NOT_TESTED
    current = generations.in_use(work.root, name)
    if history is not None:
        verdict = _verdict([check for check in recorder.report.checks if check.job == built.job_id])
    elif current and current.is_copy_of(built.binaries):
        verdict = current.provenance.verdict
    patches = tuple(patch.name for patch in session.patches)
    provenance = Provenance(record, verdict, session.fetched.pin, patches, recipe_digest(session.recipe), time.time())
    generation = generations.put_into_use(work, name, built.binaries, provenance)
    if history is not None:
        write_history(generation.folder, history)
    recorder.report.in_use = str(work.root / generations.IN_USE / name / "bin")
    if bound := _bound_to(built.folder, generation.binaries):
        recorder.warning(
            f"{listed(bound)} will load libraries from {shown(built.folder)}, which the next build changes. "
            "Link with $ORIGIN first in the RPATH, so that the build in use keeps its own."
        )


def _verdict(checks: list[Check]) -> str:
    ran = [check for check in checks if check.kind == CheckKind.GPU_EXECUTION and check.status == Status.PASSED]
    places = [f"a simulated {check.simulated}" if check.simulated else "a real GPU" for check in ran]
    return f"passed on {listed(places) or 'the CPU'}"


def _bound_to(build_folder: Path, binaries: Path) -> list[str]:
    """The copies whose RPATH leads back to where they were compiled."""
    from patchkit.smoke.programs import elf_files, search_path

    bound = []
    for file in elf_files(binaries):
        folders = [
            folder for folder in search_path(file) if folder == "$ORIGIN" or Path(folder).is_relative_to(build_folder)
        ]
        if folders and folders[0] != "$ORIGIN" and any(Path(folders[0]).glob("*.so*")):
            bound.append(file.name)
    return bound
