"""Puts a function's blocks in the order in which a wave runs them.

Each block comes after all that lead to it, except by a loop's way back, and the blocks of a loop stay together.
So lanes that take different branches meet again where the branches join, and those that leave a loop wait for the rest.
"""

import re
from dataclasses import dataclass

from patchkit.simulator.findings import Lack
from patchkit.simulator.ir.module import NAME, Block

_TARGET = re.compile(rf"label %({NAME})")


@dataclass(frozen=True)
class Step:
    """A block in that order. Other steps are given by their indices in it."""

    block: Block
    successors: tuple[int, ...]
    loops: tuple[range, ...]
    """The steps of each loop around it, outermost first."""
    is_header: bool
    """Whether it is the first step of the innermost of these, where each turn begins."""


def wave_order(blocks: list[Block]) -> list[Step]:
    """Blocks that cannot be reached are left out."""
    ordered = _reverse_postorder(blocks)
    number = {block.label: index for index, block in enumerate(ordered)}
    successors = [[number[label] for label in _targets(block)] for block in ordered]
    bodies = _loop_bodies(successors)
    headers: list[list[int]] = [[] for _ in ordered]
    for header in sorted(bodies):  # an outer loop's header comes first
        for member in bodies[header]:
            headers[member].append(header)
    # Each loop moves, whole, to where its header is.
    order = sorted(range(len(ordered)), key=lambda index: [*headers[index], index])
    place = {index: position for position, index in enumerate(order)}
    extents = {header: range(place[header], place[header] + len(body)) for header, body in bodies.items()}
    return [
        Step(
            ordered[index],
            tuple(place[successor] for successor in successors[index]),
            tuple(extents[header] for header in headers[index]),
            index in bodies,
        )
        for index in order
    ]


def _targets(block: Block) -> list[str]:
    return _TARGET.findall(block.lines[-1])


def _reverse_postorder(blocks: list[Block]) -> list[Block]:
    by_label = {block.label: block for block in blocks}
    seen = {blocks[0].label}
    finished = []
    # A branch's last target is visited first, which puts `then` before `else`.
    path = [(blocks[0], _targets(blocks[0]))]
    while path:
        block, unvisited = path[-1]
        if not unvisited:
            finished.append(block)
            path.pop()
            continue
        label = unvisited.pop()
        if label not in seen:
            seen.add(label)
            path.append((by_label[label], _targets(by_label[label])))
    return finished[::-1]


def _loop_bodies(successors: list[list[int]]) -> dict[int, set[int]]:
    """For each header, the blocks from which it can be reached again. They are numbered in reverse postorder."""
    predecessors: list[list[int]] = [[] for _ in successors]
    for index, targets in enumerate(successors):
        for target in targets:
            predecessors[target].append(index)
    bodies = {}
    for header, sources in enumerate(predecessors):
        pending = [source for source in sources if source >= header]
        if pending:
            bodies[header] = {header}
        while pending:
            member = pending.pop()
            if member < header:
                raise Lack("support for lanes that wait for each other in a loop with two entries")
            if member not in bodies[header]:
                bodies[header].add(member)
                pending += predecessors[member]
    return bodies
