"""Runs the compiler's front end over a configured HIP build, and first over what the scan suspects."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from patchkit.build.compile_commands import CompileCommand, read_commands
from patchkit.build.folder import BuildFolder
from patchkit.build.resources import cores
from patchkit.errors import BuildError
from patchkit.faults.compiled import classify
from patchkit.faults.model import Problem, Verdict
from patchkit.patching.plan import Plan
from patchkit.preflight.run import Preflight
from patchkit.preflight.trial import Trial
from patchkit.project.session import Session
from patchkit.results import Severity
from patchkit.stages.scan import Suspects, report
from patchkit.support.wording import counted


def preflight_stage(
    session: Session, built: BuildFolder, plan: Plan, suspects: Suspects | None, checks_every_file: bool = True
) -> None:
    recorder = session.recorder
    if built.build.commands:
        if suspects:
            report([_left_to_the_build(problem) for problem in suspects.take()], (), recorder)
        if checks_every_file:
            recorder.notice("there is no preflight for `commands`, which leave no compile commands")
    elif checks_every_file or (suspects and suspects.problems):
        with recorder.stage("preflight"):
            preflight = Preflight(built.toolchain, built.tree, recorder, session.options.jobs or cores())
            check(preflight, read_commands(built.compile_commands), suspects, checks_every_file, plan.tree.changes)


def check(
    preflight: Preflight,
    commands: Sequence[CompileCommand],
    suspects: Suspects | None,
    checks_every_file: bool = True,
    patched: Collection[str] = (),
) -> None:
    if suspects and suspects.problems:
        _try(preflight, commands, suspects)
    if checks_every_file:
        preflight.run(commands, patched)


def check_all(preflight: Preflight, commands: Sequence[CompileCommand], suspects: Suspects | None) -> None:
    """For `scan`, which is asked for a whole report, and has no build to save by stopping early."""
    try:
        check(preflight, commands, suspects, checks_every_file=False)
    except BuildError:
        findings = preflight.recorder.report.findings
        with suppress(BuildError):
            preflight.run(commands, shown={(one.file, one.line) for one in findings if one.severity == Severity.ERROR})
        errors = sum(finding.severity == Severity.ERROR for finding in findings)
        raise _confirmed(errors, suspects.hint if suspects else "") from None
    preflight.run(commands)


def _confirmed(errors: int, hint: str) -> BuildError:
    return BuildError(f"the scan and the compiler found {counted(errors, 'error')} in the HIP code", hint)


def _try(preflight: Preflight, commands: Sequence[CompileCommand], suspects: Suspects) -> None:
    trial = Trial(preflight, commands, suspects.view)
    judged = trial.judged(suspects.take(), until_one_is_confirmed=True)
    unsuspected: dict[tuple[str, int], Problem] = {}
    for error in trial.errors:
        if not any(problem.is_error and trial.shows(error, problem) for problem in judged):
            unsuspected.setdefault((error.file, error.line), classify(error).problem)
    if not unsuspected and not any(problem.is_error and problem.verdict == Verdict.CONFIRMED for problem in judged):
        report(list(map(_left_to_the_build, judged)), (), preflight.recorder)
        return
    errors = report([*judged, *unsuspected.values()], (), preflight.recorder)
    raise _confirmed(len(errors), suspects.hint)


def _left_to_the_build(problem: Problem) -> Problem:
    """Text alone stops no run."""
    if problem.is_error:
        return problem.with_severity(Severity.WARNING)
    return problem
