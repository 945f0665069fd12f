"""Recognises a patch that is one of upstream's own commits, though upstream has since edited the same lines.

A subject, a pull request's number or a commit id only says where to look. The commit's content is the evidence.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from email.errors import HeaderParseError
from email.header import decode_header, make_header

from patchkit.bump.carried import Carried
from patchkit.merge.document import document
from patchkit.merge.merged import Merged, MergedHunk
from patchkit.merge.moves import Moves
from patchkit.merge.tree_merge import merge_trees
from patchkit.merge.whole_files import is_text
from patchkit.results import State
from patchkit.source.history import Commit, History
from patchkit.support.trees import Changes, Entry, Overlay, Tree

# A subject such as "fix typo" may fit many commits, and each costs three merges.
_MOST_CANDIDATES = 3
_FIRST_FILE = re.compile(r"(?m)^(?:diff |--- \S|Index: )")
_SUBJECT = re.compile(r"(?m)^(?:Subject|Description):(.*(?:\n[ \t].*)*)")
_TAGS = re.compile(r"^(?:\s*\[[^\]]*\])+")
_NUMBERS_AT_END = re.compile(r"(?:\s*\([\w./-]*#\d+\))+$")
_PULL_REQUEST = re.compile(r"(?:#|/pull/)(\d+)\b")
_COMMIT_ID = re.compile(r"\b[0-9a-f]{7,64}\b")


@dataclass(frozen=True)
class Backports:
    history: History

    def through_upstream(self, carried: Carried, changes: Changes, moves: Moves) -> Carried:
        """`carried` as it is, unless a commit accounts for its trouble. `changes` are the step's, to the base."""
        candidates = self._candidates(carried.step.source)
        for commit in candidates:
            merged = self._beyond(commit, changes, moves)
            if merged:
                return replace(carried, merged=merged, note=f"a backport of upstream's {commit}")
        if candidates and carried.state == State.CONFLICT:
            return replace(
                carried,
                note=f"it differs from upstream's {candidates[0]}; use --skip if that commit replaces this patch",
            )
        return carried

    def commit_in_pin(self, commit_id: str) -> Commit | None:
        """That commit, if the bump brings it in and nothing reverts it."""
        found = [commit for commit in self.history.commits if commit.id == commit_id]
        return next((commit for commit in found if not self._is_reverted(commit)), None)

    def _candidates(self, source: str) -> list[Commit]:
        description = _FIRST_FILE.split(source, maxsplit=1)[0]
        subject = _plain_subject(_subject_of(description))
        numbers = tuple(f"(#{number})" for number in _PULL_REQUEST.findall(description))
        ids = tuple(_COMMIT_ID.findall(description))
        if not (subject or numbers or ids):
            return []
        found = [
            commit
            for commit in self.history.commits
            if commit.id.startswith(ids)
            or commit.subject.endswith(numbers)
            or _plain_subject(commit.subject) == subject
        ]
        return [commit for commit in found if not self._is_reverted(commit)][:_MOST_CANDIDATES]

    def _is_reverted(self, commit: Commit) -> bool:
        later = self.history.commits[: self.history.commits.index(commit)]
        quoted = f'revert "{_plain_subject(commit.subject)}'
        return any(f"reverts commit {commit.id}" in one.body or quoted in one.subject.lower() for one in later)

    def _beyond(self, commit: Commit, changes: Changes, moves: Moves) -> Merged | None:
        """The merge of just what the step does beyond `commit`. None where the commit does not clearly do the rest."""
        before, after = (self._tree_at(revision, changes, moves.base) for revision in (f"{commit.id}^", commit.id))
        beyond_git = sorted(changes)
        if _is_part_of(changes, moves.base, before, after):
            return Merged([MergedHunk(path, 0, State.RETIRED) for path in beyond_git], beyond_git=beyond_git)
        if any(moves.base.get(path) and not before.get(path) for path in changes):
            return None
        on_parent, on_commit = (merge_trees(Moves(moves.base, tree), changes, {}) for tree in (before, after))
        # What counts as absorbed before the commit is no doing of the commit's.
        if on_parent.count(State.RETIRED) or on_commit.state == State.CONFLICT or not on_commit.count(State.RETIRED):
            return None
        rest = merge_trees(
            Moves(after, moves.theirs, moves.changed), Overlay(after, on_commit.changes).differences(), {}
        )
        if rest.state == State.CONFLICT:
            return None
        rest = rest.relabelled(State.CARRIED, State.MERGED, "the commit does not have this change, so it is kept")
        absorbed = [MergedHunk(hunk.file, 0, State.RETIRED) for hunk in on_commit.hunks if hunk.state == State.RETIRED]
        return replace(rest, hunks=absorbed + rest.hunks, beyond_git=beyond_git)

    def _tree_at(self, revision: str, changes: Changes, base: Tree) -> Overlay:
        """Only the step's files are read from git. Nothing else is compared."""
        return Overlay(base, {path: self.history.file_at(revision, path) for path in changes})


def _subject_of(description: str) -> str:
    found = _SUBJECT.search(description)
    if not found:
        return ""
    try:
        return str(make_header(decode_header(" ".join(found[1].split()))))
    except (HeaderParseError, LookupError, UnicodeError):
        return ""


def _plain_subject(subject: str) -> str:
    return " ".join(_NUMBERS_AT_END.sub("", _TAGS.sub("", subject)).lower().split())


def _is_part_of(changes: Changes, base: Tree, before: Tree, after: Tree) -> bool:
    """Whether the commit from `before` to `after` adds and removes just the step's lines, in each of its files."""
    for path, ours in changes.items():
        versions = (base.get(path), ours, before.get(path), after.get(path))
        if not all(map(is_text, versions)) or (ours and ours.mode) != (versions[3] and versions[3].mode):
            return False
        old, patched, parent, child = (_line_counts(path, entry) for entry in versions)
        if old == patched or (patched - old, old - patched) != (child - parent, parent - child):
            return False
    return True


def _line_counts(path: str, entry: Entry | None) -> Counter[str]:
    return Counter(filter(None, document(path, entry or Entry(b"")).squeezed))
