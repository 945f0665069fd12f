"""Single attempts and checks of the merge, in memory."""

import pytest
from bumps import merge
from helpers import function

from patchkit.results import State

FILLER = "".join(f"int filler_{n}(void) {{\n    return compute_value_{n}();\n}}\n\n" for n in range(8))
BODY = "void f(int width) {\n    first_step();\n%s    last_step();\n}\n"
SWITCH = "int f(int x) {\n    switch (x) {\n    case A:\n%s    case B:\n        return 1;\n    }\n}\n"
CMAKE = "if (ALL)\n    check(first)\n%s%sendif()\n"
FLAVOURS = "    add_flavour(plain)\n"
STRUCT = "struct gadget {\n    int width;\n    int height;\n%s};\n"
EVEN = "static int is_even(int n) {\n    int rest = n % 2;\n    return !rest;\n}\n"
CASE = "    case %s:\n        {\n            run_%s();\n            finish();\n        } break;\n"
CASES = "void f(int x) {\n    switch (x) {\n" + CASE % ("A", "a") + "%s" + CASE % ("B", "b") + "    }\n}\n"


def merge_one(texts, path="a.c"):
    merged, tree = merge(*({path: text} for text in texts))
    return merged, tree.get(path)


MERGES = {
    "an insertion stays outside upstream's new block": (
        "CMakeLists.txt",
        CMAKE % ("", FLAVOURS),
        CMAKE % ("    mine()\n", FLAVOURS),
        CMAKE % ("", f"    if (DESKTOP)\n    {FLAVOURS}    endif()\n"),
        CMAKE % ("    mine()\n", f"    if (DESKTOP)\n    {FLAVOURS}    endif()\n"),
    ),
    "an insertion with one intact neighbour": (
        "a.c",
        BODY % "    old_way(1);\n",
        BODY % "    mine();\n    old_way(1);\n",
        BODY % "    for (auto & x : all) {\n        x.go();\n    }\n",
        BODY % "    mine();\n    for (auto & x : all) {\n        x.go();\n    }\n",
    ),
    "two cases that end alike": (
        "a.c",
        CASES % "",
        CASES % (CASE % ("MINE", "mine")),
        CASES % (CASE % ("UP", "up")),
        CASES % (CASE % ("MINE", "mine") + CASE % ("UP", "up")),
    ),
    "a deletion of a line that upstream edited": (
        "a.c",
        BODY % "    add_variant(amx, 1);\n",
        BODY % "",
        BODY % "    add_variant(amx, 1, 2);\n",
        BODY % "",
    ),
    "a rewrite follows a rename": (
        "a.c",
        BODY % "    use(width);\n",
        BODY % "    if (width > 0) {\n        check(width);\n        other(width);\n    }\n",
        (BODY % "    use(width);\n").replace("width", "columns"),
        (BODY % "    if (width > 0) {\n        check(width);\n        other(width);\n    }\n").replace(
            "width", "columns"
        ),
    ),
}


@pytest.mark.parametrize("name", MERGES)
def test_merged_with_a_reason(name):
    path, *texts, expected = MERGES[name]
    merged, text = merge_one(texts, path)
    assert (merged.state, text) == (State.MERGED, expected)
    assert all(hunk.message for hunk in merged.hunks if hunk.state == State.MERGED)


GO = "    add_variant(amx, 1);\n"
CONFLICTS = {
    "a member would land in a function": (
        FILLER + STRUCT % "",
        STRUCT % "" + FILLER + EVEN,
        FILLER + STRUCT % "    int d;\n",
    ),
    "the patch moves a line that upstream edited": (
        BODY % (GO + "    a();\n    b();\n    c();\n"),
        BODY % ("    a();\n    b();\n    c();\n" + GO),
        BODY % (GO.replace("1", "2") + "    a();\n    b();\n    c();\n"),
    ),
    "the patch moves a function that upstream removed": (FILLER + EVEN, EVEN + FILLER, FILLER),
    "a label joins a run that upstream split": (
        SWITCH % "",
        SWITCH % "    case MINE:\n",
        SWITCH % "        return 2;\n",
    ),
    "both define one function": (FILLER, EVEN + FILLER, FILLER + EVEN.replace("n % 2", "n & 1")),
    "both declare one variable": (
        BODY % "    a();\n    b();\n",
        BODY % "    int size = 1;\n    a();\n    b();\n",
        BODY % "    a();\n    b();\n    long size = 2;\n",
    ),
    "the patch uses a name that upstream renamed": (
        BODY % "    a();\n    b();\n",
        BODY % "    a();\n    b();\n    mine(width);\n",
        (BODY % "    a();\n    b();\n").replace("width", "columns"),
    ),
    "upstream uses a name that the patch removes": (
        BODY % "    int spare = 1;\n    a();\n    b();\n",
        BODY % "    a();\n    b();\n",
        BODY % "    int spare = 1;\n    a();\n    b();\n    use(spare);\n",
    ),
    "a deleted block was edited and moved": (
        BODY % "    remove_this_line();\n    and_this_one(1);\n" + FILLER + EVEN,
        BODY % "" + FILLER + EVEN,
        BODY % "" + FILLER + EVEN.replace("{\n", "{\n    remove_this_line();\n    and_this_one(2);\n"),
    ),
    "a count with no list to go by": tuple(
        f"#define PASS_COUNT {count}\n{FILLER}{BODY % lines}"
        for count, lines in ((2, ""), (3, "    a();\n"), (3, "    b();\n"))
    ),
}


@pytest.mark.parametrize("name", CONFLICTS)
def test_what_needs_a_person(name):
    assert merge_one(CONFLICTS[name])[0].state == State.CONFLICT


def operators(*names):
    header = "enum op {\n" + "".join(f"    OP_{name},\n" for name in names) + "\n    OP_COUNT,\n};\n"
    check = f'static_assert(OP_COUNT == {len(names)}, "OP_COUNT != {len(names)}");\n'
    return {"ops.h": header, "ops.c": check + FILLER + check}


@pytest.mark.parametrize(
    ("theirs", "expected", "state"),
    [
        ("A B C D UP", "A MINE B C D UP", State.MERGED),
        ("A B C D UP UP2", "A MINE B C D UP UP2", State.MERGED),
        ("A B C", "A MINE B C", State.MERGED),
        ("A MINE B C D", "A MINE B C D", State.RETIRED),
        ("A MINE B C D UP", "A MINE B C D UP", State.RETIRED),
    ],
)
def test_counts_are_added_up(theirs, expected, state):
    merged, tree = merge(*(operators(*names.split()) for names in ("A B C D", "A MINE B C D", theirs)))
    assert (merged.state, tree) == (state, operators(*expected.split()))


def test_a_number_that_counts_nothing_is_absorbed():
    base = "int limit = 1;\n" + FILLER
    merged, text = merge_one([base, base.replace("1;", "2;") + EVEN, base.replace("1;", "2;")])
    assert (merged.state, text) == (State.CARRIED, base.replace("1;", "2;") + EVEN)


def test_what_git_calls_a_conflict_is_never_carried():
    base = function("one") + FILLER
    ours = function("one", "2") + FILLER.replace("value_7", "mine")
    merged, text = merge_one([base, ours, function("one", " 2 ") + FILLER])
    assert (merged.state, text) == (State.MERGED, ours.replace("scale(2)", "scale( 2 )"))


def test_hunks_go_with_a_removed_file_unless_its_code_lives_on():
    base = {"kept.c": BODY % "", "gone.c": function("one")}
    ours = {"kept.c": BODY % "    mine();\n", "gone.c": function("one", "2")}
    merged, tree = merge(base, ours, {"gone.c": None})
    assert (merged.state, tree) == (State.MERGED, {"kept.c": ours["kept.c"]})
    rewritten = "static int one(long count) {\n    return other_way(count);\n}\n"
    assert merge(base, ours, {"gone.c": None, "new.c": rewritten})[0].state == State.CONFLICT


def test_markers_show_the_base_and_only_the_lines_in_dispute():
    base = "int first;\n" + FILLER + "".join(function(f"f{n}", f"{n}") for n in range(40)) + "int last;\n"
    _, text = merge_one([base, base.replace("scale(20)", "scale(99)"), "int first;\nint last;\n"])
    assert len(text.splitlines()) == 2 + 4 + 2 * 7
    assert text.index("||||||| base") < text.index("scale(20)") < text.index("=======") < text.index("scale(99)")

    _, text = merge({}, {"new.c": FILLER + "int mine;\n"}, {"new.c": FILLER + "int up;\n"})
    assert text["new.c"] == FILLER + "<<<<<<< upstream\nint up;\n||||||| base\n=======\nint mine;\n>>>>>>> patch\n"
