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

PAIRS = (("0.3.7", "0.3.8"), ("0.3.14", "0.3.16"), ("0.3.20", "0.3.23"), ("0.3.35", "0.3.36"))


def function_name(lines: list[str], index: int) -> str:
    headings = (line for line in reversed(lines[:index]) if re.match(r"[A-Za-z_].*\(|struct |class ", line))
    names = re.findall(r"([\w:]+)\s*[({]", next(headings, ""))
    return next((name for name in names if not name.startswith("__")), "")


def likeness(one: str, other: str) -> float:
    return difflib.SequenceMatcher(
        None, re.findall(r"\w+|\S", one), re.findall(r"\w+|\S", other), autojunk=False
    ).ratio()


def misplacement(edit: SeededEdit, old: list[str], text: str, new_original: str) -> str | None:
    lines = text.splitlines(True)
    marks = [index for index, line in enumerate(lines) if edit.mark in line]
    if len(marks) != 1:
        return f"{len(marks)} marks"
    at = marks[0] + {"insert": -1, "append": 0, "guard": 1}[edit.kind]
    was, now = function_name(old, edit.line), function_name(lines, at)

    def around(side: list[str], index: int) -> str:
        return "".join(side[max(index - 3, 0) : index + 4])

    is_among_the_same = likeness(around(old, edit.line), around(lines, at)) >= 0.7
    if was != now and (
        re.search(rf"(?m)^\w.*\b{re.escape(was)}\(.*[^;]$", new_original) and was and not is_among_the_same
    ):
        return f"in {now}, not {was}"
    if was != now and not is_among_the_same:
        return f"among other lines, in {now}"
    # An insertion also keeps its place if the line after it does.
    follows = (
        edit.kind == "insert"
        and likeness("".join(old[edit.line + 1 : edit.line + 4]), "".join(lines[at + 2 : at + 5])) >= 0.8
    )
    return (
        None if follows or likeness(old[edit.line], lines[at]) >= 0.6 else f"at another statement: {lines[at].strip()}"
    )


def replay(old_version: str, new_version: str, count: int, home: Path, tally: Counter[tuple[str, str]]) -> None:
    old, new, repository = release(old_version), release(new_version), home / "repository"
    commit_tree(folder_of(old), repository)
    edits = seeded_edits(old, count, seed=len(new.manifest))
    for edit in edits:
        (repository / edit.path).write_text(
            "".join(edit.applied_to(lines_of(old, edit.path))), errors="surrogateescape"
        )
        (home / f"{edit.mark}.patch").write_bytes(git(repository, "diff", "--", edit.path).stdout)
        git(repository, "checkout", "--", edit.path)
    commit_tree(folder_of(new), repository)
    changed = [path for path, stamp in new.manifest.items() if old.manifest.get(path) != stamp]
    for edit in edits:
        patch, results = home / f"{edit.mark}.patch", {}
        for tool in ("git apply", "git apply --3way"):
            if git(repository, *tool.split()[1:], patch, check=False).returncode == 0:
                results[tool] = edit.path, (repository / edit.path).read_text(errors="surrogateescape")
            git(repository, "checkout", "HEAD", "--", edit.path, check=False)
        series = load_series([patch], Recorder())
        if not (plan := make_plan(series, new, Setting())).failures:
            results["patchkit patch"] = edit.path, plan.tree.get(edit.path).text
        elif "git apply" in results:
            tally["patchkit patch", f"{plan.failures[0].state} where git applies"] += 1
        (step,) = Carrier(old, new, StepMerger(changed)).carry(series).steps
        if step.state != State.CONFLICT:
            marked = [
                (path, entry.text) for path, entry in step.merged.changes.items() if entry and edit.mark in entry.text
            ]
            results["patchkit bump"] = marked[0] if marked else (edit.path, "")
            tally["patchkit bump", step.state] += 1
        for tool, (path, text) in results.items():
            wrong = misplacement(
                edit, lines_of(old, edit.path), text, new.read(path).text if path in new.manifest else ""
            )
            tally[tool, "doubtful" if wrong else "placed"] += 1
            if wrong:
                print(
                    f"{tool} ({step.state}), {old_version} to {new_version}, {edit}, now in {path}: {wrong}", flush=True
                )


def main(count: int) -> None:
    tally = Counter[tuple[str, str]]()
    for old, new in PAIRS:
        with tempfile.TemporaryDirectory() as home:
            replay(old, new, count, Path(home), tally)
    for (tool, outcome), number in sorted(tally.items()):
        print(f"{tool}: {number} {outcome} ({number / count / len(PAIRS):.1%})")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
