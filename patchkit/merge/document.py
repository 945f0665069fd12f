"""A text file as the merge sees it."""

from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from patchkit.patching.headings import defined_name
from patchkit.patching.target import Target
from patchkit.syntax.c.definitions import definitions
from patchkit.syntax.languages import is_c_file


class Region(NamedTuple):
    """A named definition, in lines."""

    name: str
    start: int
    end: int
    is_function: bool


class Document(Target):
    @cached_property
    def squeezed(self) -> list[str]:
        """Lines without their spacing, for aligning code that was indented anew."""
        return [" ".join(line.split()) for line in self.lines]

    @cached_property
    def regions(self) -> list[Region]:
        """Outer ones first, with names qualified by what encloses them."""
        found = self._c_regions() if is_c_file(self.path) else self._script_regions()
        qualified: list[Region] = []
        around: list[Region] = []
        for region in found:
            around = [outer for outer in around if outer.end >= region.end and outer.start <= region.start]
            around.append(region._replace(name="::".join([*(outer.name for outer in around[-1:]), region.name])))
            qualified.append(around[-1])
        return qualified

    def _c_regions(self) -> list[Region]:
        def line(offset: int) -> int:
            return bisect_right(self.offsets, offset) - 1

        return [
            Region(d.name, line(d.start), line(d.end - 1) + 1, d.kind == "function") for d in definitions(self.text)
        ]

    def _script_regions(self) -> list[Region]:
        regions = []
        for start, line in enumerate(self.lines if not self.path.endswith(".md") else ()):
            if name := defined_name(line, is_c=False):
                depth, end = len(line) - len(line.lstrip()), start + 1
                for index in range(start + 1, len(self.lines)):
                    body = self.lines[index].lstrip()
                    is_outside = body and len(self.lines[index]) - len(body) <= depth and body[0] not in ")#"
                    end = index + 1 if body and (not is_outside or body.startswith(("end", "}"))) else end
                    if is_outside:
                        break
                regions.append(Region(name, start, end, not line.lstrip().startswith("class")))
        return regions

    def region_of(self, start: int, end: int) -> Region | None:
        """The innermost definition around those lines. An insertion at its edge is outside it."""
        if start == end:
            return next((r for r in reversed(self.regions) if r.start < start < r.end), None)
        return next((r for r in reversed(self.regions) if r.start <= start and end <= r.end), None)

    def has_region(self, name: str) -> bool:
        return any(region.name == name for region in self.regions)
