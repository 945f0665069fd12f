"""Tells, with no card, which kernels of a new build are likely to be slower: their code objects say what they use."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from patchkit.ggml.gpus import processor
from patchkit.results import Finding, Severity
from patchkit.simulator.catalogue import template_of
from patchkit.smoke.kernel_notes import KernelNotes, read_kernel_notes
from patchkit.smoke.programs import elf_files
from patchkit.support import process
from patchkit.support.wording import counted
from patchkit.toolchain.model import Toolchain

KIND = "costlier-kernel"
_MOST_SHOWN = 8


class _Resource(NamedTuple):
    field: str
    wording: str
    least_rise: int
    """Below this, any change to a header moves it back and forth."""


# Each must also rise by half, which for registers and local memory costs a third of the waves that fit.
_RESOURCES = (
    _Resource("spilled_registers", "spills {new} registers, where the build in use spills {old}", 8),
    _Resource("scratch_bytes", "keeps {new} bytes a thread in scratch memory, where the build in use keeps {old}", 128),
    _Resource("registers", "takes {new} registers, where the build in use takes {old}", 48),
    _Resource("local_bytes", "takes {new} bytes of local memory, where the build in use takes {old}", 8192),
)
_LEAST_RATIO = 1.5


class _Rise(NamedTuple):
    rank: int
    amount: int
    kernel: str
    chip: str
    text: str


def costlier_kernels(old: Path, new: Path, targets: Sequence[str], toolchain: Toolchain) -> list[Finding]:
    """One finding for each template, about its worst instance. `old` and `new` are folders of binaries."""
    rises: list[_Rise] = []
    for chip in dict.fromkeys(map(processor, targets)):
        before = read_kernel_notes(elf_files(old), chip)
        for name, notes in read_kernel_notes(elf_files(new), chip).items():
            if name in before:
                rises += _worst_rise(before[name], notes, chip)
    rises.sort(key=lambda rise: (rise.rank, -rise.amount))
    by_template = defaultdict(list)
    for rise, readable in zip(rises, _demangled([rise.kernel for rise in rises], toolchain), strict=True):
        by_template[template_of(readable)].append(rise._replace(kernel=readable))
    findings = []
    for number, (template, (worst, *others)) in enumerate(by_template.items()):
        message = f"on {worst.chip}, {worst.kernel} {worst.text}"
        if others:
            message += f"; {counted(len(others), 'more instance')} got worse"
        severity = Severity.WARNING if number < _MOST_SHOWN else Severity.NOTE
        findings.append(Finding(KIND, severity, "", 0, template, message))
    return findings


def _worst_rise(before: KernelNotes, now: KernelNotes, chip: str) -> Iterator[_Rise]:
    for rank, resource in enumerate(_RESOURCES):
        old, new = getattr(before, resource.field), getattr(now, resource.field)
        if new - old >= resource.least_rise and new >= old * _LEAST_RATIO:
            yield _Rise(rank, new - old, now.name, chip, resource.wording.format(old=old, new=new))
            return


def _demangled(names: list[str], toolchain: Toolchain) -> list[str]:
    """Without their parameters. A name that c++filt cannot read stays as it is."""
    if not names:
        return []
    lines = process.run(toolchain.command(["c++filt", "--no-params", *names], Path("/"))).output.splitlines()
    return lines if len(lines) == len(names) else names
