"""Puts the previous build back into use."""

from patchkit.errors import UsageError
from patchkit.events import Listener, recording
from patchkit.project import generations
from patchkit.project.builds import check_toolchain
from patchkit.project.options import Options, StrPath
from patchkit.project.status import described, facts
from patchkit.project.use import as_usable, chosen_build, session_for_use
from patchkit.project.workdir import WorkDir, open_work_dir
from patchkit.results import Report


def rollback(recipe: StrPath, options: Options | None = None, *, listener: Listener | None = None) -> Report:
    """The recipe and the work tree stay as they are. A second call undoes the first."""
    with recording(listener) as recorder:
        session = session_for_use(recipe, options, recorder)
        chosen_build(session, WorkDir(session.work_root))  # fails before a work folder is made for nothing
        with open_work_dir(session.work_root, recorder) as work:
            usable = chosen_build(session, work)
            previous = usable.generation and usable.generation.previous
            if not usable.generation or not previous:
                hint = "There will be one once `apply` has put a second build into use."
                raise UsageError(f"{usable.name} has no previous build", hint)
            check_toolchain(session, as_usable(work, previous).built)
            generations.switch_back(work, usable.generation, previous)
        recorder.info(f"in use: {described(facts(previous.provenance, previous.binaries))}")
        recorder.info(f"kept:   {described(facts(usable.provenance, usable.built.binaries))}")
        recorder.report.pin = previous.provenance.pin or None
        recorder.report.in_use = str(work.root / generations.IN_USE / usable.name / "bin")
        return recorder.report
