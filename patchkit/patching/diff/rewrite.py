"""Puts a fresh diff under the description that a patch came with."""

import re
from collections.abc import Mapping, Sequence

from patchkit.patching.diff.writer import ID_LENGTH, FileChange, file_changes, write_files
from patchkit.patching.model import FileDiff
from patchkit.support.trees import Changes, Tree
from patchkit.support.wording import counted

DIFFSTAT = re.compile(
    r"(?m)(?:^ \S.*\|.*\n)+ \d+ files? changed.*\n(?: (?:create|delete|mode|rename|copy|rewrite) .*\n)*"
)
# What quilt and diff put above the first file's names. A git diff has a header of its own.
_LEAD_IN = re.compile(r"(?m)(?:^(?:Index: .*|={20,}|diff -.*)\n)+\Z")
# git abbreviates an id to no less than 7 digits, and SHA-1 has 40.
_SHORTEST_ID, _LONGEST_ID = 7, 40
# With a path beside it, a bar of this width fits the 72 columns of a mail.
_WIDEST_BAR = 40

LineCounts = dict[str, tuple[int, int]]
"""How many lines are added and removed, by path."""


def recut(head: str, old_files: Sequence[FileDiff], before: Tree, changes: Changes, renames: Mapping[str, str]) -> str:
    """`head`, with its diffstat brought up to date, and then a diff that makes `changes` to `before`."""
    files = file_changes(before, changes, renames)
    head = _LEAD_IN.sub("", head)
    old_stat = DIFFSTAT.search(head)
    if files and old_stat:
        counts = _new_counts(files)
        if counts != _old_counts(old_files):
            head = head[: old_stat.start()] + _diffstat(counts) + head[old_stat.end() :]
    return head + write_files(files, _id_length(old_files))


def _id_length(files: Sequence[FileDiff]) -> int:
    """As the patch had it, so that the `index` line of an unchanged file stays the same."""
    for file in files:
        if file.old_id and not file.binary:
            return min(max(len(file.old_id), _SHORTEST_ID), _LONGEST_ID)
    return ID_LENGTH


def _old_counts(files: Sequence[FileDiff]) -> LineCounts:
    counts = {}
    for file in files:
        signs = [sign for hunk in file.hunks for sign, _ in hunk.lines]
        counts[file.path] = signs.count("+"), signs.count("-")
    return counts


def _new_counts(files: Sequence[FileChange]) -> LineCounts:
    counts = {}
    for file in files:
        added = sum(change.new_end - change.new_start for change in file.line_changes)
        removed = sum(change.old_end - change.old_start for change in file.line_changes)
        counts[file.new_path] = added, removed
    return counts


def _diffstat(counts: LineCounts) -> str:
    """In git's layout."""
    most = max(added + removed for added, removed in counts.values())
    scale = min(1.0, _WIDEST_BAR / max(most, 1))
    name_width = max(map(len, counts))
    count_width = len(str(most))
    rows = []
    for path, (added, removed) in counts.items():
        bar = _bar("+", added, scale) + _bar("-", removed, scale)
        rows.append(f" {path:<{name_width}} | {added + removed:>{count_width}} {bar}".rstrip())

    totals = [f"{counted(len(counts), 'file')} changed"]
    insertions = sum(added for added, _ in counts.values())
    deletions = sum(removed for _, removed in counts.values())
    if insertions:
        totals.append(f"{counted(insertions, 'insertion')}(+)")
    if deletions:
        totals.append(f"{counted(deletions, 'deletion')}(-)")
    rows.append(f" {', '.join(totals)}")
    return "\n".join(rows) + "\n"


def _bar(sign: str, count: int, scale: float) -> str:
    if not count:
        return ""
    return sign * max(round(count * scale), 1)
