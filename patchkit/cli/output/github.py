"""What GitHub Actions shows: annotations and the step summary."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from patchkit.results import Finding, Report, Severity
from patchkit.support.wording import printable

_KEPT_OF_EACH_LEVEL = 10  # the runner drops the rest of a step's annotations
_LEVELS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.NOTE: "notice"}
_SPECIAL_IN_PROPERTY = "%\n:,"


def is_active() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def defused(text: str) -> str:
    """The runner obeys a line that starts with `::`, and `##[` anywhere, also where a fork's text put it."""
    if not is_active():
        return text
    return re.sub(r"(?m)^(\s*)::", r"\1: :", text).replace("##[", "## [")


def _escaped(text: str, special: str = "%\n") -> str:
    text = defused(printable(text))
    for character in special:
        text = text.replace(character, f"%{ord(character):02X}")
    return text


def _annotation(level: str, message: str, **properties: object) -> str:
    given = [f"{name}={_escaped(str(value), _SPECIAL_IN_PROPERTY)}" for name, value in properties.items() if value]
    return f"::{level} {','.join(given)}::{_escaped(message)}"


def _tree_in_checkout(report: Report) -> str:
    """What paths in the tree are prefixed with. Nothing where the tree lies outside the checkout."""
    if not report.tree:
        return ""
    inside = os.path.relpath(report.tree, os.environ.get("GITHUB_WORKSPACE", "."))
    if inside == "." or inside.startswith(".."):
        return ""
    return f"{inside}/"


def _one_of_each_cause_first(findings: list[Finding]) -> list[Finding]:
    first, repeats, seen = [], [], set()
    for finding in findings:
        cause = (finding.kind, finding.cure or finding.message, finding.symbol)
        if cause in seen:
            repeats.append(finding)
        else:
            first.append(finding)
        seen.add(cause)
    return first + repeats


def annotations(report: Report) -> Iterator[str]:
    """The verdict comes first. What does not fit is in the log and in the step summary."""
    folder = _tree_in_checkout(report)
    by_level = defaultdict(list)
    if report.error:
        by_level["error"].append(_annotation("error", report.error, title="patchkit"))
    for patch in report.patches:
        for hunk in patch.hunks:
            if hunk.state.failed:
                title = f"{patch.name}: {hunk.state}"
                place = {"file": folder + hunk.file, "line": hunk.line}
                by_level["error"].append(_annotation("error", hunk.message, **place, title=title))
    for finding in _one_of_each_cause_first(report.findings):
        level = _LEVELS[finding.severity]
        place = {"file": finding.file and folder + finding.file, "line": finding.line}
        message = f"{finding.message}\n{finding.cure}".strip()
        by_level[level].append(_annotation(level, message, **place, title=finding.kind))
    for lines in by_level.values():
        yield from lines[:_KEPT_OF_EACH_LEVEL]


def add_step_summary(command: str, report: Report) -> None:
    from patchkit.cli.output.markdown import to_markdown

    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with suppress(OSError), open(path, "a", encoding="utf-8", errors="backslashreplace") as summary:
            summary.write(to_markdown(f"patchkit {command}", report))
