"""A cure as it was written, and whether the compiler's errors count against it."""

import itertools
import re
import textwrap
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from patchkit.faults.detection import Found
from patchkit.faults.messages import CompileError, Location
from patchkit.faults.model import Anchored, Cure, Fault, Problem, places_of
from patchkit.ggml.hipview import HipView
from patchkit.scan.patches import PatchWriter
from patchkit.support.trees import Changes, Tree
from patchkit.support.wording import counted

Line = tuple[str, str]
"""A file, and the text of a line in it: unlike a number, that outlasts other cures."""


class Case(NamedTuple):
    """The problems of one cause."""

    fault: Fault
    problems: list[Problem]
    shim: str
    """A project's own targets may have another than ggml's."""

    @property
    def key(self) -> tuple[Fault, tuple[str, str], str]:
        return self.fault, self.problems[0].key, self.shim

    def overlaps(self, other: "Case") -> bool:
        """The same cause with other symbols is new: a source that a cure lists may call for more."""
        symbols = {problem.finding.symbol for problem in self.problems}
        return self.key == other.key and any(problem.finding.symbol in symbols for problem in other.problems)


@dataclass(frozen=True)
class Treatment:
    cure: Cure
    case: Case
    file_name: str
    text: str
    own_lines: frozenset[Line]
    """Those that it wrote, or made HIP compile."""
    before: Tree
    changes: Changes


def lines_of(cure: Cure, before: Tree, changes: Changes) -> frozenset[Line]:
    lines = set()
    for path, new in changes.items():
        old = before.get(path)
        if old and new:
            added = set(new.text.split("\n")) - set(old.text.split("\n"))
            lines |= {(path, line.strip()) for line in [*added, *cure.exposes.split("\n")]}
    # A line of punctuation alone stands in many places.
    return frozenset((path, line) for path, line in lines if re.search(r"\w", line))


def wording(problem: Problem) -> tuple[str, ...]:
    """What the compiler said and quoted, without the positions, which other cures move."""
    if problem.error is None:
        return ()
    error = problem.error
    quoted = [line.partition("|")[2].strip() for line in error.snippet[:1]]
    return (error.file, *quoted, *re.findall(r"(?:error|note): (?!expanded)(.*)", error.output))


def _line_at(view: HipView, location: Location) -> Line:
    file = view.part_with(location.file).files.get(location.file)
    if file is None:
        return location.file, ""
    return location.file, "".join(file.text.split("\n")[location.line - 1 : location.line]).strip()


def refused(treatments: Sequence[Treatment], view: HipView, compiled: list[Found]) -> list[str]:
    errors = [problem.error for _, problem in compiled if problem.error]
    left = {wording(problem) for _, problem in compiled}
    names = []
    for treatment in treatments:
        is_useless = all(wording(problem) in left for problem in treatment.case.problems)
        if is_useless or _fails(treatment, errors, view):
            names.append(treatment.cure.name)
    return names


def _fails(treatment: Treatment, errors: list[CompileError], view: HipView) -> bool:
    """Its own lines do not compile, or none of the uses that it was written for does.

    An alias that serves most of its uses is kept, and the others are reported.
    """
    failing = set()
    for error in errors:
        line = _line_at(view, error.location)
        if line in treatment.own_lines:
            return True
        if any(_line_at(view, note) in treatment.own_lines for note in error.notes):
            failing.add((error.file, error.line))
    uses = {(place.file.path, place.line) for place in places_of(treatment.case.problems)}
    return bool(failing) and len(failing) >= len(uses)


def as_patches(treatments: Sequence[Treatment]) -> dict[str, str]:
    """Texts by file name. Aliases are checked one by one, and a run of them is handed over as one patch."""
    patches: dict[str, str] = {}
    for is_alias, group in itertools.groupby(treatments, lambda one: bool(one.cure.aliases and one.cure.edits)):
        run = list(group)
        joined = _joined(run) if is_alias and len(run) > 1 else None
        for name, text in [joined] if joined else [(one.file_name, one.text) for one in run]:
            patches[_unused_name(name, patches)] = text
    return patches


def _joined(run: list[Treatment]) -> tuple[str, str] | None:
    """None unless one rule gives just what the run does."""
    names = tuple(name for one in run for name in one.cure.aliases)
    edits: dict[Anchored, Anchored] = {}
    for edit in [edit for one in run for edit in one.cure.edits]:
        anchor = replace(edit, text="")
        if anchor in edits:
            texts = [edits[anchor].text, edit.text]
            edit = replace(edit, text="\n".join(texts if edit.action == "insert_before" else reversed(texts)))
        edits[anchor] = edit
    needed_while = {"unmapped": names} if all(one.cure.needed_while for one in run) else {}
    why = f"Map {counted(len(names), 'CUDA name')} in the HIP shim.\n\n{textwrap.fill(', '.join(names))}."
    writer = PatchWriter(run[0].before)
    written = writer.add(Cure("aliases", why, needed_while, tuple(edits.values())))
    if written is None or written[2] != {path: new for one in run for path, new in one.changes.items()}:
        return None
    return written[:2]


def _unused_name(name: str, taken: Container[str]) -> str:
    stem, _, suffix = name.rpartition(".")
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}.{suffix}"
    return name
