"""Shows what is in use, and what waits. It writes nothing, and does not wait for a running build."""

import shlex
from pathlib import Path

from patchkit.errors import UsageError
from patchkit.events import Listener, Recorder, recording
from patchkit.project.options import Options, StrPath
from patchkit.project.state import MARKER
from patchkit.project.status import folder_status, status_lines
from patchkit.project.use import session_for_use
from patchkit.project.workdir import WorkDir
from patchkit.recipe.model import Recipe
from patchkit.results import Report
from patchkit.support.files import shown


def status(
    recipe: StrPath | None = None, options: Options | None = None, *, listener: Listener | None = None
) -> Report:
    """Without a recipe: of --work-dir, or of each work folder in ./.patchkit."""
    with recording(listener) as recorder:
        if recipe:
            session = session_for_use(recipe, options, recorder)
            _tell(session.work_root, session.recipe, session.arguments, recorder)
        elif options and options.work_dir:
            if not Path(options.work_dir, MARKER).exists():
                raise UsageError(f"{options.work_dir} is not a patchkit work folder", "Check --work-dir.")
            _tell(Path(options.work_dir), None, f"RECIPE --work-dir {shlex.quote(str(options.work_dir))}", recorder)
        else:
            for marker in sorted(Path(".patchkit").glob(f"*/{MARKER}")):
                _tell(marker.parent, None, "RECIPE", recorder)
            if not recorder.report.status:
                recorder.info("there is no work folder in ./.patchkit; name a recipe, or give --work-dir")
        return recorder.report


def _tell(root: Path, recipe: Recipe | None, arguments: str, recorder: Recorder) -> None:
    found = folder_status(WorkDir(root.resolve()), recipe, arguments)
    recorder.report.status.append(found)
    recorder.listener.section(shown(root))
    recorder.info("\n".join(status_lines(found)))
