"""Results as lines of text."""

import click

from patchkit.results import Check, CheckKind, Finding, HunkResult, PatchResult, Severity, State, Status, place
from patchkit.support.wording import printable

# The members of State, Status and Severity that have a colour of their own.
_COLOURS: dict[str, str] = {
    **dict.fromkeys([state for state in State if state.failed], "red"),
    **dict.fromkeys([Status.FAILED, Severity.ERROR], "red"),
    **dict.fromkeys([State.APPLIES, State.CARRIED, Status.PASSED], "green"),
    **dict.fromkeys([State.MERGED, State.SKIPPED, Severity.WARNING], "yellow"),
}
_STATE_WIDTH = max(map(len, State))
_STATUS_WIDTH = max(map(len, Status)) + 1
_CHECK_NAME_WIDTH = 22
_MANY_OF_A_KIND = (
    CheckKind.CODE_OBJECT,
    CheckKind.KERNEL_DATA,
    CheckKind.QUANTIZE,
    CheckKind.KV_CACHE,
    CheckKind.GPU_AGREEMENT,
)


class Styled(str):
    """Text whose only escape sequences are patchkit's own colours. The console makes any other text printable."""


def joined(*pieces: str) -> Styled:
    return Styled("".join(piece if isinstance(piece, Styled) else printable(piece) for piece in pieces))


def styled(text: str, colour: str | None = None, bold: bool | None = None) -> Styled:
    return Styled(click.style(printable(text), fg=colour, bold=bold))


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes:
        return f"{minutes} min {rest} s"
    return f"{rest} s"


def patch_rows(patch: PatchResult, every_hunk: bool) -> Styled:
    pieces = ["  ", _label(patch.state, _STATE_WIDTH), " ", patch.name]
    if patch.message:
        pieces.append(f"  ({patch.message})")
    for hunk in dict.fromkeys(patch.hunks):
        message = "" if hunk.message == patch.message else hunk.message
        was_tried = hunk.state not in (State.OBSOLETE, State.SKIPPED)
        if message or hunk.state.failed or (every_hunk and was_tried):
            pieces.append(_hunk_rows(hunk, message))
    return joined(*pieces)


def finding_rows(finding: Finding) -> Styled:
    pieces = ["  "]
    if finding.file:
        pieces.append(f"{place(finding.file, finding.line)}: ")
    first, *rest = finding.message.split("\n")
    pieces += [_label(finding.severity), f": {first} [{finding.kind}]"]
    if finding.is_new:
        pieces.append(" (new)")
    if finding.cure:
        pieces.append(f"\n    cure: {finding.cure}")
    pieces += [f"\n    {line}" for line in rest]
    return joined(*pieces)


def check_row(check: Check, is_verbose: bool = False) -> Styled:
    name = check.job if check.kind == CheckKind.JOB else check.name
    detail = f"{check.detail} (remembered)" if check.is_remembered else check.detail
    if check.same_as and not is_verbose:
        detail = f"at the same place as {check.same_as}"
    return joined("  ", _label(check.status, _STATUS_WIDTH), f" {name:<{_CHECK_NAME_WIDTH}} {detail}")


def is_alike(check: Check, other: Check) -> bool:
    """Whether both passed, and are of a kind that has a check for each type, flag or target."""
    is_same_kind = check.kind == other.kind and check.simulated == other.simulated
    return is_same_kind and check.kind in _MANY_OF_A_KIND and check.status == other.status == Status.PASSED


def shared_row(checks: list[Check]) -> Styled:
    first = checks[0]
    if len(checks) == 1:
        return check_row(first)
    suffix = f" (simulated {first.simulated})" if first.simulated else ""
    names = ", ".join(check.name.removesuffix(suffix) for check in checks)
    if all(check.is_remembered for check in checks):
        suffix += " (remembered)"
    return joined("  ", _label(first.status, _STATUS_WIDTH), f" {names}{suffix}")


def type_rows(checks: list[Check]) -> list[Styled]:
    """A fork may have ninety types. Those that passed share a row, as do those that were skipped for one reason."""
    rows = []
    passed = [check for check in checks if check.status == Status.PASSED]
    if passed:
        detail = f"{len(passed)} types quantize and decode correctly (-v lists them)"
        is_remembered = all(check.is_remembered for check in passed)
        rows.append(check_row(Check("library conversions", Status.PASSED, detail, is_remembered=is_remembered)))
    by_reason: dict[str, list[Check]] = {}
    for check in checks:
        if check.status == Status.SKIPPED:
            by_reason.setdefault(check.detail, []).append(check)
    for reason, alike in by_reason.items():
        shown = alike[0]
        if len(alike) > 1:
            names = ", ".join(check.name.removeprefix("type ") for check in alike)
            shown = Check(f"{len(alike)} types", Status.SKIPPED, f"{names}. For each: {reason}")
        rows.append(check_row(shown))
    return rows


def _hunk_rows(hunk: HunkResult, message: str) -> Styled:
    pieces = [f"\n    {place(hunk.file, hunk.line)}: ", _label(hunk.state)]
    first, *rest = message.split("\n")
    if first:
        pieces.append(f": {first}")
    pieces += [f"\n      {line}" for line in rest]
    return joined(*pieces)


def _label(word: str, width: int = 0) -> Styled:
    return styled(word.ljust(width), _COLOURS.get(word, "cyan"))
