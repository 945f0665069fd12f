"""Judges whether a place that matches a hunk lies in the definition that the hunk was cut from."""

import re
from difflib import SequenceMatcher
from enum import IntEnum, auto
from functools import cached_property

from patchkit.patching.diff.blocks import Block, Blocks
from patchkit.patching.diff.lookalikes import is_left_under
from patchkit.patching.diff.matches import Matches, between
from patchkit.patching.diff.renamed import is_new_name
from patchkit.patching.headings import can_be_heading, defined_name, is_heading_of, starts_function
from patchkit.patching.model import FileDiff, Hunk
from patchkit.patching.target import Target
from patchkit.syntax.languages import Language, language_of

# Past this many matches, only those that the heading can speak for are judged one by one.
_MANY_MATCHES = 50
# A heading may have been cut short, so little more of a line than its length is compared with it.
_COMPARED_BEYOND = 20


class Fit(IntEnum):
    """How well a place agrees with a hunk's heading, worst first."""

    OTHER_DEFINITION = auto()
    RENAMED = auto()
    """The heading's function is gone, and this one has a name much like it."""
    OTHER_DRIVER = auto()
    """It lies in a type or table below the heading's function. A diff driver that knows only functions says that."""
    UNDECIDED = auto()
    """The heading has no say: the change is at top level, or its context holds the definition's first line."""
    SAME_NAME = auto()
    """The definition has the heading's name, but its first line has changed."""
    SAME_HEADING = auto()

    @property
    def is_guess(self) -> bool:
        """It counts only for a hunk that matches nowhere else in the file."""
        return self in (Fit.RENAMED, Fit.OTHER_DRIVER)


class Scope:
    """For the hunks of one file."""

    def __init__(self, file: FileDiff, target: Target) -> None:
        self.file = file
        self.target = target
        self.blocks = Blocks(target)
        self._unenclosed: dict[Matches, list[int]] = {}
        self._headed: dict[str, list[int]] = {}

    def best(self, hunk: Hunk, matches: Matches) -> tuple[Fit, Matches]:
        """The matches that fit best, and how well."""
        if matches.places and not hunk.heading and not self.file.is_git:
            return Fit.UNDECIDED, matches
        fits = {at: self.fit(hunk, at) for at in self._worth_judging(hunk, matches)}
        best = max(fits.values(), default=Fit.OTHER_DEFINITION)
        if best.is_guess and len(matches.places) > 1:
            best = Fit.OTHER_DEFINITION
        return best, matches.among([at for at, fit in fits.items() if fit == best])

    def fit(self, hunk: Hunk, at: int) -> Fit:
        above = self.target.heading_above(at)
        if above is not None and _heads(hunk, self.target.lines[above]):
            return Fit.SAME_HEADING if hunk.heading or self.file.is_git else Fit.UNDECIDED
        if not hunk.heading:
            # git gives no heading only to a hunk above the file's first one.
            return Fit.SAME_HEADING if above is None and self.file.is_git else Fit.UNDECIDED

        block = self.blocks.around(at, at + hunk.leading)
        if block and any(_heads(hunk, line) for line in block.lines):
            return Fit.SAME_HEADING
        if block is None or not self._has_say(block):
            return self._fit_outside_definitions(hunk, at, block)
        if self._is_below_its_function(hunk, at, block):
            return Fit.OTHER_DRIVER
        if self.heading_lines(hunk):
            return Fit.OTHER_DEFINITION
        return self._fit_by_name(hunk.heading, block)

    def heading_lines(self, hunk: Hunk) -> list[int]:
        """Where the file has the hunk's heading, as it is before or after the hunks above."""
        headings = {hunk.heading, hunk.new_heading}
        for heading in headings - self._headed.keys():
            self._headed[heading] = self.target.lines_headed(heading)
        return sorted({number for heading in headings for number in self._headed[heading]})

    def name_around(self, hunk: Hunk, at: int) -> str:
        block = self.blocks.around(at, at + hunk.leading)
        assert block
        return block.names[-1]

    def _worth_judging(self, hunk: Hunk, matches: Matches) -> list[int]:
        if len(matches.places) <= _MANY_MATCHES:
            return matches.places
        if not self.heading_lines(hunk) and not defined_name(hunk.heading, self.blocks.is_c):
            return matches.places
        under_heading = set()
        for first in self._definition_lines(hunk):
            under_heading.update(between(matches.places, first + 1, self.blocks.end_of(first)))
        if any(self.fit(hunk, at) > Fit.UNDECIDED for at in under_heading):
            return sorted(under_heading)
        if matches not in self._unenclosed:
            blocks = {at: self.blocks.around(at, at + hunk.leading) for at in matches.places}
            self._unenclosed[matches] = [at for at, block in blocks.items() if not block or not self._has_say(block)]
        return self._unenclosed[matches]

    def _definition_lines(self, hunk: Hunk) -> list[int]:
        """The heading's lines; where it is gone, the first lines of the definitions of its name."""
        if found := self.heading_lines(hunk):
            return found
        return self.blocks.first_lines.get(defined_name(hunk.heading, self.blocks.is_c) or "", [])

    def _has_say(self, block: Block) -> bool:
        return block.has_heading and language_of(self.target.path) is not Language.PROSE

    def _is_left_behind(self, hunk: Hunk, at: int) -> bool:
        return any(is_left_under(self.target, hunk, heading, at) for heading in self.heading_lines(hunk))

    def _fit_outside_definitions(self, hunk: Hunk, at: int, block: Block | None) -> Fit:
        if self._is_left_behind(hunk, at):
            return Fit.OTHER_DEFINITION
        # A definition that is indented, in a namespace say, is not the one in column 0 that the heading names.
        if block and self.blocks.is_c and not self.heading_lines(hunk) and defined_name(hunk.heading, is_c=True):
            return Fit.OTHER_DEFINITION
        return Fit.UNDECIDED

    def _is_below_its_function(self, hunk: Hunk, at: int, block: Block) -> bool:
        """Whether a driver that skips all but functions could have given this place the hunk's heading."""
        is_default_style = can_be_heading(hunk.heading)
        if is_default_style and not starts_function(hunk.heading, self.blocks.is_c):
            return False
        above = [number for number in self._definition_lines(hunk) if number < at]
        if not above or (block.function_line is not None and block.function_line >= above[-1]):
            return False
        # With its first line changed, the heading's definition may be the very one around the match.
        is_own = defined_name(hunk.heading, self.blocks.is_c) in block.names
        return not is_own and not self._is_left_behind(hunk, at)

    def _fit_by_name(self, heading: str, block: Block) -> Fit:
        """The heading's line is gone: either the definition's first line was edited, or this is another one."""
        name = defined_name(heading, self.blocks.is_c)
        if name is None:
            return self._fit_by_words(heading, block)
        if not any(_is_same_name(name, known) for known in block.names):
            return Fit.RENAMED if self._is_renamed(name, block) else Fit.OTHER_DEFINITION
        specialisation = re.search(rf"{re.escape(name)}<[^()]*>", heading)
        if specialisation and not any(specialisation[0] in line for line in block.lines):
            return Fit.OTHER_DEFINITION
        own_likeness = max(_likeness(heading, line) for line in block.lines)
        overloads = [self.target.lines[number] for number in self.blocks.first_lines.get(name, [])]
        if any(_likeness(heading, line) > own_likeness for line in overloads):
            return Fit.OTHER_DEFINITION
        return Fit.SAME_NAME

    def _fit_by_words(self, heading: str, block: Block) -> Fit:
        """For a heading that defines nothing, such as CMake's `if (GGML_HIP)`."""
        if self.blocks.is_c and heading.endswith(":"):
            return Fit.UNDECIDED  # a label, which says nothing of its function
        first_line = max(block.lines, key=lambda line: _likeness(heading, line))
        words = set(re.findall(r"\w+", heading))
        own_words = set(re.findall(r"\w+", first_line))
        if words <= own_words or own_words <= words:
            return Fit.SAME_NAME
        return Fit.OTHER_DEFINITION

    def _is_renamed(self, old: str, block: Block) -> bool:
        if not block.names or old in self.blocks.first_lines:
            return False
        new = block.names[-1]
        if not is_new_name(old, new, ()):
            return False
        # A name that the diff already knew belongs to another function.
        if new.rpartition("::")[2] in self._names_in_diff:
            return False
        return is_new_name(old, new, self.blocks.first_lines)

    @cached_property
    def _names_in_diff(self) -> set[str]:
        lines = [line for hunk in self.file.hunks for line in (hunk.heading, *hunk.before)]
        return set(re.findall(r"\w+", " ".join(lines)))


def _heads(hunk: Hunk, line: str) -> bool:
    return is_heading_of(hunk.heading, line) or is_heading_of(hunk.new_heading, line)


def _is_same_name(one: str, other: str) -> bool:
    """Either may be qualified with its class."""
    return one == other or one.endswith(f"::{other}") or other.endswith(f"::{one}")


def _likeness(heading: str, line: str) -> float:
    return SequenceMatcher(None, heading, line.strip()[: len(heading) + _COMPARED_BEYOND]).ratio()
