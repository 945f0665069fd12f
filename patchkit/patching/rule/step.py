"""A rule as a step of a series."""

import re
from dataclasses import dataclass, field

from patchkit.patching.metadata import to_trailers
from patchkit.patching.model import Edit, FileDiff, Metadata, Verdict
from patchkit.patching.rule.apply import apply_edits, undo_edits
from patchkit.support.trees import Changes, Tree

_LOOKS_LIKE_DIFF = re.compile(r"(?mi)^(?=diff |--- |\+\+\+ |@@ |From |Index: |\*{3}|when:|needed-while:)")


@dataclass(frozen=True)
class Rule:
    edits: tuple[Edit, ...]
    metadata: Metadata = field(default_factory=Metadata)
    description: str = ""
    upstream_status: str = ""

    @property
    def has_base(self) -> bool:
        return False

    @property
    def source(self) -> str:
        return ""

    def hunk_files(self, tree: Tree) -> list[str]:
        return [edit.file for edit in self.edits]

    def touched_files(self, tree: Tree) -> set[str]:
        return set(self.hunk_files(tree))

    def file_diffs(self, tree: Tree) -> tuple[FileDiff, ...]:
        return ()

    def renames(self, tree: Tree) -> dict[str, str]:
        return {}

    def apply(self, tree: Tree, original: Tree) -> Verdict:
        return apply_edits(self.edits, tree)

    def apply_with_fuzz(self, tree: Tree) -> None:
        return None

    def undo(self, tree: Tree) -> Changes:
        return undo_edits(self.edits, tree)

    def reversed(self) -> None:
        return None

    def as_diff(self, before: Tree, changes: Changes) -> str:
        from patchkit.patching.diff.writer import write_diff

        text = ""
        if self.description:
            # Indented, so that no line of a description can be taken for part of a diff or for a trailer.
            text += _LOOKS_LIKE_DIFF.sub(" ", self.description) + "\n\n"
        trailers = to_trailers(self.metadata)
        if self.upstream_status:
            trailers.insert(0, f"Upstream-Status: {self.upstream_status}")
        if trailers:
            text += "\n".join(trailers) + "\n\n"
        return text + write_diff(before, changes)
