"""A report as Markdown, for a pull request or a step summary. Text from a recipe or a fork stays text."""

import re

from patchkit.results import Report, State

_LONGEST = 60_000
"""A pull request's body may have 65,536 characters."""


def escaped(text: str) -> str:
    """Also breaks @mentions, #references and addresses, which GitHub links even when they are escaped."""
    text = " ".join(text.split())
    text = re.sub(r"[\\`*_\[\]|~$!]", r"\\\g<0>", text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))
    return re.sub(r"@|#(?=\d)|:(?=//)|www(?=\.)|GH-(?=\d)", r"\g<0>&#8203;", text)


def _fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


def _table(titles: list[str], rows: list[list[str]]) -> list[str]:
    lines = [
        " | ".join(titles),
        " | ".join("---" for _ in titles),
        *(" | ".join(map(escaped, row)) for row in rows),
    ]
    return ["\n".join(f"| {line} |" for line in lines)] if rows else []


def to_markdown(title: str, report: Report) -> str:
    blocks = [f"## {escaped(title)}"]
    if report.pin:
        moved = f"{escaped(report.previous_pin)} to " if report.previous_pin else ""
        blocks.append(f"Pin: {moved}{escaped(report.pin)}")
    if report.error:
        blocks.append(f"**Failed:** {escaped(report.error)}")
    blocks += _table(["Patch", "State", "Note"], [[p.name, p.state, p.message] for p in report.patches])
    findings = [[f.severity, f"{f.file}:{f.line}", f.message.partition("\n")[0], f.cure] for f in report.findings]
    blocks += _table(["Severity", "Place", "Cause", "Cure"], findings)
    blocks += _table(["Job", "Check", "Status", "Detail"], [[c.job, c.name, c.status, c.detail] for c in report.checks])
    blocks += [f"Warning: {escaped(warning)}" for warning in report.warnings]
    for patch in report.patches:
        to_review = [
            hunk
            for hunk in patch.hunks
            if hunk.state.failed or (hunk.state in (State.MERGED, State.RETIRED) and hunk.message != patch.message)
        ]
        if to_review:
            text = "\n".join(f"{hunk.file}:{hunk.line}: {hunk.state}: {hunk.message}" for hunk in to_review)
            blocks.append(f"### {escaped(patch.name)}\n\n{_fenced(text)}")
    text = ""
    for block in blocks:
        text += f"{block}\n\n" if len(text) + len(block) < _LONGEST else "(A part is left out for its length.)\n\n"
    return text
