"""`bump --bisect`: finds the first upstream commit that fails, with only the check that failed."""

import re
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path

from patchkit.commands.proof import Proof
from patchkit.commands.verify import Checks
from patchkit.errors import BuildError, PatchError, PatchkitError, SmokeError, UsageError
from patchkit.events import OnlyProgress, Recorder
from patchkit.project.session import Session
from patchkit.project.use import recipe_digest
from patchkit.results import CheckKind, Finding, Report, Severity, Status
from patchkit.smoke.latent import KINDS
from patchkit.source.checkout import checkout_folder
from patchkit.source.fetch import Fetched
from patchkit.source.history import Commit, History
from patchkit.stages.bump.ends import begin
from patchkit.stages.bump.faults import new_errors
from patchkit.stages.bump.run import BumpRun
from patchkit.stages.bump.write import patches_after
from patchkit.support.cache import digest
from patchkit.support.records import read_cached, write_record
from patchkit.syntax.languages import is_c_file


class Step(IntEnum):
    """Cheapest first."""

    CARRY = 1
    SCAN = 2
    COMPILE = 3
    SMOKE = 4


_ERRORS = {Step.CARRY: PatchError, Step.SCAN: BuildError, Step.COMPILE: BuildError, Step.SMOKE: SmokeError}
_TYPE_IN_CHECK = re.compile(r"(?:GPU |quantize |(?=KV))(?:KV cache (?P<cache>\w+)|(?P<weights>[A-Z]\w+))(?: \(.*)?")


@dataclass(frozen=True)
class Focus:
    """How much a trial does."""

    step: Step
    checks: Checks = field(default_factory=Checks)
    target: str = ""


@dataclass(frozen=True)
class Failure:
    message: str
    focus: Focus
    """The least that shows it again."""
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Outcome:
    culprit: Commit
    failure: Failure
    last_good: str

    def error(self, hint: str) -> PatchkitError:
        message = f"the first commit that fails is {self.culprit}: {self.failure.message}"
        return _ERRORS[self.failure.focus.step](message, hint)


class Bisection:
    """Each trial's result is kept until the end, so that an interrupted run goes on where it was."""

    def __init__(self, session: Session, from_ref: str | None, strict: bool, fix: bool, proof: Proof | None) -> None:
        self._recorder = session.recorder
        self._session = Session(session.recipe.path, session.options, Recorder(OnlyProgress(session.recorder.listener)))
        self._from_ref, self._strict, self._fix, self._proof = from_ref, strict, fix, proof
        self._whole = Focus(Step.SMOKE if proof else Step.SCAN)
        inputs = digest(
            recipe_digest(session.recipe), repr(session.recipe), repr(session.options), from_ref, strict, fix
        )
        self._file: Path = checkout_folder(session.work_root) / f"bisect-{inputs}.json"
        self._results = read_cached(self._file, dict[str, Failure | None]) or {}

    def run(self, history: History) -> Outcome | None:
        """None where the target passes, or where there is no line of commits to search."""
        commits = history.line_of_descent()
        if not commits:
            if history.old != history.new:
                self._recorder.warning("the pin is not an ancestor of the target, so there is nothing to bisect")
            return None
        outcome = None
        # The parent of one bad commit may fail in another way, so it is judged in full, and the search repeated.
        while commits and (failure := self._trial(commits[-1], self._whole)):
            good, bad = -1, len(commits) - 1
            while bad - good > 1:
                middle = self._next(commits, good, bad, failure.focus)
                if found := self._trial(commits[middle], failure.focus):
                    bad, failure = middle, found
                else:
                    good = middle
            outcome = Outcome(commits[bad], failure, commits[good].id if good >= 0 else history.old)
            commits = commits[:bad]
        if outcome and not commits:
            self._require_sound_pin(history.old, outcome.failure)
        return outcome

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)

    def _next(self, commits: list[Commit], good: int, bad: int, focus: Focus) -> int:
        """One that was tried already is free, though a branch that has moved on makes it no longer the middle."""
        between = range(good + 1, bad)
        tried = [index for index in between if _key(commits[index].id, focus) in self._results]
        return min(tried or between, key=lambda index: abs(2 * index - good - bad))

    def _require_sound_pin(self, pin: str, failure: Failure) -> None:
        if failure.focus.step >= Step.COMPILE and self._trial(Commit(pin, "(the pin)", ""), failure.focus):
            hint = f"No new commit is to blame. See `{self._session.command('verify')}`."
            raise _ERRORS[failure.focus.step](f"the pin itself fails: {failure.message}", hint)

    def _trial(self, commit: Commit, focus: Focus) -> Failure | None:
        key = _key(commit.id, focus)
        is_known = key in self._results
        if not is_known:
            self._results[key] = self._judge(commit.id, focus)
            self._file.parent.mkdir(parents=True, exist_ok=True)
            write_record(self._file, self._results)
        verdict = "fails " if self._results[key] else "passes"
        self._recorder.info(f"{verdict} {commit}{' (remembered)' if is_known else ''}")
        return self._results[key]

    def _judge(self, commit: str, focus: Focus) -> Failure | None:
        session = self._session
        state = begin(session, commit, self._from_ref)
        state.strict, state.fix = self._strict, self._fix
        run = BumpRun(session, state, None)
        series = run.carry()
        if series.conflicts:
            first = series.conflicts[0]
            hunk = next(hunk for hunk in first.merged.hunks if hunk.state.failed)
            reason = hunk.message.partition("\n")[0]
            return Failure(f"{first.patch.name} conflicts in {hunk.file}: {reason}", Focus(Step.CARRY))
        if focus.step == Step.CARRY:
            return None
        cures, errors = new_errors(run.pins, series.tree)
        by_text = None
        if errors:
            by_text = Failure(_told(errors[0]), Focus(Step.SCAN), errors)
        if focus.step == Step.SCAN or self._proof is None:
            return by_text
        options = session.options
        if focus.target:
            options = replace(options, gpu_targets=[focus.target])
        recorder = Recorder(session.recorder.listener)
        patches = patches_after(session.patches, series, cures)
        try:
            self._proof.verify(session, options, Fetched(run.pins.new, commit), patches, focus.checks, recorder)
        except BuildError as error:
            # Once the compiler agrees with the text, the text is the quicker judge.
            return by_text or _compile_failure(error, recorder.report, focus)
        except SmokeError as error:
            return _smoke_failure(error, recorder.report)
        except UsageError:
            if not focus.checks.case:  # an older commit may lack the operation
                raise
        return None


def _key(commit: str, focus: Focus) -> str:
    return f"{commit} {digest(repr(focus))}"


def _told(finding: Finding) -> str:
    return f"{finding.file}:{finding.line}: {finding.message.splitlines()[0]}"


def _errors_of(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.severity == Severity.ERROR]


def _failed_target(report: Report) -> str:
    return next((check.simulated for check in report.checks if check.status == Status.FAILED), "")


def _compile_failure(error: BuildError, report: Report, focus: Focus) -> Failure:
    errors = [finding for finding in _errors_of(report) if finding.line]
    target = _failed_target(report) or focus.target
    if errors and is_c_file(errors[0].file):
        return Failure(_told(errors[0]), Focus(Step.COMPILE, Checks(files=(errors[0].file,)), target), errors)
    return Failure(error.message, Focus(Step.COMPILE, _one_model(), target))


def _smoke_failure(error: SmokeError, report: Report) -> Failure:
    failed = next((check for check in report.checks if check.status == Status.FAILED), None)
    errors = _errors_of(report)
    if failed is None:
        return Failure(error.message, Focus(Step.SMOKE))
    target = failed.simulated or next((check.simulated for check in report.checks if check.simulated), "")
    if failed.kind == CheckKind.LATENT and errors[0].kind in KINDS and errors[0].symbol.isupper():
        return Failure(_told(errors[0]), Focus(Step.SMOKE, Checks(case=(errors[0].symbol,))), errors)
    checks = Checks(is_of_models_only=True)
    if named := _TYPE_IN_CHECK.fullmatch(failed.name):
        checks = _one_model(named["weights"], named["cache"])
    return Failure(f"{failed.name}: {failed.detail}", Focus(Step.SMOKE, checks, target), errors)


def _one_model(weights: str | None = None, cache: str | None = None) -> Checks:
    return Checks((weights or "Q8_0",), (cache or "q8_0",), is_of_models_only=True)
