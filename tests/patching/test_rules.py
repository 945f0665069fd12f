import json
from pathlib import Path

import pytest
from helpers import RULES, contents, edit, write

from patchkit.commands.demo import MAIN_FILE, OWN_CURES, SHIM
from patchkit.patching.model import Action, Around, Edit, Metadata
from patchkit.patching.rule.step import Rule
from patchkit.patching.rule.writer import write_rule
from patchkit.patching.series import parse_steps
from patchkit.syntax.c.definitions import definitions


def rule(file="a.cu", **keys):
    return write(".", {"rule.yaml": json.dumps({"edits": [{"file": file, **keys}]})}) / "rule.yaml"


def body(*lines):
    return "void f() {\n" + "".join(f"{line}\n" if line.startswith("#") else f"    {line}\n" for line in lines) + "}\n"


IF, ENDIF = "#if !defined(GGML_USE_HIP)", "#endif // !defined(GGML_USE_HIP)"
GUARD = {"unless": ["hip"]}
CASES = {
    "layout and comments": (
        body("go ( /* c */ g(a, b),", "  c );"),
        {"match": "go($x, c)", "replace": "run($x)"},
        body("run(g(a, b));"),
    ),
    "not in comments or strings": (
        body('say("go(1)"); // go(2)', "go(3);"),
        {"match": "go($x)", "replace": "run($x)"},
        body('say("go(1)"); // go(2)', "run(3);"),
    ),
    "whole tokens": (
        body("go_on(1);", "go(2);"),
        {"match": "go($x)", "replace": "run($x)"},
        body("go_on(1);", "run(2);"),
    ),
    "result holds the match": (body("go(1);"), {"match": "go($x)", "replace": "CHECK(go($x))"}, body("CHECK(go(1));")),
    "argument added": (body("go(1);"), {"match": "go($x)", "replace": "go($x, 0)"}, body("go(1, 0);")),
    "argument dropped": (body("go(1, 0);"), {"match": "go($x, 0)", "replace": "go($x)"}, body("go(1);")),
    "one name twice": (
        body("max(a, b);", "max(c, c);"),
        {"match": "max($x, $x)", "replace": "same($x)"},
        body("max(a, b);", "same(c);"),
    ),
    "all": (body("go(1);", "go(2);"), {"match": "go", "count": "all", "replace": "run"}, body("run(1);", "run(2);")),
    "overloads": (
        body("go();") * 2 + "void g() { go(); }\n",
        {"within": "f", "count": 2, "match": "go", "replace": "run"},
        body("run();") * 2 + "void g() { go(); }\n",
    ),
    "a method": (
        "struct a { void f() { go(); } };\nvoid b::f() { go(); }\n",
        {"within": "a::f", "match": "go", "replace": "run"},
        "struct a { void f() { run(); } };\nvoid b::f() { go(); }\n",
    ),
    "delete": (body("one();", "go(1);", "two();"), {"match": "go($x);", "delete": True}, body("one();", "two();")),
    "insert before": (body("go(1);"), {"match": "go($x)", "insert_before": "check($x);"}, body("check(1);", "go(1);")),
    "insert after": (
        body("go(1); // why", "two();"),
        {"match": "go($x)", "insert_after": "go(2);"},
        body("go(1); // why", "go(2);", "two();"),
    ),
    "insert a directive": (
        "#define a b\nint x;\n",
        {"match": "#define a", "insert_after": "#define c d"},
        "#define a b\n#define c d\nint x;\n",
    ),
    "insert a comment": (body("go();"), {"match": "go", "insert_before": "// why"}, body("// why", "go();")),
    "guard a statement": (
        body("CHECK(", "  go(1));", "two();"),
        {"match": "go", "guard": GUARD},
        body(IF, "CHECK(", "  go(1));", ENDIF, "two();"),
    ),
    "guard a function": (
        body("go();"),
        {"match": "go", "guard": GUARD | {"around": "function"}},
        f"{IF}\n{body('go();')}{ENDIF}\n",
    ),
    "guard an include": (
        "#include <mma.h>\nint x;\n",
        {"match": "#include <mma.h>", "guard": GUARD},
        f"{IF}\n#include <mma.h>\n{ENDIF}\nint x;\n",
    ),
    "guard an if, keeping its else": (
        body("if (a) {", "  go();", "} else", "{ slow(); }"),
        {"match": "go", "guard": GUARD | {"around": "if"}},
        body(IF, "if (a) {", "  go();", "} else", ENDIF, "{ slow(); }"),
    ),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("name", CASES)
def test_edit_and_rerun(cli, name, ending):
    before, keys, after = CASES[name]
    write("tree", {"a.cu": before.replace("\n", ending)})
    for state in ("applies", "applied"):
        assert cli("patch", "tree", rule(**keys), "--json").states == [state]
        assert Path("tree/a.cu").read_bytes().decode() == after.replace("\n", ending)


PYTHON = '''def one():
    """Help.

In column 0."""
    go()


class Box:
    def two(
        self,
    ):
        go()
'''
CMAKE = "function(one)\ngo()\nendfunction()\nMACRO (two x)\n  go()\nendmacro()\ngo()\n"
SHELL = "one() {\n  go\n}\nfunction two\n{\n# why\n  go\n}\ngo\n"
GO = "func one() {\n\tgo() // or go()\n}\n\nfunc two() {\n\tgo()\n}\n"


@pytest.mark.parametrize(
    ("file", "text", "within", "line"),
    [
        ("a.py", PYTHON, "one", 5),
        ("a.py", PYTHON, "two", 12),
        ("a.py", PYTHON, "Box.two", 12),
        ("CMakeLists.txt", CMAKE, "one", 2),
        ("CMakeLists.txt", CMAKE, "two", 5),
        ("a.sh", SHELL, "one", 2),
        ("configure", SHELL, "two", 7),
        ("a.go", GO, "one", 2),
    ],
)
def test_within_outside_c(cli, file, text, within, line):
    lines = text.splitlines(keepends=True)
    lines[line - 1] = lines[line - 1].replace("go", "run", 1)
    write("tree", {file: text})
    for state in ("applies", "applied"):
        assert cli("patch", "tree", rule(file, within=within, match="go", replace="run"), "--json").states == [state]
        assert Path("tree", file).read_text() == "".join(lines)


def test_a_scripts_missing_definition_is_explained(cli):
    write("tree", {"a.py": PYTHON})
    outcome = cli("patch", "tree", rule("a.py", within="three", match="go()", delete=True), code=3)
    assert "matches at line 5 in one" in outcome.text
    outcome = cli("patch", "tree", rule("a.py", within="boxes", match="stop()", delete=True), code=3)
    assert "no definition named boxes" in outcome.text


@pytest.mark.parametrize("file", ["rocm.Dockerfile", "Dockerfile.rocm", "notes.md", "settings.conf", "run"])
def test_other_files_are_not_read_as_c(cli, file):
    top = "cp bin/* https://host/it's\n"
    write("tree", {file: f"{top}ENV OLD=1 2\nENV NEXT=3\n"})
    cli("patch", "tree", rule(file, match="ENV OLD=$value", delete=True))
    assert Path("tree", file).read_text() == f"{top}ENV NEXT=3\n"


def test_text_in_a_scripts_string_does_not_pass_for_deleted(cli):
    write("tree", {"CMakeLists.txt": 'set(FLAGS "-Wall -Werror")\n'})
    assert "inside a string" in cli("patch", "tree", rule("CMakeLists.txt", match="-Werror", delete=True), code=3).text


def arguments(prefix, count):
    return ", ".join(f"{prefix}{number}" for number in range(count))


def test_many_captures_are_matched_without_trying_every_split(cli):
    keys = {"match": f"launch({arguments('$c', 40)}, stream)", "replace": "go($c0, $c38)"}
    write("tree", {"a.cu": body(f"launch({arguments('a', 120)}, other);")})
    assert cli("patch", "tree", rule(**keys), "--json", code=3).states == ["stale"]
    write("tree", {"a.cu": body(f"launch({arguments('a', 120)}, stream);")})
    cli("patch", "tree", rule(**keys))
    assert Path("tree/a.cu").read_text() == body("go(a0, a38);")


def test_repeated_captures_are_given_up_with_a_reason(cli):
    captures = arguments("$c", 12)
    write("tree", {"a.cu": body(f"f({arguments('a', 40)});", f"g({arguments('a', 39)}, other);")})
    assert (
        "too many ways" in cli("patch", "tree", rule(match=f"f({captures}); g({captures});", delete=True), code=3).text
    )


def test_a_written_rule_reads_back_the_same():
    edits = (
        Edit("a b.cu", "#define A: b", Action.INSERT_AFTER, "  one\n# two\n", "box::f", 2),
        Edit("a.cu", "*p = &q", Action.REPLACE, "if (a) {\n\n    b();\n}\n", count=None),
        Edit("a.cu", "go", Action.GUARD, around=Around.IF, unless=("hip", "musa")),
        Edit("a.cu", "go();", Action.DELETE),
    )
    given = Rule(edits, Metadata({"unmapped": ("cudaA", "cudaB")}, {"rocm": (">=6",)}), "Why: é.\n\nMore.", "Pending")
    assert parse_steps(write_rule(given), "a.yaml") == (given,)


def test_a_rule_for_cmake(cli):
    write("tree", {"CMakeLists.txt": "# add(${A})\nadd(${A} x)\n"})
    cli("patch", "tree", rule("CMakeLists.txt", match="add(${A} $rest)", replace="add(${A} ${B} $rest)"))
    assert Path("tree/CMakeLists.txt").read_text() == "# add(${A})\nadd(${A} ${B} x)\n"


@pytest.mark.parametrize(
    ("text", "keys", "state", "said"),
    [
        (body("go(1);", "go(2);"), {"match": "go($x)", "replace": "run($x)"}, "ambiguous", "line 3 in f"),
        (body("if (a) go();", "two();"), {"match": "go();", "delete": True}, "stale", "unbraced body"),
        (body("if (a)", "  go();"), {"match": "go()", "insert_before": "one();"}, "stale", "unbraced body"),
        (body("goFast(1);"), {"match": "goFaster($x)", "replace": "run($x)"}, "stale", "2 | goFast(1);"),
        (body("go(1);"), {"match": "go", "count": 2, "replace": "run"}, "stale", "1 places, not 2"),
        (body("go(1);"), {"within": "g", "match": "go", "replace": "run"}, "stale", "no definition named g"),
        (body("if (a) go();", "two();"), {"match": "go", "guard": GUARD}, "stale", "unbraced body"),
        (
            body("if (a) { one(); } else { go(); }"),
            {"match": "go", "guard": GUARD | {"around": "if"}},
            "stale",
            "`else`",
        ),
        (
            body("#if A", "go(1,", "#else", "run(2,", "#endif", "3);"),
            {"match": "go", "guard": GUARD},
            "stale",
            "cannot be guarded",
        ),
    ],
)
def test_an_edit_that_has_no_one_place(cli, text, keys, state, said):
    write("tree", {"a.cu": text})
    outcome = cli("patch", "tree", rule(**keys), "--json", code=3)
    assert outcome.states == [state]
    assert said in outcome.text


@pytest.mark.parametrize(
    ("edit_text", "said"),
    [
        ("match: a\n  replce: b", ":4: edits: unknown key 'replce'"),
        ("match: a\n  insert_before: #include <x>", "starts a comment"),
        ("match: a\n  replace: &x + 1", "anchor"),
        ("match: a\n  replace: !x y", "tag"),
        ("match: a($x)\n  replace: b($y)", "$y is not captured"),
        ("match: a\n  replace: b\n  delete: true", "both replace and delete"),
        ("match: a\n  count: 0\n  replace: b", "not a count"),
        ("match: // a\n  replace: b", "no code"),
    ],
)
def test_a_bad_rule(cli, edit_text, said):
    write(".", {"rule.yaml": f"edits:\n- file: a.cu\n  {edit_text}\n"})
    assert said in cli("patch", ".", "rule.yaml", code=2).text


def test_a_rule_stays_inside_the_tree_and_is_not_reversed(cli):
    assert "'..'" in cli("patch", ".", rule("../a.cu", match="a", replace="b"), code=2).text
    assert "patchkit export" in cli("patch", ".", rule(match="a", replace="b"), "--reverse", code=2).text


def test_the_two_rules_cure_the_toy_fork_and_leave_the_look_alike(cli, fork):
    assert cli("patch", fork.path, "turboquant", "--json").states == ["applies", "applies"]
    text = (fork.path / MAIN_FILE).read_text()
    assert text.count("#if ") == 1
    assert (
        "copy2d_across_devices(const toy_copy & job) {\n#if !defined(GGML_USE_HIP) && !defined(GGML_USE_MUSA)\n    if ("
        in text
    )
    assert "(&box, job.queue);\n    }\n#endif" in text
    assert "CUDA_CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));" in text
    assert cli("patch", fork.path, RULES, "--json").states == ["applied", "applied"]


@pytest.mark.parametrize(
    "saved", [lambda t: t.replace("\n", "\r\n").encode("utf-16"), lambda t: t.rstrip().encode("utf-8-sig")]
)
def test_rules_as_people_save_them(cli, fork, saved):
    write("rules", {path.name: saved(path.read_text()) for path in RULES.iterdir()})
    cli("patch", fork.path, "rules")
    patched = contents(fork.path)
    fork.git("checkout", ".")
    cli("patch", fork.path, RULES)
    assert contents(fork.path) == patched


def test_rules_are_obsolete_once_the_fork_has_its_own_cures(cli, fork):
    for path, replacements in OWN_CURES.items():
        for old, new in replacements:
            edit(fork.path / path, old, new)
    assert cli("patch", fork.path, RULES, "--json").states == ["obsolete", "obsolete"]
    cli("patch", fork.path, RULES, "--strict", code=3)


def test_doubt_never_drops_a_patch(cli, fork):
    edit(
        fork.path / SHIM,
        "#define cudaSuccess",
        "#if HIP_VERSION >= 70000000\n#define cudaEventCreate hipEventCreate\n#endif\n#define cudaSuccess",
    )
    unknown = cli("patch", fork.path, RULES, "--check", "--json")
    assert unknown.states[1] == "applies"
    assert "cannot tell" in unknown.json["notices"][0]
    assert cli("patch", fork.path, RULES, "--check", "--json", "--rocm", "7.1").states[1] == "obsolete"


def test_a_mixed_series_that_overlaps_can_be_rerun(cli, repo):
    repo.commit({"a.cu": body("one();", "go(1);")})
    write(
        "p",
        {
            "1.patch": repo.diff({"a.cu": body("two();", "go(1);")}),
            "2.yaml": rule(match="go($x)", replace="run($x)").read_text(),
        },
    )
    for state in ("applies", "applied"):
        assert cli("patch", repo.path, "p", "--json").states == [state, state]
        assert (repo.path / "a.cu").read_text() == body("two();", "run(1);")


def test_definitions_follow_if_and_else():
    text = (
        'extern "C" {\nnamespace n {\n#if A\nvoid one(int a) {\n#else\nvoid two() {\n#endif\n  if (x) { s("}"); }\n}\n'
        "template <int N = (1)> __launch_bounds__(N, 1) static __global__ void kernel(pair p = {}) {}\n"
        "struct box : base { box() : size{1} {} bool operator==(box) const { return '}'; } };\n}\n}\n"
    )
    assert sorted(found.name for found in definitions(text)) == ["box", "box", "kernel", "one", "operator==", "two"]
