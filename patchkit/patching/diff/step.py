"""A diff as a step of a series."""

from dataclasses import dataclass, field, replace

from patchkit.errors import UsageError
from patchkit.patching.diff.apply import apply_files
from patchkit.patching.diff.names import resolved_files
from patchkit.patching.model import FileDiff, Metadata, Move, Verdict
from patchkit.results import State
from patchkit.support.trees import Changes, Tree


@dataclass(frozen=True)
class Diff:
    """One mail, or a whole patch file that is no mail. `head` and `tail` are the text around its files."""

    files: tuple[FileDiff, ...]
    metadata: Metadata = field(default_factory=Metadata)
    head: str = ""
    tail: str = ""
    source: str = ""

    @property
    def has_base(self) -> bool:
        return True

    def hunk_files(self, tree: Tree) -> list[str]:
        paths = []
        for file in self.file_diffs(tree):
            # A rename, a mode change or a binary file has no hunk, and counts as one.
            paths += [file.path] * max(len(file.hunks), 1)
        return paths

    def touched_files(self, tree: Tree) -> set[str]:
        return {path for file in self.file_diffs(tree) for path in file.paths}

    def file_diffs(self, tree: Tree) -> tuple[FileDiff, ...]:
        return resolved_files(self.files, tree)

    def renames(self, tree: Tree) -> dict[str, str]:
        return {file.path: file.old for file in self.file_diffs(tree) if file.move == Move.RENAME and file.old}

    def apply(self, tree: Tree, original: Tree) -> Verdict:
        return apply_files(self.file_diffs(tree), tree, original)

    def apply_with_fuzz(self, tree: Tree) -> Verdict | None:
        from patchkit.patching.diff.fuzz import apply_loosely

        return apply_loosely(self.file_diffs(tree), tree)

    def undo(self, tree: Tree) -> Changes:
        try:
            verdict = apply_files(_reversed(self.file_diffs(tree)), tree, tree, nearest=True)
        except UsageError:
            return {}  # the forward run reports what is wrong with a patch
        if all(hunk.state == State.APPLIES for hunk in verdict.hunks):
            return verdict.changes
        return {}

    def reversed(self) -> "Diff":
        # `when` still holds, as what was skipped was never applied. The fault of `needed_while` is cured by now.
        return replace(self, files=_reversed(self.files), metadata=Metadata(when=self.metadata.when))

    def as_diff(self, before: Tree, changes: Changes) -> str:
        from patchkit.patching.diff.rewrite import recut

        return recut(self.head, self.file_diffs(before), before, changes, self.renames(before)) + self.tail


def _reversed(files: tuple[FileDiff, ...]) -> tuple[FileDiff, ...]:
    return tuple(file.reversed() for file in reversed(files))
