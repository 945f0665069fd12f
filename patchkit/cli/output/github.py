"""What GitHub Actions shows: annotations and the step summary."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from patchkit.results import Report


def is_active() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def defused(text: str) -> str:
    """The runner obeys a line that starts with `::`, and `##[` anywhere, also where a fork's text put it."""
    if not is_active():
        return text
    return re.sub(r"(?m)^(\s*)::", r"\1: :", text).replace("##[", "## [")


def _escaped(text: str, in_property: bool = False) -> str:
    special = "%\r\n:," if in_property else "%\r\n"
    return "".join(f"%{ord(char):02X}" if char in special else char for char in defused(text))


def _annotation(level: str, message: str, **properties: object) -> str:
    given = ",".join(f"{name}={_escaped(str(value), True)}" for name, value in properties.items() if value)
    return f"::{level} {given}::{_escaped(message)}"


def annotations(report: Report) -> Iterator[str]:
    """Paths count from the checkout where the tree lies inside it."""
    inside = os.path.relpath(report.tree, os.environ.get("GITHUB_WORKSPACE", ".")) if report.tree else "."
    folder = "" if inside == "." or inside.startswith("..") else f"{inside}/"
    for finding in report.findings:
        level = "notice" if finding.severity == "note" else finding.severity
        file = finding.file and folder + finding.file
        yield _annotation(
            level,
            f"{finding.message}\n{finding.cure}".strip(),
            file=file,
            line=finding.line,
            title=finding.kind,
        )
    for patch in report.patches:
        for hunk in patch.hunks:
            if hunk.state.failed:
                title = f"{patch.name}: {hunk.state}"
                yield _annotation("error", hunk.message, file=folder + hunk.file, line=hunk.line, title=title)
    if report.error:
        yield _annotation("error", report.error, title="patchkit")


def add_step_summary(command: str, report: Report) -> None:
    from patchkit.cli.output.markdown import to_markdown

    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with suppress(OSError), open(path, "a", encoding="utf-8", errors="backslashreplace") as summary:
            summary.write(to_markdown(f"patchkit {command}", report))
