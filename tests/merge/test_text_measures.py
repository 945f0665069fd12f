"""How the merge reads a file: its nesting, its definitions, and which line became which."""

import pytest
from merging import aligned, doc, hunk_at, lines, numbered

from patchkit.merge import text
from patchkit.merge.alignment import pair_lines, slide
from patchkit.merge.document import Region, Scope
from patchkit.merge.token_merge import merge_tokens
from patchkit.syntax.linediff import Change


@pytest.mark.parametrize(
    ("path", "code", "nesting", "leaves"),
    [
        ("a.cmake", "if(A)|foreach(x)|if(B)|endif()", (0, 0, 2), False),
        ("a.c", "#if A|#else|#endif", (0, 0, 0), False),
        ("a.c", "#else", (0, 0, 0), True),
        ("a.c", "} else {", (0, 0, 0), True),
        ("a.c", "x);|f(", (0, 0, 0), True),
        ("a.c", "{ // }", (1, 0, 0), False),
        ("a.py", "x = a // (b", (0, 1, 0), False),
    ],
)
def test_nesting(path, code, nesting, leaves):
    assert (text.nesting(lines(code), path), text.leaves_block(lines(code), path)) == (nesting, leaves)
    assert text.is_one_block(lines(code), path) == (nesting == (0, 0, 0) and not leaves)


def test_indentation_is_meaning_only_in_scripts():
    assert text.meaning(lines("  x = 1|"), "a.py") == ["  \n", "x", "=", "1"]
    assert text.meaning(lines("  x = 1|"), "a.md") == ["x", "=", "1"]
    assert text.Nesting(3, 2, 1).minus(text.Nesting(1, 1, 1)) == (2, 1, 0)
    assert (text.likeness([], []), text.likeness(["a"] * 300, ["b", *["a"] * 299])) == (0, 299 / 300)


@pytest.mark.parametrize(
    "marked",
    [
        "case A:| x| break|+case B:|+ y|+ break|end",
        "x|a|a|a|+a",
        "x||+a|+b|a|c",
        "+a|+b|a|c",
        "x|a|+b|+a|c",
        "x|}|+y|+}|z",
        "x|+y|+}|y|z",
        "x||+y|+|z",
        "x|+a|+|+}|a||z",
        "x|+a|+|+ b|a|z",
        "x|y||+a|+b|+c|a|b|c|a|z",
    ],
)
def test_a_block_is_cut_where_it_is_whole_wherever_the_diff_cut_it(marked):
    longer = lines(marked.replace("+", ""))
    block = [index for index, line in enumerate(lines(marked)) if line.startswith("+")]
    first, size = block[0], len(block)
    shorter = longer[:first] + longer[first + size :]
    for start in range(len(shorter) + 1):
        if longer[:start] + longer[start + size :] == shorter:
            added = slide([Change(start, start, start, start + size)], shorter, longer, Change(0, len(shorter), 0, 0))
            removed = slide([Change(start, start + size, start, start)], longer, shorter, Change(0, len(longer), 0, 0))
            assert (added, removed) == ([(first, first, first, first + size)], [(first, first + size, first, first)])


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [("x|a|a|a|a|y", "X|a|a|a|a|a|Y", 4), ("x||a|a|a|y", "X||a|a|a|a|Y", 2), ("x|a|a|a|a|y", "|a|a|a|a|a|Y", 4)],
)
def test_a_kept_line_stays_between_two_changes(old, new, line):
    first, last = Change(0, 1, 0, 1), Change(5, 6, 6, 7)
    slid = slide([first, Change(3, 3, 3, 4), last], lines(old), lines(new), Change(0, 6, 0, 7))
    assert slid == [first, (line, line, line, line + 1), last]


@pytest.mark.parametrize(
    ("old", "new", "pairs"),
    [
        ("launch(x)|long_release(x)", "long_release(y)|launch(y)", {1: 0}),
        ("long_launch(x)|release(x)", "release(y)|long_launch(y)", {0: 1}),
        ("launch(x)|launch(x)", "launch(y)|launch(y)", {0: 0, 1: 1}),
        ("launch(x)", "launch(y)|launch(z)", {}),
        ("launch(x)|b|c", "d|launch(y)|launch(z)", {}),
        ("aaa(x)|long_launch(x)|zzz(x)", "zzz(y)|long_launch(y)|zzz(y)", {1: 1, 2: 2}),
        ("abc de", "abc fg", {0: 0}),
        ("abc de", "abc fgh", {}),
        ("launch(x)|" + numbered("a%d", 99), "launch(y)|" + numbered("b%d", 99), {0: 0}),
        ("launch(x)|" + numbered("a%d", 100), "launch(y)|" + numbered("b%d", 99), {}),
    ],
    ids=range(10),
)
def test_lines_pair_only_in_order_and_beyond_doubt(old, new, pairs):
    old, new = [""] * 3 + lines(old), [""] * 5 + lines(new)
    assert pair_lines(old, new, Change(3, len(old), 5, len(new))) == {3 + one: 5 + two for one, two in pairs.items()}


def test_an_edited_line_ends_a_stretch():
    alignment = aligned(hunk_at(doc("a|launch(x)|p|q|r|release(x)|z"), 0, 0), "a|launch(y)|s|release(y)|z")
    assert (alignment.between_known(3, 4), alignment.between_kept(3, 4)) == ((2, 5, 2, 3), (1, 6, 1, 4))


def test_the_definitions_of_a_script():
    python = doc("class A:|  def f(|  ):|# note|    x||  def g(): pass|y", "a.py")
    assert python.regions_within(0, 8) == [
        Region("A", 0, 7, Scope.TYPE),
        Region("A::f", 1, 5, Scope.FUNCTION),
        Region("A::g", 6, 7, Scope.FUNCTION),
    ]
    assert doc("x|function(f)|  y|endfunction()|z|z", "a.cmake").span_around(2, 3) == range(1, 4)
    assert doc("class A:|  class B:|    def f():|      x", "a.py").region_of(3, 4).name == "A::B::f"


def test_the_edges_of_a_definition():
    file = doc("void f() {|  x;|}|void g() {|  y;|}|int z;")
    around = [file.span_around(*span) for span in ((0, 3), (3, 6), (0, 4), (3, 3), (4, 4))]
    assert around == [range(3), range(3, 6), file.span, file.span, range(3, 6)]
    starting = [[one.name for one in file.regions_starting_in(*span)] for span in ((0, 3), (0, 4), (1, 3), (3, 3))]
    assert starting == [["f"], ["f", "g"], [], []]
    assert list(file.squeezed_in(range(1, 2))) == ["x;"]
    assert doc("void f() { x; }|void g() { y; }").regions_starting_in(0, 1) == [("f", 0, 1, Scope.FUNCTION)]


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ("x;|f(|a,|b,|c,|the_longest);|y;", [1]),
        ("x;|f(a,|b,|c,|the_longest|)|;", [1]),
        ("x;|f(|a,|b,|c,|the_longest|)|;", []),
        ("x;|f(a, b, c,|the_longest); y;", []),
        ("x;|f(a,|b,|c|,|d, the_longest);", []),
    ],
)
def test_code_is_found_in_whole_lines_however_it_is_wrapped(code, found):
    file = doc(code)
    assert file.find_code(lines("f(a, b, c, the_longest);"), file.span) == found


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        ("keep a b keep", "keep a y keep", "keep x x b keep", "keep x x y keep"),
        ("keep a b keep", "keep x b keep", "keep a y keep", "keep x y keep"),
        ("keep a b keep", "keep a keep", "keep x b keep", None),
        ("keep a b keep", "keep a  b keep", "keep x b keep", None),
        ("a keep b", "long_name keep b", "a keep c", "long_name keep c"),
        ("a k b k keep", "long_name k other_name k keep", "a k b k c", None),
        ("a b", "", "a c", None),
    ],
)
def test_tokens_merge(base, ours, theirs, merged):
    assert merge_tokens(base, ours, theirs) == merged
