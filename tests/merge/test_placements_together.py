"""Placements that are each sound may be wrong together. Those end between markers."""

from dataclasses import replace

import pytest
from merging import aligned, doc, hunk_at, lines, moves_between, numbered, placed_at, short, versions

from patchkit.merge import markers
from patchkit.merge.blocks import unsound_hunks
from patchkit.merge.cascade import Versions
from patchkit.merge.conflicts import narrowed, with_conflicts
from patchkit.merge.displaced import displacing_hunks
from patchkit.merge.document import Document
from patchkit.merge.hunk import Placement, absorbed_at, hunks_between
from patchkit.merge.second_opinion import SecondOpinion
from patchkit.results import State
from patchkit.support.trees import Entry

PLAIN = numbered("line%d", 120)
FILE, OTHER = doc(PLAIN), doc(PLAIN, "b.c")


def is_sound(*placements):
    placed = {one.hunk: [one] for one in placements}
    return not unsound_hunks(placed, Versions(FILE, FILE, None))


@pytest.mark.parametrize(("file", "start", "expected"), [(FILE, 4, False), (FILE, 5, True), (OTHER, 4, True)])
def test_two_hunks_cannot_change_one_line(file, start, expected):
    assert is_sound(placed_at(hunk_at(FILE, 0, 2), FILE, 3), placed_at(hunk_at(FILE, 8, 9), file, start)) == expected


def test_a_hunk_cannot_change_the_lines_by_which_another_is_absorbed():
    absorbed, change = absorbed_at(hunk_at(FILE, 0, 0, "p|q"), FILE, 3), hunk_at(FILE, 8, 9)
    assert [is_sound(absorbed, placed_at(change, FILE, line)) for line in (2, 3, 4, 5)] == [True, False, False, True]
    assert is_sound(absorbed, placed_at(change, OTHER, 3))


@pytest.mark.parametrize(
    ("theirs", "starts", "expected"),
    [
        (PLAIN, (1, 2, 3, 4), True),
        (PLAIN, (1, 1, 3, 4), True),
        (PLAIN, (1, 3, 2, 4), False),
        ("line0|line1|line2|{|line4", (1, 2, 3, 4), False),
        ("line0|line1|line2|} {|line4", (1, 2, 3, 4), False),
    ],
    ids=range(5),
)
def test_the_halves_of_a_block_keep_their_order_and_what_they_hold(theirs, starts, expected):
    file = doc(theirs)
    halves = [hunk_at(FILE, line, line, added) for line, added in enumerate(["#if A", "#if B", "#endif", "#endif"], 1)]
    before = placed_at(hunk_at(FILE, 0, 0, "x"), file, 0)
    assert is_sound(before, *map(placed_at, halves, [file] * 4, starts)) == expected


def test_a_block_may_hold_what_it_held():
    base = doc("a|{|b|c|d")
    halves = [hunk_at(base, line, line, added) for line, added in enumerate(["#if A", "#if B", "#endif", "#endif"], 1)]
    assert is_sound(*(placed_at(hunk, base, hunk.start) for hunk in halves))
    assert not is_sound(placed_at(halves[0], base, 1), placed_at(halves[3], doc("a|{|b|c|d", "b.c"), 4))


def disputes(*places):
    """The first hunk clashes. Each place has its lines in the base, and in theirs."""
    placed = {}
    for start, end, their_start, their_end, *file in places:
        hunk = hunk_at(FILE, start, end, f"new{start}")
        placed[hunk] = [placed_at(hunk, *file or [FILE], their_start, their_end)]
    found = with_conflicts(placed, {next(iter(placed)): "why"}, None)
    return [(one.start, one.end) for one in found if one.state == State.CONFLICT], len(found)


@pytest.mark.parametrize(
    ("other", "joined"),
    [
        ((51, 53, 22, 24), (20, 24)),
        ((49, 51, 18, 20), (18, 22)),
        ((51, 53, 23, 24), None),
        ((49, 51, 18, 19), None),
        ((51, 53, 20, 24, OTHER), None),
        ((52, 53, 22, 24), None),
        ((49, 50, 18, 20), None),
        ((92, 93, 21, 24), (20, 24)),
        ((93, 94, 21, 24), None),
        ((9, 10, 18, 21), (18, 22)),
        ((8, 9, 18, 21), None),
    ],
)
def test_hunks_that_overlap_share_a_conflict(other, joined):
    assert disputes((50, 52, 20, 22), other) == (([joined], 1) if joined else ([(20, 22)], 2))
    assert disputes((50, 50, 20, 20), (50, 50, 20, 20)) == ([(20, 20)], 1)


@pytest.mark.parametrize(
    ("was", "now", "base_size", "their_size"), [(42, 42, 42, 42), (42, 43, 42, 0), (43, 42, 5, 42)]
)
def test_markers_hold_about_a_screen(was, now, base_size, their_size):
    hunk = hunk_at(doc(f"a|b|{numbered('p%d', was)}|z"), 2, 4, "new")
    (conflict,) = with_conflicts({hunk: []}, {}, lambda _: aligned(hunk, f"a|b|{numbered('q%d', now)}|z"))
    assert (len(conflict.base_lines), len(markers.their_side(conflict))) == (base_size, their_size)


@pytest.mark.parametrize(("base", "left"), [("a|b|p|q|y|z", "p|q"), ("b|p|y", "p"), ("p|q", "p|q")])
def test_lines_that_both_sides_have_stand_outside_the_markers(base, left):
    file = doc("a|b|t|y|z")
    whole = Placement(hunk_at(file, 0, 0), file, 0, 5, lines("a|b|o|y|z"), State.CONFLICT, "", lines(base))
    conflict = narrowed(whole)
    assert (conflict.start, conflict.end, short(conflict.lines), short(conflict.base_lines)) == (2, 3, "o", left)


def test_the_later_of_two_overlapping_placements_is_a_conflict():
    first, second = placed_at(hunk_at(FILE, 0, 3), FILE, 0), placed_at(hunk_at(FILE, 7, 9), FILE, 2)
    _, absorbed, later = markers.in_order([second, first, absorbed_at(first.hunk, FILE, 1)])
    assert (absorbed.state, later.state, later.start, later.end) == (State.RETIRED, State.CONFLICT, 3, 4)
    assert (short(later.base_lines), "lands on the same lines" in later.reason) == ("line7|line8", True)


def test_a_marker_starts_its_own_line():
    file = Document("a.c", Entry(b"a\nb"))
    one = Placement(hunk_at(file, 1, 2), file, 1, 2, ["o"], State.CONFLICT, "why", ["p"])
    written = markers.write([one])[0]
    assert short([written.text]) == "a|<<<<<<< upstream -- why|b|" + "|" * 7 + " base|p|=======|o|>>>>>>> patch"
    assert markers.without_reasons(written).text == written.text.replace(" -- why", "")
    assert markers.without_reasons(None) is None
    assert markers.write([replace(one, start=0, end=1, state=State.CARRIED)])[0].data == b"ob"


def function(name, body):
    return f"void {name}() {{|{body}|}}"


@pytest.mark.parametrize(
    ("ours", "theirs", "is_displaced"),
    [
        (function("gone", "xxx();|yyy();|zzz();"), "one();|two();|extra();", True),
        (function("renamed", "one();|zzz();"), "one();|two();|extra();", False),
        (function("gone", "xxx();|yyy();|zzz();"), "one();|two();", False),
        (function("gone", "xxx();") + "|" + function("f", "one();|two();"), "one();|two();|extra();", True),
        (function("gone", "xxx();") + "|" + function("f", "one();|two();|extra();"), "one();|two();|extra();", False),
        (function("gone", "xxx();") + "|" + function("f", "one();|two();"), "one();", True),
        (function("gone", "xxx();") + "|" + function("f", "one();|two();"), "one();|two();", False),
    ],
    ids=range(7),
)
def test_a_definition_is_not_parted_from_upstreams_edits(ours, theirs, is_displaced):
    """The patch's first hunk replaces the head of f. Upstream's lines stay below it, in the other function."""
    sides = versions(function("f", "one();|two();") + "|int z;", ours + "|int z;", function("f", theirs) + "|int z;")
    head, rest = ours.split("|", 1)
    first, last = hunk_at(sides.base, 0, 1, head), hunk_at(sides.base, 4, 4, rest.partition("}|")[2])
    placed = {
        first: [placed_at(first, sides.theirs, 0)],
        last: [placed_at(last, sides.theirs, len(sides.theirs.lines) - 1)],
    }
    assert list(displacing_hunks(placed, sides)) == ([first] if is_displaced else [])


def second_opinion(base, ours, theirs, gits, way=SecondOpinion.placed):
    sides = versions(base, ours, theirs)
    hunks = hunks_between(sides.base, sides.ours)
    placed = way(SecondOpinion(sides, sides.alignment, hunks, doc(gits), moves_between(base, theirs)))
    return placed and {hunk.start: [(one.start, one.state) for one in found] for hunk, found in placed.items()}


def test_gits_result_is_told_hunk_by_hunk():
    base, ours = function("f", "a;|b;|c;|d;|e;"), function("f", "A;|b;|C;|d;|E;")
    theirs, gits = function("f", "x;|a;|b;|C;|d;|e;"), function("f", "x;|A;|b;|C;|d;|E;")
    expected = {1: [(2, State.CARRIED)], 3: [(4, State.RETIRED)], 5: [(6, State.CARRIED)]}
    assert second_opinion(base, ours, theirs, gits) == expected
    assert second_opinion(base, ours, theirs, gits.replace("E;", "E;|more;")) == expected


def test_gits_result_in_a_twin_is_refused():
    base = function("f", "a;") + "|" + function("g", "a;")
    assert second_opinion(base, base.replace("a;", "A;", 1), function("g", "a;"), function("g", "A;")) is None


@pytest.mark.parametrize(("body", "is_taken"), [("one;|two;", True), ("one;", False), ("one;|two;|two;", False)])
def test_definitions_that_moved_are_compared_by_what_they_hold(body, is_taken):
    first, second = function("f", "one;"), function("g", "aaa;|bbb;|ccc;|ddd;")
    theirs = function("f", "one;|two;") + f"|{second}"
    sides = f"{first}|{second}", f"{second}|{first}", theirs, f"{second}|{function('f', body)}"
    found = second_opinion(*sides, SecondOpinion._definition_by_definition)
    assert (found and sorted(found)) == ([0, 9] if is_taken else None)
