"""Puts a fresh diff between the description and the signature that a patch came with."""

import re

from patchkit.patching.diff.names import resolve_names
from patchkit.patching.diff.reader import parse_diffs
from patchkit.patching.diff.writer import write_diff
from patchkit.patching.metadata import to_trailers
from patchkit.patching.model import Diff, Rule, Step
from patchkit.support.trees import Changes, Tree

_SUMMARY = re.compile(
    r"(?m)(?:^ \S.*\|.*\n)+ \d+ files? changed.*\n(?: (?:create|delete|mode|rename|copy|rewrite) .*\n)*"
)
_LEAD_IN = re.compile(r"(?m)(?:^(?:Index: .*|={20,}|diff -.*)\n)+\Z")
_WIDEST_BAR = 40


def rewritten(step: Step, before: Tree, changes: Changes) -> str:
    """`step` as a plain diff that makes `changes` to `before`."""
    if isinstance(step, Rule):
        status = [f"Upstream-Status: {step.upstream_status}"] if step.upstream_status else []
        # Indented, so that no line of a description can be taken for part of a diff or for a trailer.
        prose = re.sub(
            r"(?mi)^(?=diff |--- |\+\+\+ |@@ |From |Index: |\*{3}|when:|needed-while:)", " ", step.description
        )
        paragraphs = filter(None, [prose, "\n".join(status + to_trailers(step.metadata))])
        return "".join(f"{paragraph}\n\n" for paragraph in paragraphs) + write_diff(before, changes)
    return _rewritten_diff(step, before, changes)


def _rewritten_diff(diff: Diff, before: Tree, changes: Changes) -> str:
    files = resolve_names(diff, before).files
    renames = {file.path: file.old for file in files if file.move == "rename" and file.old}
    id_length = next((len(file.old_id) for file in files if file.old_id and not file.binary), 9)
    body = write_diff(before, changes, renames, min(max(id_length, 7), 40))
    head = _LEAD_IN.sub("", diff.head)
    if body and (old_summary := _SUMMARY.search(head)):
        counts = _counts(parse_diffs(body, "", None, lambda warning: None)[0], before)
        if counts != _counts(diff, before):
            head = head[: old_summary.start()] + _summary(counts) + head[old_summary.end() :]
    return head + body + diff.tail


def _counts(diff: Diff, tree: Tree) -> dict[str, tuple[int, int]]:
    counts = {}
    for file in resolve_names(diff, tree).files:
        signs = [sign for hunk in file.hunks for sign, _ in hunk.lines]
        counts[file.path] = signs.count("+"), signs.count("-")
    return counts


def _summary(counts: dict[str, tuple[int, int]]) -> str:
    """A diffstat in git's layout."""
    most = max(added + removed for added, removed in counts.values())
    scale = min(1.0, _WIDEST_BAR / max(most, 1))
    name_width = max(map(len, counts))
    rows = []
    for path, (added, removed) in counts.items():
        bar = "".join(sign * max(round(count * scale), count > 0) for sign, count in (("+", added), ("-", removed)))
        rows.append(f" {path:<{name_width}} | {added + removed:>{len(str(most))}} {bar}".rstrip() + "\n")
    added, removed = map(sum, zip(*counts.values(), strict=True))
    totals = [(len(counts), "file", " changed"), (added, "insertion", "(+)"), (removed, "deletion", "(-)")]
    words = [f"{count} {noun}{'s' * (count != 1)}{suffix}" for count, noun, suffix in totals if count]
    return "".join(rows) + f" {', '.join(words)}\n"
