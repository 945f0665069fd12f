"""A three-way merge of trees: what a patch did to the old tree is done to the new one."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from patchkit.merge import text
from patchkit.merge.document import Document
from patchkit.merge.file_merge import FileMerge, marked
from patchkit.merge.landing import ABSORBED, Landing
from patchkit.merge.moves import Moves
from patchkit.results import HunkResult, State
from patchkit.support.files import split_lines
from patchkit.support.trees import SYMLINK, Changes, Entry


@dataclass
class Merged:
    hunks: list[HunkResult] = field(default_factory=list)
    changes: Changes = field(default_factory=dict)
    """With markers in them, where there is a conflict."""
    disputed: list[tuple[str, int, int]] = field(default_factory=list)
    """The new tree's lines that each conflict is about."""


def _is_text(*entries: Entry) -> bool:
    return not any(entry.is_binary or entry.mode == SYMLINK for entry in entries)


class TreeMerge:
    def __init__(self, moves: Moves) -> None:
        self.moves, self.old, self.new = moves, moves.old, moves.new
        self.merged = Merged()
        self._landings: dict[str, list[Landing]] = defaultdict(list)

    def merge(self, changes: Changes, renames: Mapping[str, str]) -> Merged:
        """`renames` maps the patch's new names to old ones."""
        renames = {
            new: old for new, old in renames.items() if self.new.get(old) and not self.new.get(new) and changes.get(new)
        }
        for path, patched in sorted(changes.items()):
            source = renames.get(path, path)
            base = self.old.get(source)
            if (patched == base and path not in renames) or (path in renames.values() and not patched):
                continue
            if patched is None:
                self._delete(path)
            elif base is None:
                self._create(path, patched)
            else:
                self._edit(source, base, patched)
        self._dispute_counts()
        self._write_landings()
        for path, source in renames.items():
            self.merged.changes[path] = self.merged.changes.get(source) or self.new.get(source)
            self.merged.changes[source] = None
            self._say(path, State.CARRIED)
        return self.merged

    def _say(self, path: str, state: State, message: str = "") -> None:
        self.merged.hunks.append(HunkResult(path, 0, state, message))
        if state == State.CONFLICT:
            self.merged.disputed.append((path, 0, 0))

    def _dispute(self, path: str, theirs: Entry | None, ours: Entry | None, message: str) -> None:
        """For a whole file."""
        sides = [entry for entry in (theirs, ours) if entry]
        if _is_text(*sides):
            lines = marked(*(split_lines(entry.text) if entry else [] for entry in (theirs, ours)))
            self.merged.changes[path] = sides[0].with_text("".join(lines))
        else:
            message += "; it cannot hold markers, so the work tree has upstream's version"
        self._say(path, State.CONFLICT, message)

    def _heir(self, path: str, base: Entry) -> Document | None:
        return self.moves.renamed(self.moves.document(path, base)) if _is_text(base) else None

    def _delete(self, path: str) -> None:
        base, theirs = self.old.get(path), self.new.get(path)
        assert base
        if theirs is None and (heir := self._heir(path, base)):
            if heir.entry.data != base.data:
                return self._dispute(
                    heir.path, heir.entry, None, f"the patch deletes {path}, which upstream moved here"
                )
            self.merged.changes[heir.path] = None
            return self._say(heir.path, State.MERGED, f"upstream renamed it from {path}")
        if theirs is None:
            return self._say(path, State.RETIRED, ABSORBED)
        if theirs.data != base.data:
            return self._dispute(path, theirs, None, "the patch deletes this file, and upstream changed it")
        self.merged.changes[path] = None
        return self._say(path, State.CARRIED)

    def _create(self, path: str, patched: Entry) -> None:
        home = self.moves.folder_for(path) or path
        theirs = self.new.get(home)
        if theirs is None:
            self.merged.changes[home] = patched
            self._say(
                home, *((State.CARRIED, "") if home == path else (State.MERGED, f"upstream moved the folder of {path}"))
            )
        elif theirs == patched or (
            _is_text(theirs, patched)
            and text.meaning([theirs.text], "") == text.meaning([patched.text], "")
            and not text.indent_matters(path)
        ):
            self._say(home, State.RETIRED, ABSORBED)
        else:
            self._dispute(home, theirs, patched, "upstream now has another file of this name")

    def _edit(self, path: str, base: Entry, patched: Entry) -> None:
        theirs = self.new.get(path)
        if not _is_text(base, patched, theirs or base):
            if theirs == base:
                self.merged.changes[path] = patched
                return self._say(path, State.CARRIED)
            if theirs == patched:
                return self._say(path, State.RETIRED, ABSORBED)
            return self._say(
                path, State.CONFLICT, "both sides changed this binary file or link; the work tree has upstream's"
            )
        new = self.moves.document(path, theirs) if theirs else self._heir(path, base)
        if patched.mode != base.mode:
            self._change_mode(path, new, patched.mode)
        for landing in FileMerge(self.moves.document(path, base), new, self.moves).landings(patched):
            if (
                new
                and new.path != path
                and landing.file.path == new.path
                and landing.state in (State.CARRIED, State.MERGED)
            ):
                reason = "; ".join(filter(None, [f"upstream renamed the file from {path}", landing.reason]))
                landing = replace(landing, state=State.MERGED, reason=reason)
            self._landings[landing.file.path].append(landing)
        return None

    def _change_mode(self, path: str, new: Document | None, mode: int) -> None:
        if new is None:
            self._say(path, State.CONFLICT, "the patch changes the mode of a file that upstream removed")
        elif new.entry.mode == mode:
            self._say(new.path, State.RETIRED, ABSORBED)
        else:
            self.merged.changes[new.path] = Entry(new.entry.data, mode)
            self._say(new.path, State.CARRIED if new.path == path else State.MERGED)

    def _dispute_counts(self) -> None:
        """Both sides raised a count alike. That is no agreement while the patch still adds lines of its own."""
        if any(len(one.lines) > one.end - one.start for landings in self._landings.values() for one in landings):
            for landings in self._landings.values():
                for index, one in enumerate(landings):
                    if one.is_recount:
                        line, reason = one.file.lines[one.start : one.start + 1], "both sides raised this count"
                        landings[index] = Landing(
                            one.file, one.start, one.start + 1, marked(line, line), State.CONFLICT, reason
                        )

    def _write_landings(self) -> None:
        for path, landings in self._landings.items():
            file = landings[0].file
            lines, position = [], 0
            for landing in sorted(landings, key=lambda landing: (landing.start, landing.end)):
                if landing.start < position and landing.state != State.RETIRED:  # code from two files met here
                    landing = replace(
                        landing,
                        lines=marked([], landing.lines),
                        state=State.CONFLICT,
                        reason="another change of the patch lands on the same lines",
                    )
                lines += file.lines[position : landing.start]
                self.merged.hunks.append(HunkResult(path, len(lines) + 1, landing.state, landing.reason))
                if landing.state == State.CONFLICT:
                    self.merged.disputed.append((path, landing.start, landing.end))
                    lines[-1:] = [line if line.endswith("\n") else line + "\n" for line in lines[-1:]]
                lines += landing.lines
                position = max(position, landing.end)
            entry = self.merged.changes.get(path) or file.entry
            self.merged.changes[path] = entry.with_text("".join(lines + file.lines[position:]))
