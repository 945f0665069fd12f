"""Which of a build's targets take paths of their own through its code. Siblings often do, in a corner."""

import re
from collections.abc import Hashable, Sequence
from pathlib import Path

from patchkit.build.compile_commands import read_commands
from patchkit.build.includes import closures
from patchkit.ggml.gpus import INTEGRATED, family, is_chip
from patchkit.support.files import decode
from patchkit.syntax.c.masking import code_only

# The device code names a chip by its macro. The host's compares its name, or a number such as 0x1150.
_NUMBER = re.compile(r"\b0x(1[0-2][0-9][0-9a-f])\b")


def distinct_targets(targets: Sequence[str], compile_commands: Path | None) -> list[str]:
    """The first of each group that the sources cannot tell apart."""
    tests: list[str] = []
    numbers: set[int] = set()
    if compile_commands and len(set(map(family, targets))) < len(set(targets)):
        commands = [command for command in read_commands(compile_commands) if command.is_hip]
        for path in set().union(*closures(commands).values()):
            text = decode(path.read_bytes()) if path.is_file() else ""
            if "gfx" in text or "CC_" in text:
                tests += [line for line in re.split(r"(?<!\\)\n", text) if re.search(r'__gfx\w+__|"gfx\w', line)]
                numbers |= {
                    int(found, 16)
                    for line in code_only(text).split("\n")
                    if "CC" in line.upper()
                    for found in _NUMBER.findall(line)
                }
    groups: dict[Hashable, str] = {}
    for target in targets:
        groups.setdefault(_paths_of(target, tests, sorted(numbers)), target)
    return list(groups.values())


def _paths_of(target: str, tests: list[str], numbers: list[int]) -> Hashable:
    own = int(target[3:], 16) if is_chip(target) else 0
    # A family's first number is a threshold, and any other may be compared for equality.
    by_number = [(own >= number, own == number and number % 16 > 0) for number in numbers]
    return family(target), target in INTEGRATED, tuple(target in test for test in tests), tuple(by_number)
