"""Puts what the scan suspects before the compiler, which confirms it or clears it."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from patchkit.build.compile_commands import CompileCommand
from patchkit.build.frontend import front_end_flags, side_flags
from patchkit.build.includes import closures
from patchkit.faults.compiled import classify
from patchkit.faults.messages import CompileError
from patchkit.faults.model import Problem, Proof, Verdict, is_suspect
from patchkit.faults.report import by_cause
from patchkit.ggml.gpus import one_per_family
from patchkit.ggml.hipview import HipView
from patchkit.preflight.run import Preflight, errors_of
from patchkit.preflight.symbols import Linker
from patchkit.results import Severity

_GAVE_UP = re.compile(r"fatal error:|too many errors|^the compiler ")


def with_verdict(problem: Problem, verdict: Verdict, evidence: str = "") -> Problem:
    finding = problem.finding
    if verdict == Verdict.CLEARED:
        message = f"the scan suspected this, but the compiler accepts it: {finding.message}"
        finding = replace(finding, severity=Severity.NOTE, message=message, cure="")
    elif verdict == Verdict.CONFIRMED:
        finding = replace(finding, severity=Severity.ERROR, message=f"{finding.message}\n{evidence}".rstrip())
    return replace(problem, finding=finding, verdict=verdict)


class Trial:
    def __init__(self, preflight: Preflight, commands: Sequence[CompileCommand], view: HipView) -> None:
        """`commands` are all of the build's. The preflight's `source` holds the view's tree."""
        self.preflight, self.view = preflight, view
        self.commands = [command for command in commands if command.is_hip]
        self._linker = Linker(preflight, commands)
        self._errors: dict[tuple[CompileCommand, Proof], list[CompileError]] = {}

    def judged(self, problems: Sequence[Problem], until_one_is_confirmed: bool = False) -> list[Problem]:
        """In the same order. The quickest checks come first, and one confirmed place speaks for its cause."""
        verdicts: dict[int, Problem] = {}
        suspects = list(filter(is_suspect, problems))
        causes = by_cause(problem for problem in suspects if problem.proof != Proof.SYMBOLS)
        self._compile([command for first, *_ in causes for command in self._witnesses(first)], Proof.FRONT_END)
        for first, *others in causes:
            verdict, evidence = self._verdict(first, self._witnesses(first), Proof.FRONT_END)
            if verdict != Verdict.CLEARED:
                verdicts[id(first)] = with_verdict(first, verdict, evidence)
                verdicts |= {id(other): replace(other, verdict=verdict) for other in others}
        for problem in sorted(suspects, key=lambda problem: (problem.proof.value, not problem.is_error)):
            is_decided = any(one.verdict == Verdict.CONFIRMED for one in verdicts.values()) or self.errors
            if id(problem) not in verdicts and not (until_one_is_confirmed and is_decided):
                verdicts[id(problem)] = with_verdict(problem, *self._in_full(problem))
        return [verdicts.get(id(problem), problem) for problem in problems]

    @property
    def errors(self) -> list[CompileError]:
        """All that the compiler has refused so far, suspected or not."""
        return [error for errors in self._errors.values() for error in errors]

    def _in_full(self, problem: Problem) -> tuple[Verdict, str]:
        if problem.proof == Proof.SYMBOLS:
            is_of_a_source = not any(place.file.path == problem.finding.file for place in problem.places)
            absent = self.preflight.source / problem.finding.file if is_of_a_source else None
            verdict, symbol = self._linker.verdict(problem, absent)
            return verdict, f"nothing in the build defines {symbol}"
        commands = self._readers(problem)
        if problem.proof == Proof.GPU_CODE:
            # Generating code for every source that includes a header would be a whole build.
            tried = self._witnesses(problem)
            self._compile(tried, Proof.GPU_CODE)
            verdict, evidence = self._verdict(problem, tried, Proof.GPU_CODE)
            if verdict == Verdict.CLEARED and len(commands) > len(tried):
                return Verdict.OPEN, ""
            return verdict, evidence
        self._compile(commands, Proof.FRONT_END)
        return self._verdict(problem, commands, Proof.FRONT_END)

    @cached_property
    def _closures(self) -> dict[CompileCommand, set[Path]]:
        return closures(self.commands)

    def _readers(self, problem: Problem) -> list[CompileCommand]:
        path = self.preflight.source / problem.finding.file
        return [command for command, files in self._closures.items() if path in files]

    def _witnesses(self, problem: Problem) -> list[CompileCommand]:
        """One source that reads the finding's file, if the build has any."""
        file = self.view.part_with(problem.finding.file).files.get(problem.finding.file)
        first = file and self.preflight.source / file.source
        return sorted(self._readers(problem), key=lambda command: command.file != first)[:1]

    def _compile(self, commands: Sequence[CompileCommand], proof: Proof) -> None:
        pending = [command for command in dict.fromkeys(commands) if (command, proof) not in self._errors]
        if proof == Proof.GPU_CODE:
            results = self.preflight.for_each(self._generate_code, pending)
            self._errors.update({(command, proof): errors for command, errors in results})
        elif pending:
            errors = list(self.preflight.errors(pending))
            for command in pending:
                own = [error for error in errors if self.preflight.source / error.source == command.file]
                self._errors[command, proof] = own

    def _generate_code(self, command: CompileCommand) -> list[CompileError]:
        flags = [flag for flag in front_end_flags(command) if flag != "-fsyntax-only"]
        errors = []
        with tempfile.TemporaryDirectory(prefix="patchkit-code-") as scratch:
            for target in one_per_family(command.gpu_targets):
                argv = [*flags, *side_flags(command, target), "-c", str(command.file), "-o", f"{scratch}/gpu.o"]
                result = self.preflight.execute(argv, command.directory)
                errors += [replace(error, target=target) for error in errors_of(result, command, self.preflight.source)]
        return errors

    def _verdict(self, problem: Problem, commands: Sequence[CompileCommand], proof: Proof) -> tuple[Verdict, str]:
        errors = [error for command in commands for error in self._errors[command, proof]]
        for error in errors:
            if self.shows(error, problem):
                return Verdict.CONFIRMED, f"the compiler agrees: {error.text.splitlines()[0]}"
        is_hidden = problem.suspect_macro or problem.proof == Proof.GPU_CODE or not problem.places
        if errors and (is_hidden or any(_GAVE_UP.search(error.output) for error in errors)):
            return Verdict.OPEN, ""
        return Verdict.CLEARED, ""

    def shows(self, error: CompileError, problem: Problem) -> bool:
        """Whether the compiler's error is the finding's."""
        lines = {(place.file.path, place.line) for place in problem.places}
        if any((location.file, location.line) in lines for location in (error.location, *error.notes)):
            return True
        if problem.proof == Proof.GPU_CODE and any(re.search(rf"\b{name}\b", error.output) for name in problem.names):
            return True
        found = classify(error, self.view).problem
        return found.key == problem.key and found.finding.file == problem.finding.file
