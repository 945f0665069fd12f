"""Tells from a tool's output which fault it met."""

import re
from typing import NamedTuple

from patchkit.faults.model import Fault, Phase
from patchkit.faults.registry import all_faults

_CMAKE_WARNING = re.compile(r"(?m)^CMake (?:\w+ )?Warning.*\n(?:(?: .*)?\n)*")
_COMPILER_WARNING = re.compile(r"(?m)^.*:\d+: warning: .*\n?(?: *\d* \|.*\n?)*")
_COMPILERS_GUESS = re.compile(r"[;,] did you mean .*")


class Diagnosis(NamedTuple):
    fault: Fault
    symbol: str
    cause: str
    cure: str

    @property
    def kind(self) -> str:
        return self.fault.kind


def diagnose(output: str, phase: Phase = Phase.BUILD) -> Diagnosis | None:
    """For the output of CMake, a compiler or a linker."""
    output = _CMAKE_WARNING.sub("", output)  # an optional package draws the same words as a needed one
    output = _COMPILERS_GUESS.sub("", _COMPILER_WARNING.sub("", output))
    signs = [(fault, sign) for fault in all_faults() for sign in fault.signs if sign.phase == phase]
    for fault, sign in signs:
        for found in re.finditer(sign.pattern, output, re.MULTILINE):
            groups = [group for group in found.groups() if group]
            symbol = "".join(groups[:1])
            if sign.accepts(symbol):
                return Diagnosis(fault, symbol, sign.cause.replace("{}", symbol), sign.cure)
    return None


def diagnose_run(output: str) -> Diagnosis | None:
    """For the output of a built program."""
    return diagnose(output, Phase.RUN)
