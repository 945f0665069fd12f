"""A report as Markdown, for a pull request or a step summary. Text from a recipe or a fork stays text."""

import re
from collections.abc import Iterator

from patchkit.cli.output.families import families_table
from patchkit.results import Finding, PatchResult, Report, State, place
from patchkit.support.wording import counted, printable

# A pull request's body may have 65,536 characters.
_LONGEST = 60_000
# A night brings a few dozen. The compare link has the rest.
_MOST_COMMITS = 100
_SHORTEST_FENCE = 3


def to_markdown(title: str, report: Report) -> str:
    text = ""
    for block in filter(None, _blocks(title, report)):
        if len(text) + len(block) >= _LONGEST:
            block = "(A part is left out for its length.)"
        text += f"{block}\n\n"
    return text


def escaped(text: str) -> str:
    """Also breaks @mentions, #references and addresses, which GitHub links even when they are escaped."""
    text = printable(" ".join(text.split()))
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    text = re.sub(r"[\\`*_\[\]|~$!]", r"\\\g<0>", text)
    return re.sub(r"@|#(?=\d)|:(?=//)|www(?=\.)|GH-(?=\d)", r"\g<0>&#8203;", text)


def _blocks(title: str, report: Report) -> Iterator[str]:
    yield f"## {escaped(title)}"
    yield _pin(report)
    if report.error:
        yield f"**Failed:** {escaped(report.error)}"
    if table := families_table(report.checks):
        yield _fenced([table])
    yield _table(["Patch", "State", "Note"], [[patch.name, patch.state, patch.message] for patch in report.patches])
    yield _findings("", [finding for finding in report.findings if finding.is_new is None])
    yield _findings("New findings", [finding for finding in report.findings if finding.is_new])
    yield _findings("Findings that the old pin had too", [one for one in report.findings if one.is_new is False])
    checks = [[check.job, check.name, check.status, check.detail] for check in report.checks]
    yield _table(["Job", "Check", "Status", "Detail"], checks)
    for warning in report.warnings:
        yield f"Warning: {escaped(warning)}"
    for patch in report.patches:
        yield _hunks_to_review(patch)
    yield _commits(report.upstream_commits)


def _pin(report: Report) -> str:
    if not report.pin:
        return ""
    line = f"Pin: {escaped(report.pin)}"
    if report.previous_pin and report.previous_pin != report.pin:
        line = f"Pin: {escaped(report.previous_pin)} to {escaped(report.pin)}"
    if report.compare_url:
        line += f" ([compare]({report.compare_url}))"
    return line


def _findings(heading: str, findings: list[Finding]) -> str:
    rows = [[one.severity, place(one.file, one.line), one.message.partition("\n")[0], one.cure] for one in findings]
    table = _table(["Severity", "Place", "Cause", "Cure"], rows)
    if heading and table:
        return f"### {heading}\n\n{table}"
    return table


def _hunks_to_review(patch: PatchResult) -> str:
    lines = []
    for hunk in patch.hunks:
        has_own_reason = hunk.state in (State.MERGED, State.RETIRED) and hunk.message not in ("", patch.message)
        if hunk.state.failed or has_own_reason:
            lines.append(f"{hunk.file}:{hunk.line}: {hunk.state}: {hunk.message}")
    if not lines:
        return ""
    return f"### {escaped(patch.name)}\n\n{_fenced(lines)}"


def _commits(commits: list[str]) -> str:
    if not commits:
        return ""
    lines = [f"- {escaped(commit)}" for commit in commits[:_MOST_COMMITS]]
    if len(commits) > _MOST_COMMITS:
        lines.append(f"- and {len(commits) - _MOST_COMMITS} older ones")
    return "\n".join([f"### {counted(len(commits), 'commit')} from upstream\n", *lines])


def _fenced(lines: list[str]) -> str:
    text = printable("\n".join(lines))
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(_SHORTEST_FENCE, longest_run + 1)
    return f"{fence}text\n{text}\n{fence}"


def _table(titles: list[str], rows: list[list[str]]) -> str:
    if not rows:
        return ""
    cells = [titles, ["---"] * len(titles)]
    cells += [[escaped(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)
