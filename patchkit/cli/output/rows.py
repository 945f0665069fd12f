"""Results as lines of text."""

import click

from patchkit.results import Check, Finding, PatchResult, State

_COLOURS = {
    "red": ("stale", "ambiguous", "blocked", "conflict", "failed", "error"),
    "green": ("applies", "carried", "passed"),
    "yellow": ("merged", "warning", "skipped"),
}


def _label(word: str, width: int = 9) -> str:
    colour = next((colour for colour, words in _COLOURS.items() if word in words), "cyan")
    return click.style(f"{word:<{width}}", fg=colour)


def _place(file: str, line: int) -> str:
    return f"{file}:{line}" if line else file


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def patch_rows(patch: PatchResult, every_hunk: bool) -> str:
    rows = [f"  {_label(patch.state)} {patch.name}" + (f"  ({patch.message})" if patch.message else "")]
    for hunk in dict.fromkeys(patch.hunks):
        message = "" if hunk.message == patch.message else hunk.message
        if message or hunk.state.failed or (every_hunk and hunk.state not in (State.OBSOLETE, State.SKIPPED)):
            first, *rest = message.split("\n")
            rows.append(
                f"    {_place(hunk.file, hunk.line)}: {_label(hunk.state, 0)}" + (f": {first}" if first else "")
            )
            rows += [f"      {line}" for line in rest]
    return "\n".join(rows)


def finding_rows(finding: Finding) -> str:
    place = f"{_place(finding.file, finding.line)}: " if finding.file else ""
    first, *rest = finding.message.split("\n")
    rows = [f"  {place}{_label(finding.severity, 0)}: {first} [{finding.kind}]"]
    return "\n".join(rows + [f"    {line}" for line in ([f"cure: {finding.cure}"] if finding.cure else []) + rest])


def check_row(check: Check) -> str:
    return f"  {_label(check.status, 8)} {check.job if check.name == 'job' else check.name:<22} {check.detail}"
