"""Sorts the files of a work tree into those that patchkit wrote, and the kinds of all the others."""

import posixpath
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from patchkit.build.ninja import read_log
from patchkit.project.state import MARKER, Times, WorkState, times_of
from patchkit.source.snapshot import Stamp
from patchkit.support.limits import PATCH_BYTES
from patchkit.support.trees import Entry, Folder, folders_of, parents, read_entry

# This decides only what stays out of a patch. Such a file is kept as carefully as any other.
_LITTER = re.compile(
    r"(^|/)(__pycache__|\.cache|\.idea|\.vscode|node_modules|\.DS_Store|\.#[^/]*)(/|$)|(~|\.sw[a-p]|\.orig|\.rej|\.o)$"
)


@dataclass(frozen=True)
class Survey:
    found: dict[str, Stamp | None]
    """What is now at each path that patchkit wrote."""
    times: dict[str, Times]
    """Of the same paths, taken before they were read."""
    edited: list[str]
    """Changed or deleted since patchkit wrote them."""
    added: list[str]
    ignored: list[str]
    """Added too, but editors' litter, too large for a patch as a model is, or named by the tree's .gitignore."""
    repositories: list[str]
    """Each `.git`."""


def stamp_of(entry: Entry | None) -> Stamp | None:
    if entry is None:
        return None
    return Stamp.of(entry)


def survey(src: Path, state: WorkState) -> Survey:
    tree = Folder(src)
    files, repositories = tree.walk()
    present = set(files)
    # As in git: a file changed in the clock tick in which it was recorded could keep its times.
    recorded_at = times_of(src.parent / MARKER).mtime
    generated = cache(lambda: _made_by_ninja(src.parent))
    found: dict[str, Stamp | None] = {}
    times = {}
    edited = []
    for path in sorted(state.files.keys() | state.pending.keys()):
        record = state.files.get(path)
        times[path] = times_of(src / path)
        if path not in present:
            found[path] = None
        elif record and record.times == times[path] and record.ctime < recorded_at:
            found[path] = record.stamp
        elif record and (str(src / path), str(times[path].mtime)) in generated():
            found[path] = record.stamp  # a source distribution may ship a file that every build makes afresh
        else:
            found[path] = stamp_of(read_entry(src / path))
        written = [record.stamp if record else None, *state.pending.get(path, [])]
        # A tree that is gone as a whole was thrown away, not edited.
        if present and found[path] not in written:
            edited.append(path)
    unknown = [path for path in files if path not in found]
    ignored = _ignored(tree, unknown) | {path for path in unknown if times_of(src / path).size > PATCH_BYTES}
    added = [path for path in unknown if path not in ignored]
    return Survey(found, times, edited, added, sorted(ignored), repositories)


def _made_by_ninja(work_root: Path) -> set[tuple[str, str]]:
    """Each output of the work folder's builds, with the modification time that it was left with."""
    logs = [read_log(folder) for folder in work_root.glob("build/*/")]
    return {(output, entry.stamp) for log in logs for output, entry in log.items()}


def by_folder(paths: Iterable[str], others: Collection[str]) -> list[str]:
    """`paths`, each replaced by its highest folder that holds none of `others`."""
    shared = folders_of(others)
    tops = set()
    for path in paths:
        own_folders = [parent for parent in parents(path) if parent not in shared]
        tops.add([*own_folders, path][0])
    return sorted(tops)


def _ignored(tree: Folder, paths: list[str]) -> set[str]:
    if not paths:
        return set()
    from pathspec import GitIgnoreSpec

    rules: dict[str, GitIgnoreSpec] = {}
    for folder in {"", *folders_of(paths)}:
        if entry := tree.get(posixpath.join(folder, ".gitignore")):
            rules[folder] = GitIgnoreSpec.from_lines(_valid_patterns(entry.text))

    def is_ignored(path: str) -> bool:
        # The nearest .gitignore with an opinion decides.
        for folder in reversed(["", *parents(path)]):
            if folder in rules:
                verdict = rules[folder].check_file(path.removeprefix(f"{folder}/")).include
                if verdict is not None:
                    return verdict
        return False

    return {path for path in paths if _LITTER.search(path) or is_ignored(path)}


def _valid_patterns(text: str) -> list[str]:
    """git passes over a pattern that it cannot read."""
    from pathspec import GitIgnoreSpec

    patterns = []
    for line in text.splitlines():
        try:
            GitIgnoreSpec.from_lines([line])
        except (ValueError, re.error):
            continue
        patterns.append(line)
    return patterns
