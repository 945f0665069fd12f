"""`bump --verify`: runs `verify` on what the bump would write."""

from contextlib import suppress
from dataclasses import dataclass, replace

from patchkit.commands.apply import Modes
from patchkit.commands.verify import Checks, verify_session
from patchkit.errors import BuildError, PatchkitError, SmokeError
from patchkit.events import OnlyProgress, Recorder
from patchkit.patching.model import Patch
from patchkit.project.candidate import CandidateSession
from patchkit.project.options import Options, Stage
from patchkit.project.session import Session
from patchkit.results import Finding, Report, Severity
from patchkit.smoke.latent import GONE, KINDS
from patchkit.source.fetch import Fetched
from patchkit.stages.bump.pins import Pins
from patchkit.support.wording import counted, listed


@dataclass(frozen=True)
class Proof:
    install_toolchain: bool

    def __call__(self, session: Session, pins: Pins, patches: list[Patch]) -> None:
        recorder = session.recorder
        recorder.listener.section(f"verify {pins.state.new.pin}")
        inner = Recorder(recorder.listener)
        try:
            self.verify(session, session.options, Fetched(pins.new, pins.state.new.pin), patches, Checks(), inner)
        except (BuildError, SmokeError) as error:
            _take_over(inner.report, inner.report.findings, recorder)
            hint = "The recipe and patches are unchanged. "
            hint += "If the old pin passes, `bump --bisect --verify` finds the commit that broke it."
            raise type(error)(f"verify failed: {error.message}", hint, error.detail, cure=error.cure) from None
        _take_over(inner.report, self._told_apart(session, pins, inner.report.findings), recorder)

    def verify(
        self,
        session: Session,
        options: Options,
        fetched: Fetched,
        patches: list[Patch],
        checks: Checks,
        recorder: Recorder,
    ) -> None:
        recipe = session.recipe
        modes = Modes(
            until=Stage.SMOKE,
            skip=(),
            strict=False,
            thorough=False,
            install_toolchain=self.install_toolchain,
            all_jobs=recipe.build is None and bool(recipe.matrix) and not options.only,
            discard_edits=True,
        )
        verify_session(CandidateSession(session, options, fetched, patches, recorder), modes, checks)

    def _told_apart(self, session: Session, pins: Pins, findings: list[Finding]) -> list[Finding]:
        """The old pin is verified only if there is a latent fault to compare. Mostly its verdict is remembered."""
        latent = [one for one in findings if one.kind in KINDS and one.severity != Severity.NOTE]
        if not latent:
            return findings
        recorder = session.recorder
        recorder.info(f"verifying the old pin, to tell which of {counted(len(latent), 'latent fault')} are new")
        old = Recorder(OnlyProgress(recorder.listener))
        with suppress(PatchkitError):
            self.verify(session, session.options, Fetched(pins.old, pins.state.old.pin), session.patches, Checks(), old)
        if not old.report.checks:
            recorder.notice("the old pin could not be verified, so it is not known which faults are new")
            return findings
        earlier = set(map(_identity, old.report.findings))
        new = [one.symbol for one in latent if _identity(one) not in earlier]
        recorder.info(f"new since the old pin: {listed(list(dict.fromkeys(new))) or 'none'}")
        return [replace(one, is_new=_identity(one) not in earlier) if one in latent else one for one in findings]


def _identity(finding: Finding) -> tuple[str, str, str]:
    """Without the line, which upstream's edits move."""
    return finding.kind, finding.symbol, finding.file


def _take_over(inner: Report, findings: list[Finding], recorder: Recorder) -> None:
    """All has been shown. The bump's own scan has reported some of the findings already."""
    report = recorder.report
    reported = {(*_identity(one), one.line) for one in report.findings}
    report.findings += [one for one in findings if (*_identity(one), one.line) not in reported]
    report.checks += inner.checks
    report.toolchain = inner.toolchain
    report.seconds["verify"] = round(sum(inner.seconds.values()), 2)
    report.warnings += inner.warnings
    for notice in inner.notices:
        if GONE in notice:
            recorder.warning(f"{notice} Remove that entry from the recipe.")
