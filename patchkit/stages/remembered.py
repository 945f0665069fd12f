"""A whole verdict of `verify`, kept for when nothing at all has changed. It needs no binaries."""

from dataclasses import dataclass, replace

from patchkit.build.folder import BuildFolder
from patchkit.build.stamp import stamp_key
from patchkit.events import Recorder
from patchkit.project.builds import tree_digest
from patchkit.project.workdir import WorkDir
from patchkit.recipe.build import build_identity
from patchkit.results import Check, Finding, Severity
from patchkit.smoke.latent import MOST_SHOWN
from patchkit.smoke.memory import Memory, settings, variable_names
from patchkit.smoke.programs import elf_files
from patchkit.smoke.request import SmokeRequest
from patchkit.support.wording import counted

_NAME = "verdict"


@dataclass(frozen=True)
class _Verdict:
    checks: list[Check]
    findings: list[Finding]
    notices: list[str]
    warnings: list[str]
    variables: list[str]
    """Those that the binaries may read."""
    settings: dict[str, str]


class WholeVerdict:
    """Made before the checks, since it keeps what the report gains from then on."""

    def __init__(self, work: WorkDir, built: BuildFolder, request: SmokeRequest, recorder: Recorder) -> None:
        self._built = built
        self._recorder = recorder
        report = recorder.report
        self._before = (len(report.checks), len(report.findings), len(report.notices), len(report.warnings))
        self._memory = Memory()
        # The recipe's commands may read any file, and a file that someone has added is in no digest.
        if not request.wanted.commands and not work.survey().added:
            modes = (
                request.is_strict,
                request.is_thorough,
                request.is_of_operations_only,
                request.is_of_models_only,
                request.case,
                request.job,
            )
            inputs = (tree_digest(work), build_identity(built.build), repr(request.wanted), modes, request.patched)
            self._memory = Memory(stamp_key(built.toolchain, inputs), request.is_fresh)

    def replay(self) -> bool:
        verdict = self._memory.recall(_NAME, _Verdict)
        if verdict is None or verdict.settings != settings(verdict.variables):
            return False
        recorder = self._recorder
        with recorder.stage("smoke"):
            recorder.info("nothing has changed since this passed; --fresh runs the checks anyway")
            for check in verdict.checks:
                recorder.add(replace(check, is_remembered=True))
            shown = [finding for finding in verdict.findings if finding.severity != Severity.NOTE][:MOST_SHOWN]
            for finding in verdict.findings:
                recorder.add(finding, quietly=finding not in shown)
            if rest := len(verdict.findings) - len(shown):
                recorder.info(f"and {counted(rest, 'more finding')}; -v shows them")
            for notice in verdict.notices:
                recorder.notice(notice)
            for warning in verdict.warnings:
                recorder.warning(warning)
        return True

    def keep(self) -> None:
        report = self._recorder.report
        checks, findings, notices, warnings = self._before
        names = variable_names(elf_files(self._built.binaries))
        gained = (
            report.checks[checks:],
            report.findings[findings:],
            report.notices[notices:],
            report.warnings[warnings:],
        )
        self._memory.keep(_NAME, _Verdict(*gained, names, settings(names)))
