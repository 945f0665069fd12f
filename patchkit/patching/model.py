"""Patches as they are held in memory."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from patchkit.patching.binary import BinaryHunk

_OPPOSITE = {"+": "-", "-": "+", " ": " "}


@dataclass(frozen=True)
class Metadata:
    needed_while: dict[str, tuple[str, ...]] = field(default_factory=dict)
    when: dict[str, tuple[str, ...]] = field(default_factory=dict)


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
        return next((count for count, (sign, _) in enumerate(self.lines) if sign != " "), len(self.lines))

    @cached_property
    def trailing(self) -> int:
        return next((count for count, (sign, _) in enumerate(reversed(self.lines)) if sign != " "), 0)

    def changes(self) -> list[tuple[int, int, list[str]]]:
        """Each run of changed lines: its start and end within `before`, and what replaces it."""
        runs: list[tuple[int, int, list[str]]] = []
        position, previous = 0, " "
        for sign, text in self.lines:
            if sign != " " and previous == " ":
                runs.append((position, position, []))
            position += sign != "+"
            if sign == "+":
                runs[-1][2].append(text)
            elif sign == "-":
                runs[-1] = (runs[-1][0], position, runs[-1][2])
            previous = sign
        return runs

    def reversed(self) -> "Hunk":
        lines = tuple((_OPPOSITE[sign], text) for sign, text in self.lines)
        return Hunk(self.new_start, self.old_start, lines, self.new_heading, self.heading, self.assumed_blanks)


@dataclass(frozen=True)
class FileDiff:
    """`old` is None for a new file, and `new` for a deleted one."""

    old: str | None
    new: str | None
    place: str
    """The patch file and line, for errors."""
    hunks: tuple[Hunk, ...] = ()
    move: str = ""
    """rename or copy; uncopy is the reverse of a copy."""
    old_mode: int | None = None
    new_mode: int | None = None
    old_id: str = ""
    new_id: str = ""
    binary: tuple[BinaryHunk | None, BinaryHunk | None] | None = None
    """Forward and reverse."""
    is_git: bool = False
    strip: int | None = 0
    """How many leading folders its names have too many; None where only the tree can tell."""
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
            move={"copy": "uncopy", "uncopy": "copy"}.get(self.move, self.move),
            old_mode=self.new_mode,
            new_mode=self.old_mode,
            old_id=self.new_id,
            new_id=self.old_id,
            binary=self.binary and (self.binary[1], self.binary[0]),
        )


@dataclass(frozen=True)
class Diff:
    """One mail, or a whole patch file that is no mail. `head` and `tail` are the text around its files."""

    files: tuple[FileDiff, ...]
    metadata: Metadata = field(default_factory=Metadata)
    head: str = ""
    tail: str = ""
    source: str = ""
    """The whole of its text."""

    def reversed(self) -> "Diff":
        return replace(self, files=tuple(file.reversed() for file in reversed(self.files)))


@dataclass(frozen=True)
class Edit:
    file: str
    match: str
    action: str
    """replace, insert_before, insert_after, delete or guard."""
    text: str = ""
    within: str | None = None
    count: int | None = 1
    """None stands for `all`."""
    around: str = ""
    unless: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rule:
    edits: tuple[Edit, ...]
    metadata: Metadata = field(default_factory=Metadata)
    description: str = ""
    upstream_status: str = ""


Step = Diff | Rule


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
        return isinstance(self.steps[0], Rule)

    def reversed(self) -> "Patch":
        """`when` still holds, as what was skipped was never applied; the fault of `needed_while` is cured by now."""
        diffs = [step for step in reversed(self.steps) if isinstance(step, Diff)]
        return replace(self, steps=tuple(replace(d.reversed(), metadata=Metadata(when=d.metadata.when)) for d in diffs))
