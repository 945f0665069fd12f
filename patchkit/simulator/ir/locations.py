"""Finds the source lines of a kernel's accesses to local memory, in IR that has line tables."""

import re
from collections.abc import Iterator

from patchkit.simulator.findings import Line
from patchkit.simulator.ir.accesses import local_accesses
from patchkit.simulator.ir.module import read_module

_NODE = re.compile(r"(?m)^!(\d+) = (?:distinct )?!DI\w+\((.*)\)$")


def lines_of_sites(text: str, symbol: str, sites: list[int]) -> list[list[Line]]:
    """For each site, its own line and then those of the calls that it was inlined through."""
    nodes = dict(_NODE.findall(text))
    accesses = list(local_accesses(read_module(text).functions[symbol]))
    found = []
    for site in sites:
        access = accesses[site] if site < len(accesses) else None
        found.append(list(_lines(nodes, access.block.locations.get(access.line, "") if access else "")))
    return found


def _lines(nodes: dict[str, str], location: str) -> Iterator[Line]:
    def field(node: str, name: str) -> str:
        found = re.search(rf'\b{name}: (?:!?(\d+)|"([^"]*)")', nodes.get(node, ""))
        return found[1] or found[2] if found else ""

    while location:
        file = field(field(field(location, "scope"), "file"), "filename")
        yield Line(file, int(field(location, "line") or 0))
        location = field(location, "inlinedAt")
