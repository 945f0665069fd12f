"""Shows problems by cause, so that one cause in seventy files does not take seventy lines."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from patchkit.events import Recorder
from patchkit.faults.model import Problem
from patchkit.results import Finding
from patchkit.support.wording import counted, listed

_MOST_SHOWN = 3  # places of one cause; more are summed up in a line


def by_cause(problems: Iterable[Problem]) -> list[list[Problem]]:
    groups = defaultdict(list)
    for problem in problems:
        groups[problem.key, problem.finding.severity].append(problem)
    return list(groups.values())


def report_problems(problems: Iterable[Problem], recorder: Recorder) -> None:
    for first, *others in by_cause(problems):
        recorder.add(first.finding)
        report_others(first.finding, [problem.finding for problem in others], recorder)


def report_others(first: Finding, others: list[Finding], recorder: Recorder) -> None:
    """Further places of the cause that `first` has shown. The report keeps every one."""
    if len(others) < _MOST_SHOWN:
        for finding in others:
            recorder.add(replace(finding, message=finding.message.partition("\n")[0]))
        return
    job = recorder.report.findings[-1].job
    recorder.report.findings += [replace(finding, job=job) for finding in others]
    names = listed([f"{posixpath.basename(finding.file)}:{finding.line}" for finding in others], _MOST_SHOWN)
    place = f"{posixpath.basename(first.file)}:{first.line}"
    recorder.info(f"the cause at {place} is in {counted(len(others), 'more place')}: {names}")
