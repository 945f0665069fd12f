"""Moves seeded edits across real releases with `git apply`, `git apply --3way`, `patchkit patch` and `bump`.

Each result is checked without the merge code: the marked statement must still read as the one that was edited,
and stand under a function heading of the same name, or among the same lines if that function is gone.
"""

import difflib
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from releases import folder_of, release
from seeded_edits import SeededEdit, commit_tree, git, lines_of, seeded_edits

from patchkit.bump.carry import Carrier
from patchkit.bump.step import StepMerger
from patchkit.events import Recorder
from patchkit.ggml.setting import Setting
from patchkit.patching.plan import make_plan
from patchkit.patching.series import load_series
from patchkit.results import State
from patchkit.source.snapshot import Snapshot

PAIRS = (("0.3.7", "0.3.8"), ("0.3.14", "0.3.16"), ("0.3.20", "0.3.23"), ("0.3.35", "0.3.36"))
# How alike the lines around an edit, those after it, and the edited statement itself must still be.
SAME_SURROUNDINGS = 0.7
SAME_SUCCESSORS = 0.8
SAME_STATEMENT = 0.6
CONTEXT = 3
# From the line with the mark to the statement that was edited.
OFFSETS = {"insert": -1, "append": 0, "guard": 1}

Tally = Counter[tuple[str, str]]
Results = dict[str, tuple[str, str]]
"""By tool: the file that has the edit, and its text."""


def function_name(lines: list[str], index: int) -> str:
    for line in reversed(lines[:index]):
        if re.match(r"[A-Za-z_].*\(|struct |class ", line):
            names = [name for name in re.findall(r"([\w:]+)\s*[({]", line) if not name.startswith("__")]
            return "".join(names[:1])
    return ""


def likeness(one: list[str], other: list[str]) -> float:
    words = [re.findall(r"\w+|\S", "".join(lines)) for lines in (one, other)]
    return difflib.SequenceMatcher(None, *words, autojunk=False).ratio()


def around(lines: list[str], index: int) -> list[str]:
    return lines[max(index - CONTEXT, 0) : index + CONTEXT + 1]


def misplacement(edit: SeededEdit, old: list[str], text: str) -> str | None:
    lines = text.splitlines(True)
    marks = [index for index, line in enumerate(lines) if edit.mark in line]
    if len(marks) != 1:
        return f"{len(marks)} marks"
    at = marks[0] + OFFSETS[edit.kind]
    was, now = function_name(old, edit.line), function_name(lines, at)
    if was != now and likeness(around(old, edit.line), around(lines, at)) < SAME_SURROUNDINGS:
        return f"among other lines, in {now} and not {was}"
    if likeness([old[edit.line]], [lines[at]]) >= SAME_STATEMENT:
        return None
    # An insertion also keeps its place if the lines after it do.
    successors = (old[edit.line + 1 :][:CONTEXT], lines[marks[0] + 1 :][:CONTEXT])
    if edit.kind == "insert" and likeness(*successors) >= SAME_SUCCESSORS:
        return None
    return f"at another statement: {lines[at].strip()}"


def cut_patch(edit: SeededEdit, old: Snapshot, repository: Path) -> Path:
    patch = repository.parent / f"{edit.mark}.patch"
    text = "".join(edit.applied_to(lines_of(old, edit.path)))
    (repository / edit.path).write_text(text, errors="surrogateescape")
    patch.write_bytes(git(repository, "diff", "--", edit.path).stdout)
    git(repository, "checkout", "--", edit.path)
    return patch


def by_git(edit: SeededEdit, patch: Path, repository: Path) -> Results:
    results = {}
    for tool in ("git apply", "git apply --3way"):
        if git(repository, *tool.split()[1:], patch, check=False).returncode == 0:
            results[tool] = edit.path, (repository / edit.path).read_text(errors="surrogateescape")
        git(repository, "checkout", "HEAD", "--", edit.path, check=False)
    return results


def by_patchkit(edit: SeededEdit, patch: Path, carrier: Carrier, git_applies: bool, tally: Tally) -> Results:
    results = {}
    series = load_series([patch], Recorder())
    plan = make_plan(series, carrier.new, Setting())
    if not plan.failures:
        results["patchkit patch"] = edit.path, plan.tree.get(edit.path).text
    elif git_applies:
        tally["patchkit patch", f"{plan.failures[0].state} where git applies"] += 1

    (step,) = carrier.carry(series).steps
    if step.state != State.CONFLICT:
        tally["patchkit bump", step.state] += 1
        results["patchkit bump"] = edit.path, ""
        for path, entry in step.merged.changes.items():
            if entry and edit.mark in entry.text:
                results["patchkit bump"] = path, entry.text
    return results


def replay(old_version: str, new_version: str, count: int, home: Path, tally: Tally) -> None:
    old, new, repository = release(old_version), release(new_version), home / "repository"
    commit_tree(folder_of(old), repository)
    edits = seeded_edits(old, count, seed=len(new.manifest))
    patches = [cut_patch(edit, old, repository) for edit in edits]
    commit_tree(folder_of(new), repository)
    changed = [path for path, stamp in new.manifest.items() if old.manifest.get(path) != stamp]
    carrier = Carrier(old, new, StepMerger(changed))
    for edit, patch in zip(edits, patches, strict=True):
        results = by_git(edit, patch, repository)
        results |= by_patchkit(edit, patch, carrier, "git apply" in results, tally)
        for tool, (path, text) in results.items():
            wrong = misplacement(edit, lines_of(old, edit.path), text)
            if wrong:
                tally[tool, "doubtful"] += 1
                print(f"{tool}, {old_version} to {new_version}, {edit}, now in {path}: {wrong}", flush=True)
            else:
                tally[tool, "placed"] += 1


def main(count: int) -> None:
    tally = Tally()
    for old, new in PAIRS:
        with tempfile.TemporaryDirectory() as home:
            replay(old, new, count, Path(home), tally)
    for (tool, outcome), number in sorted(tally.items()):
        print(f"{tool}: {number} {outcome} ({number / count / len(PAIRS):.1%})")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
