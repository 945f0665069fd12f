"""Cures what can be cured. A cure is kept only if it applies, its fault goes, and the compiler accepts it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from patchkit.faults.compiled import classify
from patchkit.faults.detection import Found, detect
from patchkit.faults.messages import CompileError, Location
from patchkit.faults.model import Cure, Fault, Problem, Round, places_of
from patchkit.ggml.hipview import HipView
from patchkit.recipe.model import Waiver
from patchkit.results import Severity
from patchkit.scan.compiler import TreeCompiler
from patchkit.scan.patches import PatchWriter
from patchkit.scan.waivers import after_waivers
from patchkit.support.trees import Changes, Tree

_MOST_CURES = 500  # ends cures that keep calling for each other; the most broken real fork needed 25
Line = tuple[str, str]
"""A file, and the text of a line in it: unlike a number, that outlasts other cures."""


class Case(NamedTuple):
    """The problems of one cause."""

    fault: Fault
    problems: list[Problem]

    @property
    def key(self) -> tuple[Fault, tuple[str, str]]:
        return self.fault, self.problems[0].key

    def overlaps(self, other: "Case") -> bool:
        """The same cause with other symbols is new: a source that a cure lists may call for more."""
        symbols = {problem.finding.symbol for problem in self.problems}
        return self.key == other.key and any(problem.finding.symbol in symbols for problem in other.problems)


@dataclass(frozen=True)
class Treatment:
    cure: Cure
    case: Case
    file_name: str
    text: str
    own_lines: frozenset[Line]
    """Those that it wrote, or made HIP compile."""


@dataclass(frozen=True)
class Outcome:
    treatments: list[Treatment]
    remaining: list[Found]
    view: HipView
    """Of the cured tree."""
    refused: list[str]
    """The cures that the compiler did not accept."""


@dataclass(frozen=True)
class _State:
    view: HipView
    found: list[Found]
    treatments: tuple[Treatment, ...] = ()


class Fixer:
    def __init__(self, view: HipView, waivers: Sequence[Waiver], compiler: TreeCompiler | None) -> None:
        self.waivers, self.compiler = waivers, compiler
        self.start = _State(view, detect(view))
        self.rejected: set[str] = set()

    def fix(self) -> Outcome:
        """Later patches build on earlier ones, so after the compiler has refused a cure, all are written afresh."""
        refused: list[str] = []
        while True:
            state = self._cure_text(self.start)
            if self.compiler is None:
                return Outcome(list(state.treatments), state.found, state.view, refused)
            state, compiled = self._cure_compiled(state, self.compiler)
            failed = _refused(state, compiled)
            if not failed:
                return Outcome(list(state.treatments), _merged(state.found, compiled), state.view, refused)
            self.rejected.update(failed)
            refused += failed

    def _cure_text(self, state: _State) -> _State:
        while len(state.treatments) < _MOST_CURES:
            treated = self._treat(state, state.found)
            if treated is None:
                break
            state = treated
        return state

    def _cure_compiled(self, state: _State, compiler: TreeCompiler) -> tuple[_State, list[Found]]:
        """A change to the shim reaches every source, so cures are tried on a few before all are compiled."""
        sources = _touched_sources(state.view, state.treatments)
        while True:
            sources = sources or set(state.view.sources)
            errors = compiler.errors(state.view, sources)
            compiled = [classify(error, state.view) for error in errors]
            treated = None
            if len(state.treatments) < _MOST_CURES:
                treated = self._treat(state, _untried(state, _not_in_text(state.found, compiled)))
            if treated:
                known = len(state.treatments)
                state = self._cure_text(treated)
                sources = _touched_sources(state.view, state.treatments[known:]) | _one_source_for_each_cause(compiled)
            elif sources >= set(state.view.sources) or _refused(state, compiled):
                return state, compiled
            else:
                sources = set(state.view.sources)

    def _cases(self, found: list[Found]) -> list[Case]:
        """Those that want a cure, and have a kind with one."""
        cases: dict[tuple[Fault, tuple[str, str]], Case] = {}
        for fault, problem in found:
            severity = after_waivers(problem, self.waivers).finding.severity
            is_wanted = severity == Severity.ERROR or (severity == Severity.WARNING and fault.cures_warnings)
            if is_wanted and fault.cure:
                cases.setdefault((fault, problem.key), Case(fault, [])).problems.append(problem)
        return list(cases.values())

    def _candidates(self, state: _State, case: Case) -> Iterator[Cure]:
        assert case.fault.cure
        for cure in case.fault.cure(state.view, case.problems):
            if cure.name in self.rejected:
                continue
            if case.problems[0].error:
                # The scan does not see this fault, and would call the patch obsolete.
                cure = replace(cure, needed_while={})
            yield cure

    def _treat(self, state: _State, found: list[Found]) -> _State | None:
        """Writes the cures of the earliest round that has any, and scans once to confirm them all."""
        while True:
            rounds: dict[Round, list[tuple[Cure, Case]]] = defaultdict(list)
            for case in self._cases(found):
                cure = next(self._candidates(state, case), None)
                if cure:
                    rounds[cure.round].append((cure, case))
            if not rounds:
                return None
            writer = PatchWriter(state.view.tree)
            treatments = self._write(writer, rounds[min(rounds)], state)
            if not treatments:
                continue
            view = state.view.of_tree(writer.tree)
            after = detect(view)
            left = self._cases(after)
            useless = [treatment for treatment in treatments if any(treatment.case.overlaps(case) for case in left)]
            if not useless:
                return _State(view, after, (*state.treatments, *treatments))
            self.rejected.update(treatment.cure.name for treatment in useless)

    def _write(self, writer: PatchWriter, planned: list[tuple[Cure, Case]], state: _State) -> list[Treatment]:
        treatments: list[Treatment] = []
        for cure, case in sorted(planned, key=lambda pair: (bool(pair[0].edits), not _is_call(pair[1]))):
            if writer.collides(cure) or any(_covers(other.cure, cure) for other in treatments):
                continue  # it gets another turn after the next scan, if it is still needed
            before = writer.tree
            written = writer.add(cure)
            if written is None:
                self.rejected.add(cure.name)
                continue
            name, text, changes = written
            name = _unused_name(name, [*state.treatments, *treatments])
            treatments.append(Treatment(cure, case, name, text, _own_lines(cure, before, changes)))
        return treatments


def _is_call(case: Case) -> bool:
    """A call names a fault better than the type of its argument does."""
    name = case.problems[0].finding.symbol
    places = places_of(case.problems)
    return not name.startswith("make_") and any(at.file.code.startswith("(", at.offset + len(name)) for at in places)


def _covers(earlier: Cure, later: Cure) -> bool:
    """Whether both take code away from HIP in one function, so that the first may have cured both."""
    guarded = {(edit.file, edit.within) for edit in earlier.edits if edit.action == "guard"}
    is_repeat = bool(earlier.rewrites) and earlier.rewrites == later.rewrites
    return is_repeat or any((edit.file, edit.within) in guarded for edit in later.edits)


def _unused_name(name: str, treatments: list[Treatment]) -> str:
    taken = {treatment.file_name for treatment in treatments}
    stem, _, suffix = name.rpartition(".")
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}.{suffix}"
    return name


def _own_lines(cure: Cure, before: Tree, changes: Changes) -> frozenset[Line]:
    lines = set()
    for path, new in changes.items():
        old = before.get(path)
        if old and new:
            added = set(new.text.split("\n")) - set(old.text.split("\n"))
            lines |= {(path, line.strip()) for line in [*added, *cure.exposes.split("\n")]}
    # A line of punctuation alone stands in many places.
    return frozenset((path, line) for path, line in lines if re.search(r"\w", line))


def _touched_sources(view: HipView, treatments: Sequence[Treatment]) -> set[str]:
    """For each cure, a source that has what it was written for."""
    sources = set()
    for treatment in treatments:
        for place in places_of(treatment.case.problems)[:1]:
            if place.file.path in view.files:
                sources.add(view.files[place.file.path].source)
    return sources & set(view.sources)


def _one_source_for_each_cause(compiled: list[Found]) -> set[str]:
    sources = {problem.key: problem.error.source for _, problem in compiled if problem.error}
    return set(sources.values())


def _not_in_text(found: list[Found], compiled: list[Found]) -> list[Found]:
    """The compiler's errors that the scan has not reported already."""
    reported = {problem.key for _, problem in found if problem.is_error}
    return [one for one in compiled if one.problem.key not in reported]


def _untried(state: _State, compiled: list[Found]) -> list[Found]:
    """An error that outlived its cure word for word gets no second dose."""
    tried = {_wording(problem) for treatment in state.treatments for problem in treatment.case.problems}
    return [found for found in compiled if _wording(found.problem) not in tried]


def _wording(problem: Problem) -> tuple[str, ...]:
    """What the compiler said and quoted, without the positions, which other cures move."""
    if problem.error is None:
        return ()
    error = problem.error
    quoted = [line.partition("|")[2].strip() for line in error.snippet[:1]]
    return (error.file, *quoted, *re.findall(r"(?:error|note): (?!expanded)(.*)", error.output))


def _merged(found: list[Found], compiled: list[Found]) -> list[Found]:
    return sorted([*found, *_not_in_text(found, compiled)], key=lambda one: not one.problem.is_error)


def _line_at(view: HipView, location: Location) -> Line:
    file = view.files.get(location.file)
    if file is None:
        return location.file, ""
    return location.file, "".join(file.text.split("\n")[location.line - 1 : location.line]).strip()


def _refused(state: _State, compiled: list[Found]) -> list[str]:
    errors = [problem.error for _, problem in compiled if problem.error]
    left = {_wording(problem) for _, problem in compiled}
    refused = []
    for treatment in state.treatments:
        is_useless = all(_wording(problem) in left for problem in treatment.case.problems)
        if is_useless or _fails(treatment, errors, state.view):
            refused.append(treatment.cure.name)
    return refused


def _fails(treatment: Treatment, errors: list[CompileError], view: HipView) -> bool:
    """Its own lines do not compile, or none of the uses that it was written for does.

    An alias that serves most of its uses is kept, and the others are reported.
    """
    failing = set()
    for error in errors:
        line = _line_at(view, error.location)
        if line in treatment.own_lines:
            return True
        if any(_line_at(view, note) in treatment.own_lines for note in error.notes):
            failing.add((error.file, error.line))
    uses = {(place.file.path, place.line) for place in places_of(treatment.case.problems)}
    return bool(failing) and len(failing) >= len(uses)
