"""Writes carried patches back into the user's project."""

from patchkit.bump.carry import Carried
from patchkit.patching.model import Patch
from patchkit.project.files import Project
from patchkit.results import State


def save_patch(project: Project, patch: Patch, steps: list[Carried]) -> None:
    """Delete or rewrite a patch as its outcome asks, where the patch is the project's to change."""
    foreign = project.not_ours(patch.path)
    if all(step.state == State.RETIRED for step in steps):
        if foreign:
            project.recorder.warning(f"{patch.name} is retired, but it {foreign}, so it is left in the series")
        else:
            project.delete(patch)
    elif not patch.is_rule:
        is_current = all(
            step.state != State.RETIRED and (step.is_unchanged or (foreign and step.still_applies)) for step in steps
        )
        if not is_current:
            project.rewrite(patch, "".join(step.text() for step in steps))
