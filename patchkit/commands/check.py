"""Shows the state of every hunk of a recipe."""

from patchkit.events import Listener, recording
from patchkit.project.jobs import settle_job
from patchkit.project.options import Options, StrPath
from patchkit.project.session import Session
from patchkit.results import Report


def check(
    recipe: StrPath, options: Options | None = None, *, strict: bool = False, listener: Listener | None = None
) -> Report:
    """The state of every hunk. Nothing is written outside the cache."""
    with recording(listener) as recorder:
        session = Session(recipe, options, recorder)
        setting = settle_job(session.recipe, session.options).setting
        session.prepare()
        with recorder.stage("patch"):
            session.plan(setting, strict)
        return recorder.report
