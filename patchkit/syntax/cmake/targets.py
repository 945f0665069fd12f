"""What CMake's commands give to targets: GPU sources, definitions, options and include folders."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.parser import Call

_VISIBILITIES = ("PUBLIC", "PRIVATE", "INTERFACE")
_KEYWORDS = ("SYSTEM", "BEFORE", "AFTER")
# The generator expressions that hold in a release build of HIP code.
_HOLDS = re.compile(r"\$<(?:BUILD_INTERFACE|\$<CONFIG:Release>|\$<COMPILE_LANGUAGE:[\w,]*\bHIP\b[\w,]*>):(.*)>")


class Origin(NamedTuple):
    """The command that brought a source or a flag in."""

    file: str
    call: Call
    liveness: Liveness


Flags = dict[str, Origin]
"""Compiler flags as a command line has them, such as -DNAME=1 and -Ifolder."""


@dataclass
class Target:
    directory_flags: Flags
    """Those of its folder, which count whether they are set before the target or after it."""
    sources: dict[str, Origin] = field(default_factory=dict)
    own_flags: Flags = field(default_factory=dict)
    exported_flags: Flags = field(default_factory=dict)
    links: list[str] = field(default_factory=list)
    is_complete: bool = True
    """False where some source's name could not be worked out."""


def definitions_in(flags: Flags) -> dict[str, Origin]:
    """Keyed as CMake has them: NAME or NAME=VALUE."""
    return {flag.removeprefix("-D"): origin for flag, origin in flags.items() if flag.startswith("-D")}


def plain_words(words: Iterable[str]) -> list[str]:
    """Without keywords, and with generator expressions worked out or dropped."""
    plain: list[str] = []
    inside_expression = 0
    for word in words:
        holding = _HOLDS.fullmatch(word)
        if holding and "$<" not in holding[1]:
            plain += holding[1].split(";")
        elif inside_expression or "$<" in word:
            # A list inside an expression arrives as several words.
            inside_expression = max(0, inside_expression + word.count("$<") - word.count(">"))
        elif word not in _KEYWORDS:
            plain += word.split(";")
    return [word for word in plain if word]


def by_visibility(words: list[str]) -> tuple[list[str], list[str]]:
    """What a `target_...` command gives to the target itself, and what to those that link to it."""
    own, exported = [], []
    visibility = "PUBLIC"
    for word in plain_words(words):
        if word in _VISIBILITIES:
            visibility = word
            continue
        if visibility != "INTERFACE":
            own.append(word)
        if visibility != "PRIVATE":
            exported.append(word)
    return own, exported


def flags_of(target: Target, targets: dict[str, Target]) -> Flags:
    """All that the target's sources are compiled with."""
    flags = dict(target.directory_flags)
    pending, seen = list(target.links), set()
    while pending:
        name = pending.pop()
        if name in targets and name not in seen:
            seen.add(name)
            flags |= targets[name].exported_flags
            pending += targets[name].links
    return flags | target.own_flags
