"""Patches any folder, with no recipe."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from patchkit.errors import UsageError
from patchkit.events import Listener, recording
from patchkit.patching.model import Patch
from patchkit.patching.plan import make_plan
from patchkit.patching.series import load_series
from patchkit.project.options import Options, StrPath, as_list, flag_setting
from patchkit.project.verdict import report_plan
from patchkit.results import Report
from patchkit.support import journal
from patchkit.support.bundled import bundled_patches
from patchkit.support.files import shown
from patchkit.support.locks import folder_lock
from patchkit.support.trees import Folder


def patch(
    tree: StrPath,
    patches: StrPath | Sequence[StrPath],
    options: Options | None = None,
    *,
    check_only: bool = False,
    reverse: bool = False,
    strict: bool = False,
    listener: Listener | None = None,
) -> Report:
    """Patch any folder, all or nothing."""
    with recording(listener) as recorder:
        root = Path(tree).resolve()
        if not root.is_dir():
            raise UsageError(f"{tree} is not a folder", "Name the tree first, then the patches.")
        recorder.report.tree = str(root)
        setting = flag_setting(options or Options())
        paths = [_patch_path(given) for given in as_list(patches)]
        with folder_lock(root, recorder):
            # Read under the lock, as the patches may have changed while this run waited for it.
            series = load_series(paths, recorder)
            if reverse:
                series = _reversed(series)
            if journal.recover(root):
                recorder.notice("an earlier run was cut short while writing; its changes were undone first")
            plan = make_plan(series, Folder(root), setting)
            adopt = _init_command(root, paths)
            next_step = f"Correct the patch; or adopt the series with `{adopt} --ref OLD`, and `bump` it."
            report_plan(plan, recorder, strict, next_step, recut="" if reverse else adopt)
            if not check_only:
                changes = plan.tree.differences()
                journal.commit(root, changes)
                recorder.report.written = sorted(changes)
        return recorder.report


def _patch_path(given: StrPath) -> Path:
    """A bare name that is no file here may be a bundled folder's."""
    name = str(given)
    # `patches` is the bundled folders' parent, and a user who types it means a folder of their own.
    if os.path.lexists(name) or "/" in name or name == "patches":
        return Path(name)
    return bundled_patches(name) or Path(name)


def _init_command(root: Path, paths: list[Path]) -> str:
    source = "SOURCE"
    if (root / ".git").exists():
        source = shlex.quote(shown(root))
    patches = "DIR"
    if len(paths) == 1:
        patches = shlex.quote(shown(paths[0]))
    return f"patchkit init {source} --patches {patches}"


def _reversed(series: list[Patch]) -> list[Patch]:
    opposites = []
    for forward in series:
        opposite = forward.reversed()
        if opposite is None:
            raise UsageError(
                f"{forward.name} is a rule, and only diffs can be reversed",
                "Write the series out as diffs with `patchkit export RECIPE -o DIR`, and reverse those.",
            )
        opposites.append(opposite)
    return opposites[::-1]
