"""Cures what can be cured. A cure is kept only if it applies, its fault goes, and the compiler accepts it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from patchkit.faults.compiled import classify
from patchkit.faults.detection import Found, detect
from patchkit.faults.messages import CompileError
from patchkit.faults.model import Cure, Fault, Problem, Proof, Round, Verdict, is_suspect, places_of
from patchkit.ggml.hipview import HipView
from patchkit.preflight.trial import with_verdict
from patchkit.recipe.waiver import Waiver
from patchkit.results import Severity
from patchkit.scan.compiler import TreeCompiler, may_be_of_the_flags
from patchkit.scan.patches import PatchWriter
from patchkit.scan.treatments import Case, Treatment, lines_of, refused, wording
from patchkit.scan.waivers import after_waivers
from patchkit.syntax.c.conditions import Liveness

_MOST_CURES = 500  # ends cures that keep calling for each other; the most broken real fork needed 25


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
        self.rejected: set[str] = set()
        self._verdicts: dict[tuple[str, str, str], Verdict] = {}
        self.start = _State(view, self._judged(view, detect(view)))

    def fix(self) -> Outcome:
        """Later patches build on earlier ones, so after the compiler has refused a cure, all are written afresh."""
        left_out: list[str] = []
        while True:
            state = self._cure_text(self.start)
            if self.compiler is None:
                return Outcome(list(state.treatments), state.found, state.view, left_out)
            state, compiled = self._cure_compiled(state, self.compiler)
            failed = refused(state.treatments, state.view, compiled)
            if not failed:
                return Outcome(list(state.treatments), _merged(state.found, compiled), state.view, left_out)
            self.rejected.update(failed)
            left_out += failed

    def _remembered(self, found: list[Found]) -> list[Found]:
        """With the verdicts that the compiler gave before the last cures."""
        known = []
        for fault, problem in found:
            if verdict := self._verdicts.get(_identity(problem)):
                problem = with_verdict(problem, verdict)
            known.append(Found(fault, problem))
        return known

    def _judged(self, view: HipView, found: list[Found]) -> list[Found]:
        """Nothing is cured that the compiler clears. Other warnings wait for the compile of every file."""
        found = self._remembered(found)
        asked = {}
        for index, (_, problem) in enumerate(found):
            is_unsettled = problem.verdict == Verdict.NOT_ASKED and is_suspect(after_waivers(problem, self.waivers))
            if is_unsettled and (problem.is_error or problem.proof == Proof.SYMBOLS):
                asked[index] = problem
        if self.compiler and asked:
            for index, problem in zip(asked, self.compiler.judged(view, list(asked.values())), strict=True):
                found[index] = found[index]._replace(problem=problem)
                if problem.verdict != Verdict.OPEN:
                    self._verdicts[_identity(problem)] = problem.verdict
        return found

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
            sources = sources or state.view.every_source
            errors = compiler.errors(state.view, sources)
            compiled = [_classified(error, state.view) for error in errors]
            treated = None
            if len(state.treatments) < _MOST_CURES:
                treated = self._treat(state, _untried(state, _not_in_text(state.found, compiled)))
            if treated:
                known = len(state.treatments)
                state = self._cure_text(treated)
                sources = _touched_sources(state.view, state.treatments[known:]) | _one_source_for_each_cause(compiled)
            elif sources >= state.view.every_source or refused(state.treatments, state.view, compiled):
                return state, compiled
            else:
                sources = state.view.every_source

    def _cases(self, view: HipView, found: list[Found]) -> list[Case]:
        """Those that want a cure, and have a kind with one."""
        cases: dict[tuple[Fault, tuple[str, str], str], Case] = {}
        for fault, problem in found:
            severity = after_waivers(problem, self.waivers).finding.severity
            is_wanted = severity == Severity.ERROR or (severity == Severity.WARNING and fault.cures_warnings)
            if is_wanted and fault.cure:
                shim = view.part_with(problem.finding.file).shim
                cases.setdefault((fault, problem.key, shim), Case(fault, [], shim)).problems.append(problem)
        return list(cases.values())

    def _candidates(self, state: _State, case: Case) -> Iterator[Cure]:
        assert case.fault.cure
        problems = list(map(_with_sure_places, case.problems))
        is_open = any(problem.verdict == Verdict.OPEN and problem.proof != Proof.GPU_CODE for problem in problems)
        for cure in case.fault.cure(state.view.part_with(problems[0].finding.file), problems):
            # Code is not taken from HIP before the compiler has got as far as the fault.
            if cure.name in self.rejected or (is_open and cure.round == Round.BRANCHES):
                continue
            if case.problems[0].error:
                # The scan does not see this fault, and would call the patch obsolete.
                cure = replace(cure, needed_while={})
            yield cure

    def _treat(self, state: _State, found: list[Found]) -> _State | None:
        """Writes the cures of the earliest round that has any, and scans once to confirm them all."""
        while True:
            rounds: dict[Round, list[tuple[Cure, Case]]] = defaultdict(list)
            for case in self._cases(state.view, found):
                cure = next(self._candidates(state, case), None)
                if cure:
                    rounds[cure.round].append((cure, case))
            if not rounds:
                return None
            writer = PatchWriter(state.view.tree)
            treatments = self._write(writer, rounds[min(rounds)])
            if not treatments:
                continue
            view = state.view.of_tree(writer.tree)
            after = self._remembered(detect(view))
            left = self._cases(view, after)
            useless = [treatment for treatment in treatments if any(treatment.case.overlaps(case) for case in left)]
            if not useless:
                return _State(view, self._judged(view, after), (*state.treatments, *treatments))
            self.rejected.update(treatment.cure.name for treatment in useless)

    def _write(self, writer: PatchWriter, planned: list[tuple[Cure, Case]]) -> list[Treatment]:
        treatments: list[Treatment] = []
        for cure, case in sorted(
            planned, key=lambda pair: (bool(pair[0].edits), bool(pair[0].aliases), not _is_call(pair[1]))
        ):
            if writer.collides(cure) or any(_covers(other.cure, cure) for other in treatments):
                continue  # it gets another turn after the next scan, if it is still needed
            if cure.aliases:  # they become one patch, which needs each include once
                made = {edit for other in treatments if other.cure.aliases for edit in other.cure.edits}
                cure = replace(cure, edits=tuple(edit for edit in cure.edits if edit not in made))
            before = writer.tree
            written = writer.add(cure)
            if written is None:
                self.rejected.add(cure.name)
                continue
            name, text, changes = written
            treatments.append(Treatment(cure, case, name, text, lines_of(cure, before, changes), before, changes))
        return treatments


def _identity(problem: Problem) -> tuple[str, str, str]:
    return problem.finding.kind, problem.finding.symbol, problem.finding.file


def _with_sure_places(problem: Problem) -> Problem:
    """A cure leaves alone the places that may not be compiled."""
    sure = tuple(place for place in problem.places if place.liveness == Liveness.LIVE)
    return replace(problem, places=sure or problem.places)


def _classified(error: CompileError, view: HipView) -> Found:
    fault, problem = classify(error, view)
    if may_be_of_the_flags(view, problem):
        cure = "The build's flags are not all known here. `patchkit apply` asks the compiler with its own."
        problem = replace(problem, finding=replace(problem.finding, severity=Severity.WARNING, cure=cure))
    return Found(fault, problem)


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


def _touched_sources(view: HipView, treatments: Sequence[Treatment]) -> set[str]:
    """For each cure, a source that has what it was written for."""
    sources = set()
    for treatment in treatments:
        for place in places_of(treatment.case.problems)[:1]:
            if file := view.part_with(place.file.path).files.get(place.file.path):
                sources.add(file.source)
    return sources & view.every_source


def _one_source_for_each_cause(compiled: list[Found]) -> set[str]:
    sources = {problem.key: problem.error.source for _, problem in compiled if problem.error}
    return set(sources.values())


def _not_in_text(found: list[Found], compiled: list[Found]) -> list[Found]:
    """The compiler's errors that the scan has not reported already."""
    reported = {problem.key for _, problem in found if problem.is_error}
    return [one for one in compiled if one.problem.key not in reported]


def _untried(state: _State, compiled: list[Found]) -> list[Found]:
    """An error that outlived its cure word for word gets no second dose."""
    tried = {wording(problem) for treatment in state.treatments for problem in treatment.case.problems}
    return [found for found in compiled if wording(found.problem) not in tried]


def _merged(found: list[Found], compiled: list[Found]) -> list[Found]:
    return sorted([*found, *_not_in_text(found, compiled)], key=lambda one: not one.problem.is_error)
