"""Faults that ordinary use does not meet. Nearly every tree has some, so by themselves they only warn."""

import os
import posixpath
import shlex
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from patchkit.events import Recorder
from patchkit.recipe.smoke import Known
from patchkit.results import Finding, Severity
from patchkit.simulator.catalogue import template_of
from patchkit.simulator.findings import Findings, Line, Race
from patchkit.smoke.aborts import Abort
from patchkit.smoke.history import History
from patchkit.smoke.kernel_ledger import KernelLedger
from patchkit.support.wording import counted, listed

ABORT, WRONG_VALUES, RACE, REFUSED = "gpu-abort", "gpu-wrong-values", "gpu-race", "gpu-refused"
OVERREAD = "gpu-overread"
KINDS = (ABORT, WRONG_VALUES, RACE, REFUSED, OVERREAD)
MODEL = "model"
"""What stands for the operation where a whole model has shown a fault."""
EXCUSED = "it hits a fault that smoke.known lists"
GONE = "that smoke.known lists did not occur"
MOST_SHOWN = 10  # at two lines each, they fit on a screen
_MOST_NOTES_SHOWN = 4
_MOST_VALUES = 3
_MOST_LISTED = 20
# In the order in which people meet them.
_USERS = {
    "MUL_MAT FUSED_UP_GATE": "models",
    "FLASH_ATTN_EXT": "models",
    "MUL_MAT_ID MOE_FUSED_UP_GATE ARGSORT ADD_ID": "models with experts",
    "SOFT_MAX": "anyone with -fa off, and models with experts",
    "RMS_NORM ROPE GET_ROWS SET_ROWS GLU ADD MUL SCALE": "models",
    "SSM_SCAN SSM_CONV GATED_DELTA_NET DELTA_NET L2_NORM RWKV_WKV6 RWKV_WKV7 GATED_LINEAR_ATTN": "recurrent models",
    "NORM GROUP_NORM IM2COL POOL_2D UPSCALE CONV_2D CONV_2D_DW ROLL PAD": "vision and audio models",
}
# What most models have, for the parameters that cases vary one at a time.
_ORDINARY = {
    "layout": ("plain",),
    "layout_to": ("plain",),
    "option": ("none", "mask"),
    "values": ("usual", "scratch"),
    "channels": ("1",),
    "picked": ("1",),
    "type_b": ("f32",),
}
# These only say how large a case is. They are named in the list of cases.
_SIZES = ("shape", "rows", "depth", "positions", "image")
_RANKS = {name: (rank, users) for rank, (names, users) in enumerate(_USERS.items()) for name in names.split()}


@dataclass(frozen=True)
class Occurrence:
    """One case, or one run of a model, that shows a fault."""

    kind: str
    key: Hashable
    """The same for all that one cause explains."""
    problem: str
    operation: str = ""
    """Empty for a run of a model."""
    parameters: Mapping[str, str] = field(default_factory=dict)
    target: str = ""
    """Empty where it is not known which GPU it was."""
    file: str = ""
    line: int = 0
    users: str = ""
    """Who meets it, where a model has shown that."""

    def __str__(self) -> str:
        parameters = [f"{name}={value}" for name, value in self.parameters.items()]
        return " ".join(filter(None, [self.target, self.operation, *parameters, self.users]))


def abort_key(abort: Abort) -> Hashable:
    return posixpath.basename(abort.file), abort.line


def values_key(suspect: str) -> Hashable:
    return WRONG_VALUES, suspect


def global_race_key(template: str) -> Hashable:
    return RACE, template


def survived(findings: Findings, ledger: KernelLedger, target: str) -> list[Occurrence]:
    """The faults after which a simulated run went on."""
    found = [_of_race(race, target) for race in findings.races]
    for kernel, read in {read.kernel: read for read in findings.overreads}.items():
        template = template_of(kernel)
        file, line = ledger.definition_of(template)
        problem = f"{template} {read.problem}"
        found.append(Occurrence(OVERREAD, (OVERREAD, template), problem, target=target, file=file, line=line))
    return found


def _of_race(race: Race, target: str) -> Occurrence:
    lines = frozenset([race.first.lines, race.second.lines])
    place = [*race.second.lines, Line("", 0)][0]
    key = lines if any(lines) else template_of(race.kernel)
    problem = f"{template_of(race.kernel)} has {race}"
    return Occurrence(RACE, key, problem, target=target, file=place.file, line=place.number)


def of_failure(failure: Exception, target: str, operation: str = "", users: str = "") -> Occurrence:
    """Of a whole program's run. An abort is one cause with the cases that abort at the same line."""
    abort: Abort | None = getattr(failure, "abort", None)
    key = getattr(failure, "operation", "") or (operation, users)
    found = Occurrence(WRONG_VALUES, key, str(failure), operation, target=target, users=users)
    if abort is None:
        return found
    return replace(found, kind=ABORT, key=abort_key(abort), file=abort.file, line=abort.line)


def _is_ordinary(case: Occurrence) -> bool:
    return all(case.parameters.get(name, usual[0]) in usual for name, usual in _ORDINARY.items())


def _matches(value: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(value.lower(), pattern.lower()) for pattern in patterns)


def _is_for(known: Known, target: str) -> bool:
    return not known.targets or not target or _matches(target, known.targets)


def _covers(known: Known, one: Occurrence) -> bool:
    for name, allowed in known.where.items():
        if name not in one.parameters or not _matches(one.parameters[name], allowed):
            return False
    return _is_for(known, one.target) and _matches(one.operation, known.operations)


def _names_a_type_of_model(known: Known) -> bool:
    return MODEL in known.operations and "type" in known.where


@dataclass
class Latent:
    known: Sequence[Known] = ()
    tree: Path | None = None
    causes: dict[Hashable, list[Occurrence]] = field(default_factory=lambda: defaultdict(list))
    tried: dict[str, dict[str, set[str]]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(set)))
    """For each operation, the values that each parameter had in any case."""
    targets: set[str] = field(default_factory=set)
    """Those on which the operations were tried."""
    types_of_models: set[str] = field(default_factory=set)
    """The weight and KV types that were tried."""
    history: History = field(default_factory=History)
    worse: set[Hashable] = field(default_factory=set)
    """The causes that show in a trial which the build in use passed."""

    def add(self, occurrence: Occurrence, trial: str = "") -> None:
        self.causes[occurrence.key].append(occurrence)
        if self.history.passed_before(trial) and not any(_covers(known, occurrence) for known in self.known):
            self.worse.add(occurrence.key)

    def add_race_of_a_model(self, templates: Iterable[str], target: str) -> None:
        """It is one cause with any race that the cases have shown in the kernels that it ran."""
        keys = [key for key in dict.fromkeys(map(global_race_key, templates)) if key in self.causes]
        problem = "a race in global memory: the logits are right only while all waves and blocks keep step"
        for key in keys or [global_race_key(MODEL)]:
            self.add(Occurrence(RACE, key, problem, target=target, users="a test model"))

    def excuse(self, key: Hashable) -> str:
        """The recipe's reason, if it lists all the cases of this cause."""
        cases = self._cases(self.causes.get(key, []))
        entries = [next((known for known in self.known if _covers(known, case)), None) for case in cases]
        if not entries or None in entries:
            return ""
        return " ".join(dict.fromkeys(entry.reason for entry in entries if entry))

    def excuse_type(self, name: str, failure: Exception, target: str) -> str:
        """The recipe's reason, if it lists the models of this type. The failure is then kept for a note."""
        occurrence = replace(of_failure(failure, target, MODEL), key=(MODEL, name), parameters={"type": name})
        if not any(_covers(known, occurrence) for known in filter(_names_a_type_of_model, self.known)):
            return ""
        self.add(occurrence)
        return self.excuse(occurrence.key)

    def could_spoil_a_model(self, key: Hashable, first_to_differ: str) -> bool:
        """That a model uses a kernel with a known fault does not make that fault the cause."""
        cases = self.causes.get(key, [])
        if first_to_differ:
            return any(case.operation == first_to_differ for case in cases)
        return any(map(_is_ordinary, cases))

    @staticmethod
    def _cases(occurrences: list[Occurrence]) -> list[Occurrence]:
        """A model only shows who meets a cause, where the operations suite has cases of it."""
        return [one for one in occurrences if one.operation] or [replace(one, operation=MODEL) for one in occurrences]

    def report(self, recorder: Recorder, is_strict: bool, repeat: str = "") -> tuple[list[Finding], list[Finding]]:
        """Of those that the recipe does not list: the ones that make this build worse, and the others."""
        severity = Severity.ERROR if is_strict else Severity.WARNING
        keys = sorted(self.causes, key=self._rank)
        unlisted = [key for key in keys if not self.excuse(key)]
        worse = self._show([key for key in unlisted if key in self.worse], Severity.ERROR, MOST_SHOWN, recorder)
        others = self._show([key for key in unlisted if key not in self.worse], severity, MOST_SHOWN, recorder)
        self._show([key for key in keys if self.excuse(key)], Severity.NOTE, _MOST_NOTES_SHOWN, recorder)
        self._report_repeat(recorder, repeat)
        self._report_gone(recorder)
        return worse, others

    def _show(self, keys: list[Hashable], severity: Severity, most: int, recorder: Recorder) -> list[Finding]:
        findings = [self._finding(key, severity) for key in keys]
        for number, (key, finding) in enumerate(zip(keys, findings, strict=True)):
            recorder.add(finding, quietly=number >= most)
            for case in self.causes[key][:_MOST_LISTED]:
                recorder.output(f"  {case}")
        if rest := findings[most:]:
            operations = listed(list(dict.fromkeys(finding.symbol for finding in rest)))
            which = "that smoke.known lists" if severity == Severity.NOTE else "that fewer people meet"
            recorder.info(f"and {len(rest)} more {which}, in {operations}; -v shows them")
        return findings

    def _report_repeat(self, recorder: Recorder, command: str) -> None:
        keys = [key for key in sorted(self.causes, key=self._rank) if not self.excuse(key)]
        cases = [case for key in keys for case in self.causes[key] if case.parameters and case.target]
        if cases and command:
            target, _, case = str(cases[0]).partition(" ")
            recorder.info(f"to repeat one case (-v lists more): {command} {target} --case {shlex.quote(case)}")

    def _report_gone(self, recorder: Recorder) -> None:
        cases = [case for occurrences in self.causes.values() for case in self._cases(occurrences)]
        for known in self.known:
            was_tried = any(_is_for(known, target) for target in self.targets)
            if _names_a_type_of_model(known):
                was_tried = any(_matches(name, known.where["type"]) for name in self.types_of_models)
            if was_tried and not any(_covers(known, case) for case in cases):
                operations = listed(known.operations)
                recorder.notice(f"the fault in {operations} {GONE}: {known.reason}")

    def _rank(self, key: Hashable) -> tuple[bool, bool, bool, int]:
        occurrences = self.causes[key]
        is_unusual = not any(map(_is_ordinary, occurrences))
        rank = min(_RANKS.get(one.operation, (len(_USERS), ""))[0] for one in occurrences)
        return key not in self.worse, not any(one.users for one in occurrences), is_unusual, rank

    def _finding(self, key: Hashable, severity: Severity) -> Finding:
        cases = self._cases(self.causes[key])
        cases = [case for case in cases if not any(_covers(known, case) for known in self.known)] or cases
        first = cases[0]
        operations = list(dict.fromkeys(case.operation for case in cases))
        message = f"{listed(operations, _MOST_VALUES)}: {first.problem}"
        if severity == Severity.NOTE:
            message += f"; known: {self.excuse(key)}"
        else:
            message += f"\n{self._who(self.causes[key], cases)}"
        finding = Finding(first.kind, severity, self._in_tree(first.file), first.line, first.operation, message)
        return replace(finding, is_new=True) if key in self.worse else finding

    def _who(self, occurrences: list[Occurrence], cases: list[Occurrence]) -> str:
        first = cases[0]
        users = next((one.users for one in occurrences if one.users), "")
        users = users or _RANKS.get(first.operation, (0, "programs that use it"))[1]
        conditions = self._conditions([case for case in cases if case.operation == first.operation])
        targets = sorted({case.target for case in cases} - {""})
        where = f", on {', '.join(targets)}" if targets else ""
        condition = f", with {' '.join(conditions).rstrip(',')}" if conditions else ""
        return f"met by {users}{condition}{where} ({counted(len(cases), 'case')})"

    def _conditions(self, cases: list[Occurrence]) -> list[str]:
        """The parameters that have few of their values in these cases."""
        conditions = []
        if all(case.parameters.get("type_k") != case.parameters.get("type_v") for case in cases):
            conditions.append("K and V of different types,")
        for name, tried in self.tried[cases[0].operation].items():
            values = list(dict.fromkeys(case.parameters[name] for case in cases if name in case.parameters))
            is_telling = not set(values) <= set(_ORDINARY.get(name, ())) and len(values) < len(tried)
            if is_telling and len(values) <= _MOST_VALUES and (name not in _SIZES or len(cases) <= _MOST_VALUES):
                conditions.append(f"{name}={'/'.join(values)}")
        return conditions

    def _in_tree(self, file: str) -> str:
        """The compiler was given the file's path from the build folder, or its whole path."""
        parts = posixpath.normpath(file).split("/")
        for start in range(len(parts)):
            path = "/".join(parts[start:])
            if self.tree and parts[start] not in ("", "..") and os.path.isfile(self.tree / path):
                return path
        return posixpath.normpath(file) if file else ""
