"""The named parts of a file that a rule's `within` can choose: functions, types and macros."""

import re
from dataclasses import dataclass

from patchkit.patching.headings import defined_name
from patchkit.syntax.c.definitions import definitions, named
from patchkit.syntax.c.masking import blank
from patchkit.syntax.languages import Language

_LINE = re.compile(r"(?m)^\ufeff?(?P<indent>[ \t]*)(?P<text>\S.*)")
# Python's long strings, whose lines may start in any column.
_LONG_STRING = re.compile(r'"""[\s\S]*?"""|' r"'''[\s\S]*?'''")
_CMAKE_BOUNDS = re.compile(r"(?im)^[ \t]*(?P<end>end)?(?:function|macro)[ \t]*\(")


@dataclass(frozen=True)
class Region:
    name: str
    start: int
    name_at: int
    end: int

    def holds(self, other: "Region") -> bool:
        return self != other and self.start <= other.start and other.end <= self.end


def all_regions(text: str, language: Language) -> list[Region]:
    """Outer ones come before those inside them."""
    if language.has_c_syntax:
        return [Region(found.name, found.start, found.name_at, found.end) for found in definitions(text)]
    code = _LONG_STRING.sub(lambda found: blank(found[0]), text)
    regions = []
    for line in _LINE.finditer(code):
        name = defined_name(line["text"], is_c=False)
        if name is None:
            continue
        if language is Language.CMAKE:
            end = _cmake_end(code, line.end())
        else:
            end = _indented_end(code, line.end(), len(line["indent"]))
        regions.append(Region(name, line.start(), line.start("text"), end))
    return regions


def regions_named(text: str, name: str, language: Language) -> list[Region]:
    """Every overload of `name`, which may be qualified with its class. None of them lies inside another."""
    if language.has_c_syntax:
        found = [Region(one.name, one.start, one.name_at, one.end) for one in named(text, name)]
    else:
        found = _script_regions_named(all_regions(text, language), name)
    return [region for region in found if not any(other.holds(region) for other in found)]


def _script_regions_named(regions: list[Region], name: str) -> list[Region]:
    found = [region for region in regions if region.name == name]
    outer_name, _, inner_name = name.replace("::", ".").rpartition(".")
    if found or not outer_name:
        return found
    for outer in _script_regions_named(regions, outer_name):
        found += [region for region in regions if region.name == inner_name and outer.holds(region)]
    return found


def _indented_end(code: str, start: int, indent: int) -> int:
    """The next line that is indented no deeper, and is neither a comment nor the rest of the definition's head."""
    closing = re.compile(rf"(?m)^[ \t]{{0,{indent}}}[^\s#){{]").search(code, start)
    if closing is None:
        return len(code)
    return closing.start()


def _cmake_end(code: str, start: int) -> int:
    depth = 1
    for bound in _CMAKE_BOUNDS.finditer(code, start):
        depth += -1 if bound["end"] else 1
        if depth == 0:
            return bound.start()
    return len(code)
