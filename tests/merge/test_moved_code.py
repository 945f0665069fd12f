"""The evidence by which a file, a definition or a line counts as moved, or as gone."""

import pytest
from merging import doc, hunk_at, moves_between, numbered, placed_at

from patchkit.merge.gone import deleted_lines_survive, is_gone_with_its_file
from patchkit.merge.hunk import absorbed_at
from patchkit.merge.scopes import is_in_own_definition, may_have_moved_there, was_split_off
from patchkit.results import State


def steps(count, first=0):
    """Each is just long enough to tell something."""
    return numbered("step_%03d();", count, first)


def function(name, body, parameters=""):
    return f"void {name}({parameters}) {{|{body}|}}"


@pytest.mark.parametrize(
    ("theirs", "expected"),
    [
        ({"b.c": steps(5) + "|" + steps(5, 50)}, "b.c"),
        ({"b.c": steps(4) + "|" + steps(6, 50)}, None),
        ({"b.c": steps(9), "c.c": steps(1)}, "b.c"),
        ({"b.c": steps(9), "c.c": steps(9)}, None),
        ({"b.c": steps(9), "sub/a.c": steps(9)}, "sub/a.c"),
        ({"0.c": steps(10)}, None),
        ({"0.c": "changed", "b.c": steps(10)}, "b.c"),
        ({"b.py": steps(10)}, None),
    ],
)
def test_a_renamed_file_is_new_and_clearly_the_likest(theirs, expected):
    found = moves_between({"a.c": steps(10), "0.c": "x"}, {"0.c": "x"} | theirs).renamed(doc(steps(10)))
    assert (found and found.path) == expected


@pytest.mark.parametrize(("path", "text", "is_found"), [("b.py", "x|y", 1), ("b.py", "x|z", 0), ("b.sh", "x|y", 0)])
def test_a_short_script_must_be_the_same(path, text, is_found):
    assert bool(moves_between({"a.py": "x|y"}, {path: text}).renamed(doc("x|y", "a.py"))) == is_found


@pytest.mark.parametrize(
    ("theirs", "expected"), [("new/a new/b", "new/x"), ("new/a new/y new/z", None), ("new/a new/b old/c", None)]
)
def test_a_folder_has_moved_if_half_of_its_files_have(theirs, expected):
    base = dict.fromkeys(["old/a", "old/b", "old/c", "old/d"], "x")
    assert moves_between(base, dict.fromkeys(theirs.split(), "x")).folder_for("old/x") == expected


@pytest.mark.parametrize(
    ("theirs", "expected"),
    [
        ({"b.c": function("f", steps(3), "int")}, ("b.c", 0)),
        ({"b.c": function("f", steps(2), "int")}, None),
        ({"b.c": function("f", "x;")}, ("b.c", 0)),
        ({"a.c": function("f", "x;", "int")}, ("a.c", 0)),
        ({"a.c": function("f", "x;", "char") + "|" + function("f", "x;")}, ("a.c", 3)),
    ],
)
def test_a_definition_is_known_by_its_lines_its_signature_and_its_file(theirs, expected):
    base = function("f", steps(10)) + "|" + function("f", "y;", "char")
    source = doc(base)
    found = moves_between(base, theirs).namesakes(source, source.region_of(1, 2)).alignment
    assert (found and (found.theirs.path, found.their_span.start)) == expected


def padding(count):
    return "|".join(["x;"] * count)


@pytest.mark.parametrize(
    ("moved", "line"),
    [
        (f"{steps(1, 30)}|{steps(1, 31)}", 50),
        (steps(1, 30), None),
        (f"{steps(1, 30)}|{padding(8)}|{steps(1, 31)}", 50),
        (f"{steps(1, 30)}|{padding(9)}|{steps(1, 31)}", None),
        (f"{steps(1, 28)}|{padding(5)}|{steps(1, 30)}", 56),
        (f"{steps(1, 28)}|{padding(5)}|{steps(1, 34)}", 52),
        (f"{steps(1, 28)}|{padding(6)}|{steps(1, 35)}|{padding(40)}|{steps(3, 29)}", 99),
        (f"{steps(2, 30)}|{padding(40)}|{steps(2, 30)}", None),
    ],
    ids=range(8),
)
def test_the_lines_around_a_hunk_vote_for_its_place(moved, line):
    base = steps(70)
    moves = moves_between(base, {"b.c": f"{padding(50)}|{moved}|{padding(50)}"})
    found = moves.moved_code(hunk_at(doc(base), 30, 32))
    assert (found and (found.base_span, found.their_span)) == (line and (range(5, 57), range(line - 33, line + 35)))


def test_a_hint_needs_two_lines_that_have_arrived():
    def hint(kept, arrived):
        return moves_between(steps(4), {"a.c": kept, "b.c": f"x|{arrived}"}).whereabouts(hunk_at(doc(steps(4)), 0, 1))

    assert [hint(steps(2, 2), steps(2)), hint("x", steps(1))] == ["b.c:2", ""]


def test_a_line_arrives_where_it_was_not():
    moves = moves_between({"a.c": "x", "b.c": "old"}, {"a.c": "own", "b.c": "old|new"})
    assert moves.arrivals(doc("x"), ["old", "new", "own", "none"]) == {"new"}


LONG = numbered("a_long_enough_call_%03d();", 4)


@pytest.mark.parametrize(
    ("deleted", "theirs", "survives"),
    [
        ("});", {"a.c": "a|z|});"}, False),
        ("f();", {"a.c": "a|z|f();"}, True),
        ("f();", {"a.c": "a|z"}, False),
        (steps(2), {"a.c": f"a|z|{steps(1)}"}, True),
        (LONG, {"a.c": "a|z", "b.c": LONG.rsplit("|", 2)[0]}, True),
        (LONG, {"a.c": "a|z", "b.c": LONG.rsplit("|", 3)[0]}, False),
    ],
    ids=range(6),
)
def test_deleted_lines_that_only_moved(deleted, theirs, survives):
    base = f"a|{deleted}|z"
    hunk = hunk_at(doc(base), 1, deleted.count("|") + 2)
    assert deleted_lines_survive(absorbed_at(hunk, doc(theirs["a.c"]), 1), moves_between(base, theirs)) == survives


@pytest.mark.parametrize(
    ("theirs", "is_gone"), [({"b.c": steps(2)}, True), ({"b.c": steps(3)}, False), ({"a.rs": "x"}, False), ({}, True)]
)
def test_a_file_is_gone_if_little_of_it_lives_on(theirs, is_gone):
    moves = moves_between({"a.c": steps(8), "a.h": "x"}, {"a.h": "y"} | theirs)
    assert is_gone_with_its_file(hunk_at(doc(steps(8)), 0, 1), moves) == is_gone


@pytest.mark.parametrize(
    ("theirs", "state", "expected"),
    [
        (function("g", steps(3)), State.MERGED, True),
        (function("g", steps(2)), State.MERGED, False),
        (function("g", steps(2)), State.CARRIED, True),
        (function("twin", steps(10)), State.CARRIED, False),
        (f"struct f {{|{steps(10)}|}};", State.CARRIED, False),
        ("x;|y;", State.CARRIED, False),
    ],
    ids=range(6),
)
def test_a_definition_under_a_new_name(theirs, state, expected):
    base = function("f", steps(10)) + "|" + function("twin", "x;")
    placement = placed_at(hunk_at(doc(base), 1, 2), doc(theirs), 1, state=state)
    assert is_in_own_definition(placement, moves_between(base, theirs)) == expected


def test_an_absorbed_hunk_may_sit_at_the_start_of_its_definition():
    base = function("f", "x;")
    assert is_in_own_definition(absorbed_at(hunk_at(doc(base), 0, 1), doc(base), 0), moves_between(base, base))


@pytest.mark.parametrize(
    ("twin", "path", "expected"),
    [("b;|c;|d;", "a.c", False), ("c;|d;", "a.c", True), ("b;|c;", "a.c", True), ("b;|c;|d;", "b.c", True)],
)
def test_code_does_not_move_into_a_function_that_had_its_twin(twin, path, expected):
    base = doc(function("f", "a;|b;|c;|d;|e;") + "|" + function("g", twin) + "|int z;")
    inside, outside, theirs = (
        hunk_at(base, 3, 4),
        hunk_at(base, len(base.lines) - 1, len(base.lines)),
        function("g", "c;"),
    )
    file = doc(f"{theirs}|int z;", path)
    assert may_have_moved_there(placed_at(inside, file, 1)) == expected
    moves = [(inside, 3), (outside, 1), (outside, 3)]
    assert [may_have_moved_there(placed_at(hunk, file, line)) for hunk, line in moves] == [False, False, True]


@pytest.mark.parametrize(("moved", "left", "expected"), [(3, 1, True), (2, 0, False), (4, 2, False), (5, 2, True)])
def test_a_function_that_was_split_off_has_most_of_the_lines(moved, left, expected):
    base = function("f", steps(10))
    theirs = function("part", steps(moved)) + "|" + function("f", "part();|" + steps(left, 8))
    placement = placed_at(hunk_at(doc(base), 1, 2), doc(theirs), 1)
    assert was_split_off(placement, moves_between(base, theirs)) == expected
    assert not was_split_off(placement, moves_between(base, function("part", steps(moved))))
    assert not was_split_off(placed_at(hunk_at(doc("x;"), 0, 1), doc("x;"), 0), moves_between("x;", "x;"))
