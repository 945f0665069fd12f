"""Judges whether a place that matches a hunk lies in the definition that the hunk was cut from."""

import re
from bisect import bisect_right
from difflib import SequenceMatcher
from enum import IntEnum
from typing import NamedTuple

from patchkit.patching.headings import can_be_heading, defined_name, heading_index, is_heading_of
from patchkit.patching.model import Hunk
from patchkit.patching.target import Target
from patchkit.syntax.languages import is_c_file

_PROSE = re.compile(r"(?i)(?!.*CMakeLists\.txt$).*(\.(md|rst|txt)|(^|/)(readme|authors|licen[cs]e|changelog|news))")


class Standing(IntEnum):
    FOREIGN = 0
    """It lies in another definition."""
    FREE = 1
    """The heading has no say: the change is at top level, or its context holds the definition's first line."""
    RESEMBLING = 2
    """The definition has the heading's name, but its first line has changed."""
    EXACT = 3


class _Block(NamedTuple):
    """What encloses a change and starts above the hunk: the lines that may head it, and its names."""

    lines: list[str]
    names: list[str]


def standing(target: Target, hunk: Hunk, at: int, is_git: bool) -> Standing:
    headings = {hunk.heading, hunk.new_heading} - {""}
    above = heading_index(target.lines, at)
    if not hunk.heading:
        # git gives no heading only to a hunk above the file's first one.
        is_exact = is_git and (above is None or is_heading_of(hunk.new_heading, target.lines[above]))
        return Standing.EXACT if is_exact else Standing.FREE

    def heads(line: str) -> bool:
        return any(is_heading_of(heading, line) for heading in headings)

    if above is not None and heads(target.lines[above]):
        return Standing.EXACT
    is_c = is_c_file(target.path)
    block = (_c_block if is_c else _indented_block)(target, at, at + hunk.leading)
    if block and any(map(heads, block.lines)):
        return Standing.EXACT
    elsewhere = [index for index, line in enumerate(target.lines) if heads(line)]
    is_left_behind = any(_has_near_copy(target, hunk, index, at) for index in elsewhere)
    if block is None or not any(map(can_be_heading, block.lines)) or _PROSE.fullmatch(target.path):
        is_gone = bool(block and is_c and not elsewhere and defined_name(hunk.heading, is_c))
        return Standing.FOREIGN if is_left_behind or is_gone else Standing.FREE
    if elsewhere:
        return Standing.FOREIGN
    return _by_name(target, hunk.heading, block, is_c)


def _by_name(target: Target, heading: str, block: _Block, is_c: bool) -> Standing:
    """The heading's line is gone: either the definition's first line was edited, or this is another one."""
    name = defined_name(heading, is_c)

    def likeness(line: str) -> float:
        return SequenceMatcher(None, heading, line.strip()[: len(heading) + 20]).ratio()

    own = max(block.lines, key=likeness)
    if name is None:
        if is_c and heading.endswith(":"):
            return Standing.FREE  # a label, which says nothing of its function
        words, own_words = set(re.findall(r"\w+", heading)), set(re.findall(r"\w+", own))
        return Standing.RESEMBLING if words <= own_words or own_words <= words else Standing.FOREIGN
    if not any(name == known or known.endswith(f"::{name}") or name.endswith(f"::{known}") for known in block.names):
        return Standing.FOREIGN
    specialised = re.search(rf"{re.escape(name)}<[^()]*>", heading)
    if specialised and not any(specialised[0] in line for line in block.lines):
        return Standing.FOREIGN
    overloads = (
        line for line in target.lines if name in line and can_be_heading(line) and not line.rstrip().endswith(";")
    )
    if any(likeness(line) > likeness(own) for line in overloads if defined_name(line, is_c) == name):
        return Standing.FOREIGN
    return Standing.RESEMBLING


def _c_block(target: Target, at: int, change: int) -> _Block | None:
    from patchkit.syntax.c.definitions import enclosing

    offsets = target.offsets
    around = enclosing(target.text, offsets[min(change, len(target.lines))])
    around = [found for found in around if found.name_at < offsets[at]]
    if not around:
        return None
    first = bisect_right(offsets, around[0].start) - 1
    return _Block(target.lines[first:at], [found.name for found in around])


def _indented_block(target: Target, at: int, change: int) -> _Block | None:
    """Outside C, a line is enclosed by those above it that are indented less."""
    lines = target.lines

    def depth(line: str) -> int:
        return len(line) - len(line.lstrip())

    near = [line for line in lines[change : change + 1] + lines[at:change][::-1] if line.strip()]
    level = depth(near[0]) if near else 0
    if not level and at < change and near[0].lstrip().startswith(("}", "end", ")")):
        level = 1  # an insertion just before a block's closing line
    enclosing = []
    for index in range(change - 1, -1, -1):
        if not level:
            break
        line = lines[index]
        if line.strip() and depth(line) < level and not line.lstrip().startswith(("#", ")", "]", "//")):
            level = depth(line)
            if index < at:
                enclosing.append(line)
    names = [name for line in enclosing if (name := defined_name(line, is_c=False))]
    return _Block(enclosing, names) if enclosing else None


def _has_near_copy(target: Target, hunk: Hunk, heading: int, at: int) -> bool:
    """Whether the text under the heading holds most of the hunk, away from the match at `at`."""
    wanted = {line.strip() for line in hunk.before if len(line.strip()) > 3}
    end = next(
        (i for i in range(heading + 1, len(target.lines)) if can_be_heading(target.lines[i])),
        len(target.lines),
    )
    under = (i for i in range(heading + 1, min(end + len(hunk.before), len(target.lines))))
    found = {target.lines[i].strip() for i in under if not at <= i < at + len(hunk.before)}
    first_lines = [line.strip() for line in hunk.before[: hunk.leading + 1] if can_be_heading(line)]
    return len(wanted & found) * 2 > len(wanted) and all(line in found for line in first_lines[-1:] if "(" in line)
