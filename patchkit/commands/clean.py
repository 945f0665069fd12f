"""Shows and frees the disk that patchkit uses."""

import re
import shlex
import shutil
from collections.abc import Collection
from pathlib import Path

from patchkit.build import host_only
from patchkit.build.outputs import remove_objects
from patchkit.build.tree_copy import keep_edits_in_copies
from patchkit.errors import UsageError, suggest
from patchkit.events import Listener, Recorder, recording
from patchkit.project import generations
from patchkit.project.options import Options, StrPath, as_list
from patchkit.project.outputs import foreign_files
from patchkit.project.session import BUMP_FOLDER, Session
from patchkit.project.state import MARKER
from patchkit.project.workdir import INCOMING, WorkDir, is_unused, open_work_dir
from patchkit.results import Report
from patchkit.support import cache
from patchkit.support.aside import SET_ASIDE
from patchkit.support.files import folder_size, shown
from patchkit.support.wording import listed

# PATCHKIT_CACHE may name a folder that holds other things too, so each kind of entry is known by its name.
_HASHED = r"[0-9a-f]{20,64}(\.\w+)*"
CACHE_PARTS = {
    "sources": {"sources": _HASHED, "git": _HASHED, "names": _HASHED, "checkouts": _HASHED},
    "compiler-cache": {
        "ccache": r"[0-9a-f]|tmp|lock",
        "preflight": _HASHED,
        "simulator": rf"{_HASHED}|(partial|headers)-\w+",
    },
    "toolchain": {"toolchains": r"(debian|amd|tools)\b.*", "probes": _HASHED},
}
PARTS = ("work", *CACHE_PARTS)
_TRASH = "patchkit-trash"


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
        options = options or Options()
        chosen = as_list(parts)
        for part in chosen:
            if part not in PARTS:
                raise UsageError(f"'{part}' is not a part that can be cleaned", suggest(part, PARTS))
        if recipe or options.work_dir:
            chosen.append("work")
        for folder in _work_folders(recipe, options, recorder):
            size = folder_size(folder)
            if "work" in chosen:
                _remove_work_dir(folder, discard_edits, recorder)
                size -= folder_size(folder)
            _tell(recorder, "work", folder, size, "work" in chosen)
            if (folder / SET_ASIDE).is_dir():
                aside = shlex.quote(shown(folder / SET_ASIDE))
                megabytes = folder_size(folder / SET_ASIDE) / 1e6
                recorder.notice(f"{megabytes:,.1f} MB of your files are set aside. To delete them: rm -r {aside}")
        for part, patterns in CACHE_PARTS.items():
            folders = {cache.cache_root() / name: pattern for name, pattern in patterns.items()}
            size = sum(map(folder_size, folders))
            if part in chosen:
                for folder, pattern in folders.items():
                    _remove_entries(folder, pattern, recorder)
            if part in chosen and part == "sources":
                _remove_left_by_kills(cache.cache_root(), "download-")
            _tell(recorder, part, next(iter(folders)), size, part in chosen)
        return recorder.report


def _work_folders(recipe: StrPath | None, options: Options, recorder: Recorder) -> list[Path]:
    if recipe:
        folder = Session(recipe, options, recorder).work_root
    elif options.work_dir:
        folder = Path(options.work_dir)
    else:
        return sorted(marker.parent for marker in Path(".patchkit").glob(f"*/{MARKER}"))
    if (folder / MARKER).exists():
        return [folder]
    if not folder.exists() or (folder.is_dir() and is_unused(folder)):
        return []
    raise UsageError(f"{shown(folder)} is not a patchkit work folder", "Check --work-dir.")


def _tell(recorder: Recorder, part: str, path: Path, size: int, is_freed: bool) -> None:
    recorder.report.disk.append({"part": part, "path": str(path.absolute()), "bytes": size, "freed": is_freed})
    recorder.info(f"{size / 1e6:>9,.0f} MB  {part:<15} {'freed' if is_freed else shown(path)}")


def _remove_work_dir(folder: Path, discard_edits: bool, recorder: Recorder) -> None:
    """Each step leaves a folder that the next run, of any command, understands."""
    with open_work_dir(folder.resolve(), recorder) as work:
        if not discard_edits:
            _require_no_work(work)
        # The builds before the tree: with no room left, even the record of a removal cannot be written.
        _remove_left_by_kills(work.root / "dist", "unpacked-", "patchkit-wheel-")
        _remove_left_by_kills(work.root / "build", "patchkit-wheel-")
        foreign = foreign_files(work)
        for build in [*work.root.glob("build/*"), *work.root.glob(f"{host_only.FOLDER}/*")]:
            if build.is_dir() and not build.is_symlink() and not build.parent.is_symlink():
                remove_objects(build)  # to set files aside takes a little room too
        generations.remove_all(work)
        keep_edits_in_copies(work.root, recorder)
        work.set_aside(foreign, work.root)
        for name in ("build", "dist", host_only.FOLDER):
            _remove_outputs(work, name)
        work.remove_tree()
        work.set_aside([BUMP_FOLDER], work.root)
        (work.root / INCOMING).unlink(missing_ok=True)
        work.record.builds.clear()
        work.record.packages.clear()
        work.record.failures.clear()
        work.save()
        _remove_own_files(work)


def _remove_left_by_kills(folder: Path, *prefixes: str) -> None:
    """Temporary folders, whose names end in the eight characters that `tempfile` draws."""
    for prefix in prefixes:
        for left in folder.glob(prefix + "[a-z0-9_]" * 8):
            if left.is_dir() and not left.is_symlink():
                shutil.rmtree(left)


def _require_no_work(work: WorkDir) -> None:
    seen = work.survey()
    at_stake = sorted(seen.edited + seen.added + seen.repositories)
    if (work.root / BUMP_FOLDER).exists():
        at_stake.append("a bump in progress")
    if at_stake:
        raise UsageError(
            f"{shown(work.root)} holds changes that are not saved: {listed(at_stake)}",
            "Save it, or add --discard-edits to have it set aside.",
        )


def _remove_outputs(work: WorkDir, name: str) -> None:
    """Renamed first, so that a half-deleted build never passes for a whole one."""
    trash = work.root / _TRASH
    if trash.exists():
        shutil.rmtree(trash)
    if (work.root / name).is_dir() and not (work.root / name).is_symlink():
        (work.root / name).rename(trash)
        shutil.rmtree(trash)


def _remove_own_files(work: WorkDir) -> None:
    """The marker goes only with the last of the folder's other contents, which are not ours to delete."""
    ignore_file = work.root / ".gitignore"
    own = [MARKER, SET_ASIDE]
    if ignore_file.read_bytes() in (b"*\n", b""):
        own.append(ignore_file.name)
    others = [child.name for child in work.root.iterdir() if child.name not in own]
    if others:
        work.recorder.notice(f"left in {shown(work.root)}: {listed(sorted(others))}")
        return
    ignore_file.unlink()
    (work.root / MARKER).unlink()
    if not (work.root / SET_ASIDE).exists() and not work.root.is_mount():
        work.root.rmdir()


def _remove_entries(folder: Path, pattern: str, recorder: Recorder) -> None:
    for entry in sorted(folder.glob("*")):
        if not re.fullmatch(pattern, entry.name):
            recorder.notice(f"left {shown(entry)}, which patchkit did not write")
        elif entry.is_symlink() or not entry.is_dir():
            entry.unlink(missing_ok=True)
        else:
            cache.remove_entry(entry, recorder)
