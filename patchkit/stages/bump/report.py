"""Reports a bump's results. A later run of the same bump prints only those that are new."""

from collections import defaultdict
from dataclasses import replace

from patchkit.bump.carried import Carried, summarise
from patchkit.bump.carry import CarriedSeries
from patchkit.bump.commits import with_commits
from patchkit.events import Recorder
from patchkit.faults.report import report_others
from patchkit.patching.model import Patch
from patchkit.results import Finding, PatchResult, State
from patchkit.source.history import History
from patchkit.support.cache import digest
from patchkit.support.wording import counted


class Reporter:
    def __init__(self, recorder: Recorder, shown: list[str]) -> None:
        """`shown` holds digests of what earlier runs printed, and gets those of this run."""
        self.recorder, self.shown = recorder, shown
        self._earlier = set(shown)

    def patches(self, patches: list[Patch], series: CarriedSeries, history: History | None) -> None:
        unchanged = 0
        for patch in patches:
            steps = series.of(patch)
            result = summarise(patch, steps)
            is_new = self._is_new(_without_lines(result))
            # The conflict that the bump stops at is always shown.
            if not is_new and not any(first.patch is patch for first in series.conflicts[:1]):
                self.recorder.report.patches.append(result)
                unchanged += 1
            elif history and result.state == State.CONFLICT:
                self.recorder.add(summarise(patch, [with_commits(step, history) for step in steps]))
            else:
                self.recorder.add(result)
        if unchanged:
            self.recorder.info(f"{counted(unchanged, 'other patch', 'other patches')} as before")

    def revise(self, series: CarriedSeries, step: Carried) -> None:
        """One step has another outcome after all."""
        steps = [step if one.key == step.key else one for one in series.of(step.patch)]
        result = summarise(step.patch, steps)
        order = list(dict.fromkeys(one.patch.path for one in series.steps))
        self.recorder.report.patches[order.index(step.patch.path)] = result
        self.recorder.listener.result(result)

    def findings(self, findings: list[Finding]) -> None:
        by_cause = defaultdict(list)
        for finding in findings:
            if self._is_new(replace(finding, line=0)):
                by_cause[finding.kind, finding.symbol, finding.severity, finding.is_new].append(finding)
            else:
                self.recorder.report.findings.append(finding)
        for first, *others in by_cause.values():
            self.recorder.add(first)
            report_others(first, others, self.recorder)

    def _is_new(self, result: PatchResult | Finding) -> bool:
        name = digest(repr(result))
        if name in self._earlier:
            return False
        self.shown.append(name)
        return True


def _without_lines(result: PatchResult) -> PatchResult:
    """A resolution shifts the lines of later patches, which is no news."""
    return replace(result, hunks=tuple(replace(hunk, line=0) for hunk in result.hunks))
