"""Shows and frees the disk that patchkit uses."""

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from patchkit.errors import UsageError, suggest
from patchkit.events import Listener, Recorder, recording
from patchkit.project.options import Options, StrPath
from patchkit.project.session import BUMP_FOLDER, Session
from patchkit.project.workdir import MARKER, open_work_dir
from patchkit.results import Report
from patchkit.support import cache
from patchkit.support.files import shown
from patchkit.support.wording import listed

CACHE_PARTS = {
    "sources": ("sources", "git", "names"),
    "compiler-cache": ("ccache", "preflight"),
    "toolchain": ("toolchains", "probes"),
}
PARTS = ("work", *CACHE_PARTS)


def _size(path: Path) -> int:
    total = 0
    for folder, _, names in os.walk(path):
        for name in names:
            with suppress(OSError):
                total += os.lstat(os.path.join(folder, name)).st_size
    return total


def clean(
    recipe: StrPath | None = None,
    options: Options | None = None,
    *,
    parts: Collection[str] = (),
    discard_edits: bool = False,
    listener: Listener | None = None,
) -> Report:
    """Without a recipe or `parts` it only measures. A recipe stands for its work folder."""
    with recording(listener) as recorder:
        for part in set(parts) - set(PARTS):
            raise UsageError(f"'{part}' is nothing that can be cleaned", suggest(part, PARTS))
        options = options or Options()
        if recipe or options.work_dir:
            folders = [Session(recipe, options, recorder).work_root if recipe else Path(options.work_dir or "")]
            parts = [*parts, "work"]
            if folders[0].exists() and not (folders[0] / MARKER).exists():
                raise UsageError(f"{shown(folders[0])} is not a work folder of patchkit's", "Check --work-dir.")
        else:
            folders = sorted(marker.parent for marker in Path(".patchkit").glob(f"*/{MARKER}"))
        for folder in filter(Path.exists, folders):
            size = _size(folder)
            if "work" in parts:
                _remove_work_dir(folder, discard_edits, recorder)
            _tell(recorder, "work", folder, size, "work" in parts)
        for part, names in CACHE_PARTS.items():
            entries = [entry for name in names for entry in (cache.cache_root() / name).glob("*")]
            size = sum(_size(cache.cache_root() / name) for name in names)
            for entry in entries if part in parts else ():
                _remove_entry(entry, recorder)
            _tell(recorder, part, cache.cache_root() / names[0], size, part in parts)
        return recorder.report


def _tell(recorder: Recorder, part: str, path: Path, size: int, is_freed: bool) -> None:
    recorder.report.disk.append({"part": part, "path": str(path.absolute()), "bytes": size, "freed": is_freed})
    recorder.info(f"{size / 1e6:>9,.0f} MB  {part:<15} {'freed' if is_freed else shown(path)}")


def _remove_work_dir(folder: Path, discard_edits: bool, recorder: Recorder) -> None:
    with open_work_dir(folder, recorder) as work:
        at_stake = sorted(work.edits()) + ["a bump in progress"] * (folder / BUMP_FOLDER).exists()
        if at_stake and not discard_edits:
            raise UsageError(
                f"{shown(folder)} holds work of yours: {listed(at_stake)}", "Save it, or add --discard-edits."
            )
        for name in ("src", "build", "dist", BUMP_FOLDER):
            shutil.rmtree(folder / name, ignore_errors=True)
        work.save(files={}, pending={}, builds={}, generated=[])
        # Anything else in the folder is not ours to delete.
        if {child.name for child in folder.iterdir()} <= {MARKER, ".gitignore", "incoming"}:
            shutil.rmtree(folder)


def _remove_entry(entry: Path, recorder: Recorder) -> None:
    if entry.is_symlink() or not entry.is_dir():
        entry.unlink()
        return
    with cache.locked(entry.with_name(entry.name.removesuffix(".partial")), recorder):
        doomed = entry if entry.suffix == ".partial" else entry.with_name(f"{entry.name}.partial")
        if doomed != entry:  # renamed first, so that a half-deleted entry never passes for a whole one
            shutil.rmtree(doomed, ignore_errors=True)
            entry.rename(doomed)
        shutil.rmtree(doomed, ignore_errors=True)
