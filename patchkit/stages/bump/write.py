"""The edits that a finished bump makes to the user's project."""

from collections.abc import Mapping

from patchkit.bump.carry import CarriedSeries
from patchkit.bump.state import BumpState
from patchkit.project.files import Project
from patchkit.project.session import Session
from patchkit.recipe.source import SourceKind
from patchkit.results import PatchResult, State
from patchkit.stages.carry import save_patch
from patchkit.support.files import shown


def bumped_project(session: Session, state: BumpState, series: CarriedSeries) -> Project:
    """Nothing is written yet."""
    project, source = session.project(), session.recipe.source
    for patch in session.patches:
        save_patch(project, patch, series.of(patch))
    if source.kind != SourceKind.ARCHIVE:
        project.set_pin(state.written_pin)
    elif state.new.location:
        project.recipe_text.set_source("archive", state.new.location)
    if source.kind == SourceKind.ARCHIVE and source.pin:
        session.recorder.warning("`pin` only labels an archive. Update it by hand.")
    project.recipe_text.set_source("sha256", state.new.sha256)
    return project


def add_cures(project: Project, cures: Mapping[str, str]) -> None:
    if cures:
        for path in project.add(cures):
            project.recorder.add(PatchResult(path.name, State.APPLIES, message="new: added by --fix"))


def preview(project: Project) -> None:
    for path, new in sorted(project.changes().items()):
        verb = "write" if new else "delete"
        project.recorder.info(f"would {verb} {shown(project.root / path)}")
