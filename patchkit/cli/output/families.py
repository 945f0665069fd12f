"""The table of simulated targets against checks."""

import re
from collections import defaultdict
from collections.abc import Sequence

from patchkit.results import Check, CheckKind, Status

_COLUMNS = {
    "front end": (CheckKind.DEVICE_CODE,),
    "operations": (CheckKind.GPU_OPERATIONS,),
    "models": (CheckKind.GPU_EXECUTION, CheckKind.GPU_AGREEMENT),
    "commands": (CheckKind.COMMAND,),
}


def families_table(checks: Sequence[Check]) -> str:
    """Empty where nothing was simulated."""
    by_target = defaultdict(list)
    for check in checks:
        if check.simulated:
            by_target[f"{check.job} {check.simulated}".strip()].append(check)
    if not by_target:
        return ""
    kinds_seen = {check.kind for own in by_target.values() for check in own}
    columns = {title: kinds for title, kinds in _COLUMNS.items() if kinds_seen.intersection(kinds)}
    rows = [["target", *columns, "kernel templates run"]]
    for target, own in by_target.items():
        cells = [_cell([check for check in own if check.kind in kinds]) for kinds in columns.values()]
        rows.append([target, *cells, _covered(own)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _cell(checks: list[Check]) -> str:
    statuses = [check.status for check in checks]
    if Status.FAILED in statuses:
        return "FAILED"
    if Status.PASSED not in statuses:
        return "not run"
    text = "passed"
    if latent := sum(int(count) for check in checks for count in re.findall(r"(\d+) latent fault", check.detail)):
        text += f", {latent} latent"
    if Status.SKIPPED in statuses:
        text += f", {statuses.count(Status.SKIPPED)} skipped"
    return text


def _covered(checks: list[Check]) -> str:
    for check in checks:
        if check.kind == CheckKind.COVERAGE and (counts := re.match(r"\d+ of \d+", check.detail)):
            return counts[0]
    return "not counted"
