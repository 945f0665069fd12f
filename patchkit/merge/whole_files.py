"""Merges what a patch does to whole files: creating, deleting, changing a mode, or editing one that has no lines."""

from dataclasses import dataclass

from patchkit.merge import markers, text
from patchkit.merge.document import Document, document
from patchkit.merge.hunk import ABSORBED, Hunk, Placement, hunks_between
from patchkit.merge.merged import Conflict, Merged, MergedHunk
from patchkit.merge.moves import Moves
from patchkit.results import State
from patchkit.support.cache import digest
from patchkit.support.trees import SYMLINK, Entry


def is_text(entry: Entry | None) -> bool:
    return entry is None or not (entry.is_binary or entry.mode == SYMLINK)


@dataclass
class WholeFiles:
    moves: Moves
    merged: Merged

    def create(self, path: str, ours: Entry) -> None:
        new_path = self.moves.folder_for(path) or path
        theirs = self.moves.theirs.get(new_path)
        if theirs is None:
            self.merged.changes[new_path] = ours
            if new_path == path:
                self._report(path, State.CARRIED)
            else:
                self._report(new_path, State.MERGED, f"upstream moved the folder of {path}")
        elif theirs == ours:
            self._report(new_path, State.RETIRED, ABSORBED)
        elif theirs.mode == ours.mode and _differ_only_in_layout(path, ours, theirs):
            self.merged.beyond_git.append(new_path)
            self._report(new_path, State.RETIRED, ABSORBED)
        else:
            self._conflict(new_path, None, ours, theirs, "upstream now has another file of this name")

    def delete(self, path: str, base: Entry) -> None:
        theirs = self.moves.theirs.get(path)
        if theirs and theirs.data == base.data:
            self.merged.changes[path] = None
            self._report(path, State.CARRIED)
        elif theirs:
            self._conflict(path, base, None, theirs, "the patch deletes this file, and upstream changed it")
        else:
            self._delete_renamed(path, base)

    def _delete_renamed(self, path: str, base: Entry) -> None:
        renamed = self.moves.renamed(document(path, base)) if is_text(base) else None
        if renamed is None:
            self._report(path, State.RETIRED, ABSORBED)
        elif renamed.entry.data == base.data:
            self.merged.changes[renamed.path] = None
            self._report(renamed.path, State.MERGED, f"upstream renamed it from {path}")
        else:
            reason = f"the patch deletes {path}, which upstream moved here"
            self._conflict(renamed.path, base, None, renamed.entry, reason)

    def replace(self, path: str, base: Entry, ours: Entry, theirs: Entry | None) -> None:
        """For a binary file or a link."""
        if theirs == base:
            self.merged.changes[path] = ours
            self._report(path, State.CARRIED)
        elif theirs == ours:
            self._report(path, State.RETIRED, ABSORBED)
        else:
            self._conflict(path, base, ours, theirs, "both sides changed this binary file or link")

    def change_mode(self, path: str, base: Entry, mode: int, theirs: Document | None) -> None:
        if theirs is None:
            self.merged.conflicts[path] = Conflict(base, Entry(base.data, mode), None, digest(base.id, mode))
            self._report(path, State.CONFLICT, "the patch changes the mode of a file that upstream removed")
        elif theirs.entry.mode == mode:
            self._report(theirs.path, State.RETIRED, ABSORBED)
        else:
            self.merged.changes[theirs.path] = Entry(theirs.entry.data, mode)
            if theirs.path == path:
                self._report(path, State.CARRIED)
            else:
                self._report(theirs.path, State.MERGED, f"upstream renamed the file from {path}")

    def _report(self, path: str, state: State, message: str = "") -> None:
        self.merged.hunks.append(MergedHunk(path, 0, state, message))

    def _conflict(self, path: str, base: Entry | None, ours: Entry | None, theirs: Entry | None, reason: str) -> None:
        sides = (base, ours, theirs)
        self.merged.conflicts[path] = Conflict(*sides, digest([side and side.id for side in sides]))
        if theirs and all(map(is_text, sides)) and (ours is None or ours.data != theirs.data):
            self.merged.changes[path] = theirs.with_text(_marked(path, base, ours, theirs))
        else:
            reason += "; it cannot hold markers, so the work tree has upstream's version"
        self._report(path, State.CONFLICT, reason)


def _differ_only_in_layout(path: str, ours: Entry, theirs: Entry) -> bool:
    if not is_text(ours) or not is_text(theirs) or text.indent_matters(path):
        return False
    return text.tokens([ours.text]) == text.tokens([theirs.text])


def _marked(path: str, base: Entry | None, ours: Entry | None, theirs: Entry) -> str:
    """Two new files are in dispute where they differ. A file that one side deletes is so as a whole."""
    file = document(path, theirs)
    if ours:
        hunks, base_lines = hunks_between(file, document(path, ours)), []
    else:
        hunks, base_lines = [Hunk(file, 0, len(file.lines), [], 0)], document(path, base or Entry(b"")).lines
    conflicts = [
        Placement(hunk, file, hunk.start, hunk.end, hunk.added, State.CONFLICT, "", base_lines) for hunk in hunks
    ]
    return markers.write(conflicts)[0].text
