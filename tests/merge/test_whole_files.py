"""Modes, renames, links and binary files."""

import pytest
from merging import doc, moves_between, numbered, short

from patchkit.merge.tree_merge import merge_trees
from patchkit.support.trees import SYMLINK, Entry

EXECUTABLE = 0o100755
BODY = numbered("a_long_line_%d();", 9)
TEXT, EDITED, RIVAL = doc(BODY).entry, doc(BODY.replace("_1(", "_ours(x")).entry, doc(BODY.replace("_1", "_t")).entry
PROGRAM, ONE, TWO, THREE = Entry(TEXT.data, EXECUTABLE), Entry(b"\0one"), Entry(b"\0two"), Entry(b"\0three")
LINK = Entry(b"target", SYMLINK)


def merged(base, ours, theirs, renames=None):
    return merge_trees(moves_between(base, theirs), ours, renames or {})


def verdicts(result):
    return [f"{hunk.file}:{hunk.line} {hunk.state}" for hunk in result.hunks]


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "verdict", "changes"),
    [
        (TEXT, PROGRAM, {"a.c": EDITED}, "a.c:0 carried", {"a.c": Entry(EDITED.data, EXECUTABLE)}),
        (TEXT, PROGRAM, {"a.c": PROGRAM}, "a.c:0 retired", {}),
        (TEXT, PROGRAM, {"b.c": TEXT}, "b.c:0 merged", {"b.c": PROGRAM}),
        (TEXT, PROGRAM, {}, "a.c:0 conflict", {}),
        (ONE, TWO, {"a.c": ONE}, "a.c:0 carried", {"a.c": TWO}),
        (ONE, TWO, {"a.c": TWO}, "a.c:0 retired", {}),
        (ONE, TWO, {"a.c": THREE}, "a.c:0 conflict", {}),
        (TEXT, EDITED, {"a.c": LINK}, "a.c:0 conflict", {}),
        (None, TEXT, {"a.c": PROGRAM}, "a.c:0 conflict", {}),
        (None, ONE, {"a.c": Entry(b"\0 one")}, "a.c:0 conflict", {}),
    ],
)
def test_a_change_without_lines(base, ours, theirs, verdict, changes):
    result = merged({"a.c": base} if base else {}, {"a.c": ours}, theirs)
    assert (verdicts(result), result.changes) == ([verdict], changes)


def test_a_mode_and_an_edit_both_arrive():
    ours = {"a.c": Entry(EDITED.data, EXECUTABLE)}
    assert merged({"a.c": TEXT}, ours, {"a.c": TEXT}).changes == ours


def test_two_new_scripts_that_differ_in_layout_are_two():
    assert verdicts(merged({}, {"a.py": doc("x| y").entry}, {"a.py": "x|y"})) == ["a.py:0 conflict"]


@pytest.mark.parametrize(
    ("ours", "theirs", "expected", "changes"),
    [
        (TEXT, {"a.c": RIVAL}, ["b.c:0 carried"], {"a.c": None, "b.c": RIVAL}),
        (EDITED, {"a.c": TEXT}, ["b.c:2 carried", "b.c:0 carried"], {"a.c": None, "b.c": EDITED}),
        (EDITED, {"b.c": TEXT}, ["b.c:2 merged", "b.c:0 retired"], {"b.c": EDITED}),
        (TEXT, {"a.c": TEXT, "b.c": TEXT}, ["a.c:0 carried", "b.c:0 retired"], {"a.c": None}),
    ],
)
def test_a_patch_that_renames(ours, theirs, expected, changes):
    result = merged({"a.c": TEXT}, {"a.c": None, "b.c": ours}, theirs, {"b.c": "a.c"})
    assert (verdicts(result), result.changes) == (expected, changes)


def test_a_conflict_follows_the_patchs_rename():
    ours = {"a.c": None, "b.c": doc("a|ours|z").entry}
    conflicts = merged("a|base|z", ours, "a|theirs|z", {"b.c": "a.c"}).conflicts
    sides = conflicts["b.c"].base, conflicts["b.c"].ours, conflicts["b.c"].theirs
    assert ([*conflicts], [short([side.text]) for side in sides]) == (["b.c"], ["a|base|z", "a|ours|z", "a|theirs|z"])
