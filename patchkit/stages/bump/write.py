"""The edits that a finished bump makes to the user's project."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from patchkit.bump.carried import Method
from patchkit.bump.carry import CarriedSeries
from patchkit.bump.state import BumpState
from patchkit.errors import StorageError
from patchkit.patching.model import Patch
from patchkit.patching.series import parse_steps
from patchkit.project.files import Project
from patchkit.project.session import Session
from patchkit.recipe.source import SourceKind
from patchkit.results import PatchResult, State
from patchkit.stages.carry import save_patch
from patchkit.support.files import shown


def bumped_project(session: Session, state: BumpState, series: CarriedSeries) -> Project:
    """Nothing is written yet."""
    project, source = session.project(), session.recipe.source
    project.moves_pin = True
    for patch in session.patches:
        save_patch(project, patch, series.of(patch))
    if source.kind != SourceKind.ARCHIVE:
        project.set_pin(state.written_pin)
    elif state.new.location:
        project.recipe_text.set_source("archive", state.new.location)
    if source.kind == SourceKind.ARCHIVE and source.pin:
        session.recorder.warning(
            "for an archive, `pin` is only a label, which a bump does not change. Update it by hand."
        )
    project.recipe_text.set_source("sha256", state.new.sha256)
    return project


def patches_after(patches: list[Patch], series: CarriedSeries, cures: Mapping[str, str]) -> list[Patch]:
    """The series as it will be read once the bump is written."""
    after = []
    for patch in patches:
        kept = [step for step in series.of(patch) if step.state != State.RETIRED]
        if kept and all(step.method is Method.UNCHANGED for step in kept):
            after.append(replace(patch, steps=tuple(step.step for step in kept)))
        elif kept:
            after.append(replace(patch, steps=parse_steps("".join(step.text() for step in kept), patch.name)))
    return after + [Patch(name, Path(name), parse_steps(text, name)) for name, text in cures.items()]


def require_writable_pin(session: Session, state: BumpState) -> None:
    """Asked at the start, so that nobody resolves conflicts for a bump that cannot end."""
    if session.recipe.source.kind == SourceKind.ARCHIVE:
        return
    project = session.project()
    project.set_pin(state.written_pin)
    for path in project.changes():
        folder = (project.root / path).parent
        if not os.access(folder, os.W_OK):
            raise StorageError(f"{shown(project.root / path)} cannot be written", f"Make {folder} writable.")


def add_cures(project: Project, cures: Mapping[str, str]) -> None:
    if cures:
        for path in project.add(cures):
            project.recorder.add(PatchResult(path.name, State.APPLIES, message="new: added by --fix"))


def preview(project: Project) -> None:
    for path, new in sorted(project.changes().items()):
        verb = "write" if new else "delete"
        project.recorder.info(f"would {verb} {shown(project.root / path)}")
