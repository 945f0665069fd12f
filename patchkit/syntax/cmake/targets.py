"""What CMake's commands give to targets: GPU sources, definitions, options and include folders."""

from dataclasses import dataclass, field
from typing import NamedTuple

from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.generators import evaluated
from patchkit.syntax.cmake.parser import Call
from patchkit.syntax.cmake.variables import Scope, bare, presence

_VISIBILITIES = ("PUBLIC", "PRIVATE", "INTERFACE")
_KEYWORDS = ("SYSTEM", "BEFORE", "AFTER")


class Origin(NamedTuple):
    """The command that brought a source or a flag in."""

    file: str
    call: Call
    liveness: Liveness

    def of_word(self, word: str) -> "Origin":
        return self._replace(liveness=min(self.liveness, presence(word)))


Flags = dict[str, Origin]
"""Compiler flags as a command line has them, such as -DNAME=1 and -Ifolder."""


@dataclass
class Directory:
    """What a folder's targets share, whether it is set before a target or after it."""

    scope: Scope
    flags: Flags
    is_complete: bool = True
    """False where a command that was not understood may have given them sources."""


@dataclass
class Target:
    directory: Directory
    sources: dict[str, Origin] = field(default_factory=dict)
    """Its .cu and .hip files."""
    other_sources: dict[str, Origin] = field(default_factory=dict)
    own_flags: Flags = field(default_factory=dict)
    exported_flags: Flags = field(default_factory=dict)
    links: list[str] = field(default_factory=list)
    knows_its_sources: bool = True

    @property
    def is_complete(self) -> bool:
        """Whether it surely has no source but those that were seen."""
        return self.knows_its_sources and self.directory.is_complete


def definitions_in(flags: Flags) -> dict[str, Origin]:
    """Keyed as CMake has them: NAME or NAME=VALUE."""
    return {flag.removeprefix("-D"): origin for flag, origin in flags.items() if flag.startswith("-D")}


def plain_words(words: list[str]) -> list[str]:
    """Without keywords, and with generator expressions worked out."""
    return [word for word in evaluated(words) if word not in _KEYWORDS]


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


def merged(*layers: Flags) -> Flags:
    """A flag that one layer surely gives stays sure."""
    flags: Flags = {}
    for layer in layers:
        for flag, origin in layer.items():
            if flag not in flags or flags[flag].liveness <= origin.liveness:
                flags[flag] = origin
    return flags


def flags_of(target: Target, targets: dict[str, Target], language: str, origin: Origin) -> Flags:
    """All that the target's sources are compiled with. `origin` stands for the variables that hold flags."""
    layers = [target.directory.flags]
    for variable in (f"CMAKE_{language}_FLAGS", f"CMAKE_{language}_FLAGS_RELEASE"):
        for item in target.directory.scope.items(variable):
            layers.append({bare(flag): origin.of_word(item) for flag in item.replace("-D ", "-D").split()})
    pending, seen = list(target.links), set()
    while pending:
        name = pending.pop()
        if name in targets and name not in seen:
            seen.add(name)
            layers.append(targets[name].exported_flags)
            pending += targets[name].links
    return merged(*layers, target.own_flags)
