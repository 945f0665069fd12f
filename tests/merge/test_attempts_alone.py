"""Each attempt to place a hunk, without the others that would make up for its mistakes."""

import pytest
from merging import aligned, doc, hunk_at, moves_between, numbered, only_hunk, short, versions

from patchkit.merge import replacement
from patchkit.merge.absorbed import absorbed
from patchkit.merge.cascade import Cascade
from patchkit.merge.document import Document
from patchkit.merge.hunk import Hunk, hunks_between
from patchkit.merge.insertion import insert
from patchkit.merge.layout import is_governed_alike, put
from patchkit.merge.lines import place
from patchkit.support.trees import Entry

LETTERS = "a|b|c|d|e|f|g"


def spans(attempt, base, ours, theirs):
    sides = versions(base, ours, theirs)
    (hunk,) = hunks_between(sides.base, sides.ours)
    return [(one.start, one.end) for one in attempt(Cascade(hunk, sides, moves_between(base, theirs)))]


def result(attempt, base, ours, theirs, path="a.c"):
    hunk = only_hunk(base, ours, path)
    one = attempt(hunk, aligned(hunk, theirs))
    return one and short(one.file.lines[: one.start] + one.lines + one.file.lines[one.end :])


@pytest.mark.parametrize(
    ("base", "theirs", "expected"),
    [
        (LETTERS, f"x|{LETTERS}|y", [(4, 5)]),
        (LETTERS, f"{LETTERS}|{LETTERS}", []),
        (LETTERS, LETTERS.replace("g", "x"), []),
        ("c|d|e|f|g|h", "c|d|e|f|g|x", [(1, 2)]),
        ("c|d|e|f|g|h", "x|c|d|e|f|g", []),
        ("a|b|c|d|e", "x|y|a|b|c|d|e", [(5, 6)]),
        ("a|b|c|d|e", "a|b|c|d|e|x", []),
        (f"{LETTERS}|{LETTERS}", LETTERS, []),
    ],
)
def test_intact_context_must_be_unique_and_keep_the_files_ends(base, theirs, expected):
    assert spans(Cascade.context_is_intact, base, base.replace("d", "D", 1), theirs) == expected


def test_a_result_that_the_base_had_in_a_twin_proves_nothing():
    patched = LETTERS.replace("d", "D")
    assert spans(Cascade.result_is_there, LETTERS, patched, f"x|{patched}") == [(4, 4)]
    assert spans(Cascade.result_is_there, f"{LETTERS}|{patched}", f"{patched}|{patched}", patched) == []


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ("aaaa|bbbb|new|cccc|dddd", "x|bbbb|cccc|y", [(2, 2)]),
        ("aaaa|bbbb|new|cccc|dddd", "aaaa|cccc|dddd", []),
        ("aaaa|bbbb|new|cccc|dddd", "aaaa|bbbb|dddd", []),
        ("aaaa|bbbb|new_line();|cccc|dddd", "aaaa|new_line();|cccc|dddd", [(1, 1)]),
        ("aaaa|bbbb|new|dddd", "aaaa|cccc|dddd", [(1, 2)]),
    ],
)
def test_an_insertion_is_in_place_only_between_both_neighbours(ours, theirs, expected):
    assert spans(Cascade.in_place, "aaaa|bbbb|cccc|dddd", ours, theirs) == expected


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        ("a|b|c", "a|  b|c", "a|  b|c", True),
        ("a|b|c", "a|  b|c", "a| b|c", False),
        ("a|c", "a|sync(x);|c", "a|other();|sync(x);|c", True),
        ("a|c", "a|sync(x);|c", f"a|{numbered('f%d();', 400)}|sync(x);|c", True),
        ("a|c", "a|sync(x);|c", f"a|{numbered('f%d();', 401)}|sync(x);|c", False),
        (f"a|{numbered('f%d();', 400)}|c|z", f"a|{numbered('f%d();', 400)}|sync(x);|z", "a|sync(x);|z", True),
        ("a|c", "a|syn(x);|c", "a|other();|syn(x);|c", False),
        ("a|wait(x);|c", "a|wait(x); go();|c", "a|other();|wait(x);  go();|c", True),
        ("a|b|gone|c", "a|b|c", "a|c", True),
        ("a|launch(x);|go();|c", "a|launch(x);|c", "a|launch(y);|c", True),
        ("a|long_launch(x);|go();|c", "a|long_launch(x);|c", "a|long_launch(y); go();|c", False),
        ("a|launch(x);||c", "a|launch(x);|c", "a|launch(y);|c", True),
    ],
    ids=range(12),
)
def test_evidence_that_upstream_has_the_change(base, ours, theirs, expected):
    assert bool(result(absorbed, base, ours, theirs)) == expected


@pytest.mark.parametrize(
    ("neighbour", "added", "gone", "now", "is_placed"),
    [
        ("abcd", "new", numbered("p%d", 9), "x", True),
        ("abc", "new", numbered("p%d", 9), "x", False),
        ("abc", "new", numbered("p%d", 8), "x", True),
        ("abc", "new", "p", "x {", False),
        ("abcd", "new", "p", "x {", True),
        ("abcd", "#if A", "p", "x {", False),
    ],
)
def test_one_neighbour_is_enough_if_it_tells_something(neighbour, added, gone, now, is_placed):
    merged = result(insert, f"{neighbour}|{gone}|z", f"{neighbour}|{added}|{gone}|z", f"{neighbour}|{now}|z")
    assert merged == (f"{neighbour}|{added}|{now}|z" if is_placed else None)


@pytest.mark.parametrize(
    ("above", "ours", "theirs", "below", "merged"),
    [
        ("case A:", "case B:", "work();", "z;", None),
        ("y;", "case B:", "work();", "case Z:", "work();|case B:"),
        ("case A:", "step();", "work();", "z;", "step();|work();"),
        ("y;", "}|#if A", "work();", "z;", None),
        ("y;", "} {", "work();", "z;", None),
        ("use(key);", "set(key);", "work();", "end(key);", "set(key);|work();"),
    ],
)
def test_the_order_of_two_insertions(above, ours, theirs, below, merged):
    base, ours, theirs = f"{above}|{below}", f"{above}|{ours}|{below}", f"{above}|{theirs}|{below}"
    assert result(insert, base, ours, theirs) == (merged and f"{above}|{merged}|{below}")


@pytest.mark.parametrize(
    ("ours", "theirs", "path", "merged"),
    [
        ("launch(x, b);|p;|q;", "launch(a, y);", "a.c", "launch(x, y);|p;|q;"),
        ("launch(x, b);|p;|q;|r;", "launch(a, y);", "a.c", None),
        ("launch(x, b);|p;", "launch(a, y);", "a.py", None),
        ("launch(x, b);|// p", "launch(a, y);", "a.c", None),
        ("launch(x, b);|new_p;", "launch(a, y);|new_p = 1;", "a.c", None),
        ("launch(new_p, b);", "launch(a, y);|new_p = 1;", "a.c", "launch(new_p, y);|new_p = 1;"),
    ],
)
def test_tokens_are_merged_only_in_a_small_edit(ours, theirs, path, merged):
    found = result(replacement.merge_edited_lines, "top|launch(a, b);|z", f"top|{ours}|z", f"top|{theirs}|z", path)
    assert found == (merged and f"top|{merged}|z")


def test_rewrapped_lines_must_hold_the_same_statements():
    sides = ("top|launch(a, b);|z", "top|launch(x, b);|z")
    assert result(replacement.merge_rewrapped_lines, *sides, "top|launch(a,|b);|z") == "top|launch(x,|b);|z"
    assert result(replacement.merge_rewrapped_lines, *sides, "top|launch(a,|b); p;|z") is None
    assert result(replacement.follow_renames, *sides, "top|launch(a, 1);|z") is None


@pytest.mark.parametrize(
    ("theirs", "expected"),
    [
        ("t|first(a);|x;|second(a);|z", [(1, 2, 1), (3, 4, 2), (4, 4, 3)]),
        ("t|first(b);|x;|second(a);|z", [(1, 1, 1), (3, 4, 2), (4, 4, 3)]),
        ("t|first(a);|x;|second(a);|y;|z", [(1, 2, 1), (3, 4, 2), (4, 4, 3)]),
        ("t|first(b);|x;|second(a);|y;|z", []),
    ],
)
def test_a_hunk_is_placed_in_pieces(theirs, expected):
    hunk = only_hunk("t|first(a);|second(a);|z", "t|first(b);|second(b);|n|z")
    assert [(one.start, one.end, one.hunk.our_start) for one in place(hunk, aligned(hunk, theirs))] == expected


def test_what_governs_a_line():
    hunk = hunk_at(doc("if (x)|a;|b;"), 1, 2)
    assert [is_governed_alike(hunk, doc(above), 1) for above in ("while (y)", "y;", "if (x) \\")] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("added", "theirs", "span", "written"),
    [
        (["p\n", "q\n", "r"], b"a\nb\nc\n", (1, 2), ["p\n", "q\n", "r\n"]),
        (["p"], b"a\nb\n", (1, 2), ["p"]),
        (["p\n"], b"a\r\nb\r\n", (1, 2), ["p\r\n"]),
        (["p\r\n"], b"a\nb\n", (1, 2), ["p\r\n"]),
        (["p\n"], b"a\nb", (2, 2), None),
        (["p\n"], b"a\nb", (0, 1), ["p\n"]),
        (["p\n"], b"if (x)\nb\n", (1, 2), ["p\n"]),
    ],
)
def test_line_endings_follow_upstreams(added, theirs, span, written):
    hunk = Hunk(doc("a|b"), 1, 2, added, 1)
    alignment = aligned(hunk, "a|b")
    alignment.theirs = Document("a.c", Entry(theirs))
    placement = put(hunk, alignment, *span)
    assert (placement and placement.lines) == written


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "path", "merged"),
    [
        ("  a|||#z", "  a||  n||#z", "    a|||#z", "a.c", "    a||    n||#z"),
        ("#a|||  z", "#a||  n||  z", "#a|||    z", "a.c", "#a||    n||    z"),
        ("#if|  z", "#if|  n|  z", "#if|    z", "a.c", "#if|    n|    z"),
        ("    a|    z", "    a|n|    z", "  a|  z", "a.c", "  a|n|  z"),
        ("  a|  z", "  a|  n|  z", "    a|  z", "a.c", "    a|  n|  z"),
        (" a|  z", " a|   n|  z", "  a|   z", "a.py", "  a|    n|   z"),
        (" a|  z", " a|   n|  z", "  a|    z", "a.py", None),
    ],
)
def test_new_lines_are_indented_as_their_neighbours_were(base, ours, theirs, path, merged):
    assert result(insert, base, ours, theirs, path) == merged


@pytest.mark.parametrize(("name", "value", "clashes"), [("B", "7", True), ("b", "7", False), ("B", "X7", False)])
def test_two_enumerators_cannot_take_one_number(name, value, clashes):
    hunk = hunk_at(doc("a|z"), 1, 1, f"A = {value},")
    assert (insert(hunk, aligned(hunk, f"a|{name} = {value},|z")) is None) == clashes
