"""Patches as they are held in memory, and the protocol that every kind of step follows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import groupby, takewhile
from pathlib import Path
from typing import NamedTuple, Protocol

from patchkit.patching.binary import BinaryHunk
from patchkit.results import HunkResult, State, worst
from patchkit.support.trees import Changes, Tree

OPPOSITE_SIGN = {"+": "-", "-": "+", " ": " "}


@dataclass(frozen=True)
class Metadata:
    needed_while: dict[str, tuple[str, ...]] = field(default_factory=dict)
    when: dict[str, tuple[str, ...]] = field(default_factory=dict)


class Replacement(NamedTuple):
    """The lines from `start` to `end` give way to `added`."""

    start: int
    end: int
    added: list[str]


def _is_context(line: tuple[str, str]) -> bool:
    return line[0] == " "


@dataclass(frozen=True)
class Hunk:
    """Starts count from 0. Each of `lines` is a sign, and the text with its line ending."""

    old_start: int
    new_start: int
    lines: tuple[tuple[str, str], ...]
    heading: str = ""
    new_heading: str = ""
    """The heading once the hunks above this one have been applied."""
    assumed_blanks: int = 0
    """How many closing lines were missing from the file, and are taken to be blank ones lost in saving."""

    @cached_property
    def before(self) -> list[str]:
        return [text for sign, text in self.lines if sign != "+"]

    @cached_property
    def after(self) -> list[str]:
        return [text for sign, text in self.lines if sign != "-"]

    @cached_property
    def leading(self) -> int:
        """How many lines of context open the hunk."""
        return len(list(takewhile(_is_context, self.lines)))

    @cached_property
    def trailing(self) -> int:
        """How many lines of context close the hunk."""
        return len(list(takewhile(_is_context, reversed(self.lines))))

    @property
    def growth(self) -> int:
        return len(self.after) - len(self.before)

    def changes(self) -> list[Replacement]:
        """Each run of changed lines, with its place within `before`."""
        replacements = []
        position = 0
        for is_context, group in groupby(self.lines, _is_context):
            lines = list(group)
            added = [text for sign, text in lines if sign == "+"]
            end = position + len(lines) - len(added)
            if not is_context:
                replacements.append(Replacement(position, end, added))
            position = end
        return replacements

    def reversed(self) -> "Hunk":
        lines = tuple((OPPOSITE_SIGN[sign], text) for sign, text in self.lines)
        return Hunk(self.new_start, self.old_start, lines, self.new_heading, self.heading, self.assumed_blanks)


@dataclass(frozen=True)
class Placement:
    """Where a hunk belongs in a file; or, where it has no place, the line that the message is about."""

    state: State
    at: int
    message: str = ""
    candidates: Sequence[int] = ()
    """For an ambiguous hunk: every place where it could be applied."""


class Move(StrEnum):
    RENAME = "rename"
    COPY = "copy"
    UNCOPY = "uncopy"
    """The reverse of a copy: it deletes the copy."""


_REVERSE_MOVE: dict[Move | None, Move] = {Move.RENAME: Move.RENAME, Move.COPY: Move.UNCOPY, Move.UNCOPY: Move.COPY}


@dataclass(frozen=True)
class FileDiff:
    """`old` is None for a new file, and `new` for a deleted one."""

    old: str | None
    new: str | None
    place: str
    """The patch file and line, for errors."""
    hunks: tuple[Hunk, ...] = ()
    move: Move | None = None
    old_mode: int | None = None
    new_mode: int | None = None
    old_id: str = ""
    new_id: str = ""
    binary: tuple[BinaryHunk | None, BinaryHunk | None] | None = None
    """Forward and reverse."""
    is_git: bool = False
    strip: int | None = 0
    """How many leading folders its names have too many; None where only the tree can tell."""
    parent: str = ""
    """A leading folder that only some of its header lines have, as when it was cut for a project's submodule."""
    level: int = 0
    """Once its names are resolved, the -pN that gave them."""
    ends_raggedly: bool = False
    """The patch file stops in a way that an editor could have caused, or a truncation."""

    @property
    def path(self) -> str:
        return self.new or self.old or ""

    @property
    def paths(self) -> set[str]:
        return {path for path in (self.old, self.new) if path}

    def reversed(self) -> "FileDiff":
        return replace(
            self,
            old=self.new,
            new=self.old,
            hunks=tuple(hunk.reversed() for hunk in self.hunks),
            move=_REVERSE_MOVE.get(self.move),
            old_mode=self.new_mode,
            new_mode=self.old_mode,
            old_id=self.new_id,
            new_id=self.old_id,
            binary=self.binary and (self.binary[1], self.binary[0]),
        )


class Action(StrEnum):
    """What an edit does with its match. Each value is the key in a rule's file."""

    REPLACE = "replace"
    INSERT_BEFORE = "insert_before"
    INSERT_AFTER = "insert_after"
    DELETE = "delete"
    GUARD = "guard"


class Around(StrEnum):
    """What a guard encloses."""

    STATEMENT = "statement"
    IF = "if"
    FUNCTION = "function"


@dataclass(frozen=True)
class Edit:
    file: str
    match: str
    action: Action
    text: str = ""
    within: str | None = None
    count: int | None = 1
    """None stands for `all`."""
    around: Around = Around.STATEMENT
    unless: tuple[str, ...] = ()


@dataclass(frozen=True)
class Verdict:
    """What one step does to one tree."""

    hunks: list[HunkResult]
    changes: Changes = field(default_factory=dict)
    doubts: tuple[str, ...] = ()

    @property
    def state(self) -> State:
        return worst([hunk.state for hunk in self.hunks])


class Step(Protocol):
    """The unit that is judged and carried: one mail of a diff, or one rule. No method writes anything."""

    @property
    def metadata(self) -> Metadata:
        """Its `when` and `needed_while`."""

    @property
    def has_base(self) -> bool:
        """Whether it was cut from one version of its files, so that it can be merged and cut afresh."""

    @property
    def source(self) -> str:
        """Its own part of the patch file. Empty for a step with no base, whose file is never rewritten."""

    def hunk_files(self, tree: Tree) -> list[str]:
        """The file of each hunk or edit."""

    def touched_files(self, tree: Tree) -> set[str]:
        """Every path that it names, the old name of a renamed file too."""

    def file_diffs(self, tree: Tree) -> tuple[FileDiff, ...]:
        """Its hunks by file, with names relative to `tree`. Empty for a step with no base."""

    def renames(self, tree: Tree) -> dict[str, str]:
        """The old name of each file that it renames, by the new one."""

    def apply(self, tree: Tree, original: Tree) -> Verdict:
        """Judge it by its anchors alone. `original` is the tree before the series."""

    def apply_with_fuzz(self, tree: Tree) -> Verdict | None:
        """Apply it as GNU patch would. The verdict lists the hunks to review; None where fuzz does not help."""

    def undo(self, tree: Tree) -> Changes:
        """A guess at what takes it out of `tree` again, for the caller to verify. Empty where there is none."""

    def reversed(self) -> "Step | None":
        """The step that takes it out exactly, where there is one."""

    def as_diff(self, before: Tree, changes: Changes) -> str:
        """A plain diff that makes `changes` to `before`, under this step's description."""


@dataclass(frozen=True)
class Patch:
    """A patch file: one rule, or one diff for each mail in it."""

    name: str
    path: Path
    steps: tuple[Step, ...]
    series_file: Path | None = None
    strip: int | None = None
    """The -pN that its series file gives."""

    @property
    def is_rule(self) -> bool:
        return any(not step.has_base for step in self.steps)

    def reversed(self) -> "Patch | None":
        """None where one of its steps has no reverse."""
        steps = []
        for step in reversed(self.steps):
            opposite = step.reversed()
            if opposite is None:
                return None
            steps.append(opposite)
        return replace(self, steps=tuple(steps))
