"""Seeded edits of real size on both sides, judged by git's merge and by the compiler."""

import re
import subprocess
from collections import Counter
from pathlib import Path

from helpers import need, write
from hypothesis import settings
from programs import Editor, definitions_in

from patchkit.merge.moves import Moves
from patchkit.merge.tree_merge import merge_trees
from patchkit.results import State
from patchkit.support.trees import Entry, Folder, Overlay


def fault_in(text, ours, theirs):
    """Why `text` is no right merge of the two programs, or None. It knows nothing of how merges are made."""
    found = definitions_in(text)
    bodies = dict(found)
    gone = {*ours.gone, *theirs.gone}
    if sorted(name for name, _ in found) != sorted({*ours.order, *theirs.order, "op", "op_names", "dispatch"} - gone):
        return "it has other definitions"
    for name, word in ours.expected + theirs.expected:
        if name not in gone and word not in bodies[name]:
            return f"{name} lacks {word}"
        if name in gone and word in text:
            return f"{word} has outlived {name}"
    operators = re.findall(r"OP_(\w+),", bodies["op"])[:-1]
    if operators != re.findall(r'"(\w+)"', bodies["op_names"]):
        return "the names are not in the enum's order"
    if sorted(re.findall(r'OP_(\w+):\s*\{\s*n \+= sizeof\("run \1"\);\s*\} break;', text)) != sorted(operators):
        return "a case has another's body"
    compiler = ["cc", "-fsyntax-only", "-x", "c", "-"]
    return subprocess.run(compiler, input=text, capture_output=True, text=True).stderr or None


def merge_of(seed):
    base = Editor(seed, "base").first_version()
    ours, theirs = Editor(seed, "ours").edited(base), Editor(seed, "theirs").edited(base)
    write(".", {"base": base.text(), "ours": ours.text(), "theirs": theirs.text()})
    by_git = subprocess.run(["git", "merge-file", "-p", "theirs", "base", "ours"], capture_output=True, text=True)
    old, patched, new = ({"a.c": Entry(program.text().encode())} for program in (base, ours, theirs))
    nothing = Folder(Path("nothing"))
    merged = merge_trees(Moves(Overlay(nothing, old), Overlay(nothing, new), ["a.c"]), patched, {})
    text = (new | merged.changes)["a.c"].text

    if merged.state != State.CONFLICT:
        assert fault_in(text, ours, theirs) is None, f"seed {seed}\n{text}"
    if by_git.returncode:
        assert merged.state != State.CARRIED, f"seed {seed}"
    elif merged.state == State.CONFLICT:
        assert fault_in(by_git.stdout, ours, theirs), f"seed {seed}: git merges this rightly\n{text}"
    return merged.state, by_git.returncode == 0


def test_never_wrong_and_never_worse_than_git():
    need("cc")
    # The three have each shown a fault that the others do not.
    seeds = [*range(2 * settings().max_examples), 368, 749, 1124]
    outcomes = Counter(map(merge_of, seeds))
    # The seeds must reach what the test is about.
    assert outcomes[State.MERGED, False] >= len(seeds) / 10
    assert outcomes[State.CARRIED, True] >= len(seeds) / 10
    assert outcomes[State.CONFLICT, False] > 0
