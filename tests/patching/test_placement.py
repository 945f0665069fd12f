"""A hunk lands in the definition that it was cut from, or not at all."""

from pathlib import Path

import pytest
from helpers import contents, function, write

FIRST, SECOND, THIRD, FIXED = function("first"), function("second"), function("third"), function("second", "2")


@pytest.fixture
def fix(repo):
    repo.commit({"a.cu": FIRST + SECOND})
    return write(".", {"fix.patch": repo.diff({"a.cu": FIRST + FIXED})}) / "fix.patch"


@pytest.mark.parametrize(
    "template",
    [FIRST + "@", "@" + FIRST, FIRST + THIRD + "@", THIRD + "@" + FIRST, "// moved\n" * 40 + FIRST + "@" + THIRD],
    ids=["base", "reordered", "twin-on-its-line", "twins-around", "shifted"],
)
def test_lands_in_its_own_function(cli, fix, template):
    write("tree", {"a.cu": template.replace("@", SECOND)})
    assert cli("patch", "tree", fix, "--json").states == ["applies"]
    assert Path("tree/a.cu").read_text() == template.replace("@", FIXED)
    assert cli("patch", "tree", fix, "--json").states == ["applied"]
    cli("patch", "tree", fix, "--reverse")
    assert Path("tree/a.cu").read_text() == template.replace("@", SECOND)


@pytest.mark.parametrize(
    "text",
    [
        FIRST + function("second", "7"),
        FIRST,
        FIRST + THIRD,
        function("second", "7") + FIRST,
        FIRST + function("second_half"),
    ],
    ids=["edited", "removed", "replaced-by-twin", "twin-on-its-line", "name-extended"],
)
def test_is_stale_though_a_twin_matches(cli, fix, text):
    write("tree", {"a.cu": text})
    assert cli("patch", "tree", fix, "--json", code=3).states == ["stale"]
    assert Path("tree/a.cu").read_text() == text


def test_an_absorbed_fix_is_not_applied_to_the_twin(cli, fix):
    write("tree", {"a.cu": FIXED + FIRST})
    assert cli("patch", "tree", fix, "--json").states == ["applied"]
    assert Path("tree/a.cu").read_text() == FIXED + FIRST
    cli("patch", "tree", fix, "--strict", code=3)


def test_a_changed_signature_does_not_make_it_stale(cli, fix):
    write("tree", {"a.cu": FIRST + function("second", parameters="int n, bool wait")})
    cli("patch", "tree", fix)
    assert Path("tree/a.cu").read_text() == FIRST + function("second", "2", "int n, bool wait")


def test_a_new_line_in_column_zero_does_not_make_it_stale(cli, fix):
    write("tree", {"a.cu": FIRST + SECOND.replace("    int total", "again:\n    int total")})
    cli("patch", "tree", fix)
    assert Path("tree/a.cu").read_text() == FIRST + FIXED.replace("    int total", "again:\n    int total")


def test_overloads_are_told_apart(cli, repo):
    wide = function("f", parameters="long n")
    repo.commit({"a.cpp": wide + function("f")})
    write(".", {"p.patch": repo.diff({"a.cpp": wide + function("f", "2")}), "tree/a.cpp": function("f", "9") + wide})
    assert cli("patch", "tree", "p.patch", "--json", code=3).states == ["stale"]


@pytest.mark.parametrize(
    ("name", "opening", "closing"),
    [
        ("a.py", "def {}(n):\n", "\n"),
        ("CMakeLists.txt", "function({})\n", "endfunction()\n"),
        ("x.cmake", "if (GGML_{})\n", "endif()\n"),
    ],
)
def test_twins_in_other_languages(cli, repo, name, opening, closing):
    def block(title, value=1):
        return opening.format(title) + "".join(f"    step_{i}({value if i == 4 else 0})\n" for i in range(9)) + closing

    repo.commit({name: block("HIP") + block("CUDA")})
    write(
        ".",
        {"p.patch": repo.diff({name: block("HIP") + block("CUDA", 2)}), f"tree/{name}": block("CUDA") + block("HIP")},
    )
    cli("patch", "tree", "p.patch")
    assert Path("tree", name).read_text() == block("CUDA", 2) + block("HIP")
    for text in (block("CUDA", 7) + block("HIP"), block("HIP")):
        write("tree", {name: text})
        cli("patch", "tree", "p.patch", code=3)


def test_a_hunk_that_holds_its_signature_survives_a_new_neighbour(cli, repo):
    repo.commit({"a.c": FIRST + SECOND})
    patched = SECOND.replace("total = 0", "total = 5")
    write(".", {"p.patch": repo.diff({"a.c": FIRST + patched}), "tree/a.c": FIRST + THIRD + SECOND})
    cli("patch", "tree", "p.patch")
    assert Path("tree/a.c").read_text() == FIRST + THIRD + patched


REPEATED = "void run() {\n" + "".join(f"    step_{i % 9}();\n" for i in range(27)) + "}\n"


def repeated(*lines):
    return "".join(
        line.replace("step", "leap") if i in lines else line for i, line in enumerate(REPEATED.splitlines(True))
    )


def test_repeated_context_is_no_error_on_the_base_and_ambiguous_off_it(cli, repo):
    repo.commit({"a.c": REPEATED})
    write(".", {"p.patch": repo.diff({"a.c": repeated(14)}), "tree/a.c": REPEATED, "moved/a.c": "// new\n" + REPEATED})
    cli("patch", "tree", "p.patch")
    assert cli("patch", "tree", "p.patch", "--json").states == ["applied"]
    assert Path("tree/a.c").read_text() == repeated(14)
    outcome = cli("patch", "moved", "p.patch", "--json", code=3)
    assert outcome.states == ["ambiguous"]
    assert "3 places" in outcome.text


def test_patches_cut_from_one_base_keep_their_places(cli, repo):
    repo.commit({"a.c": REPEATED})
    write("p", {"1.patch": repo.diff({"a.c": "// one\n" + REPEATED}), "2.patch": repo.diff({"a.c": repeated(14)})})
    write("tree", {"a.c": REPEATED})
    for expected in ("applies", "applied"):
        assert cli("patch", "tree", "p", "--json").states == [expected] * 2
        assert Path("tree/a.c").read_text() == "// one\n" + repeated(14)


def plain(patch):
    """As `diff -u` writes it: no index line, no headings."""
    lines = patch.read_text().splitlines(True)[2:]
    patch.write_text("".join(line[: line.rindex("@@") + 2] + "\n" if line.startswith("@@") else line for line in lines))
    return patch


def test_a_plain_diff_needs_a_unique_match(cli, fix):
    write(".", {"twins/a.cu": FIRST + SECOND, "single/a.cu": SECOND})
    assert cli("patch", "twins", plain(fix), "--json", code=3).states == ["ambiguous"]
    assert "moved from line" in cli("patch", "single", fix).text
    assert Path("single/a.cu").read_text() == FIXED


def test_a_plain_diff_is_stale_where_its_own_lines_were_edited(cli, fix):
    write("tree", {"a.cu": FIRST + function("second", "7")})
    assert cli("patch", "tree", plain(fix), "--json", code=3).states == ["stale"]


def test_edited_lines_at_the_end_do_not_pass_for_deleted_ones(cli, repo):
    repo.commit({"a.txt": "one\ntwo\nthree\nfour\nfive\n"})
    write(".", {"p.patch": repo.diff({"a.txt": "one\ntwo\nthree\nfour\n"}), "tree/a.txt": "one\ntwo\nthree\nfour\n5\n"})
    assert cli("patch", "tree", "p.patch", "--json", code=3).states == ["stale"]


def test_one_report_covers_the_series_and_nothing_is_written(cli, repo):
    repo.commit({"a.cu": SECOND, "b.cu": FIRST})
    repo.series("p", {"a.cu": FIXED}, {"b.cu": function("first", "2")}, {"a.cu": function("second", "3")})
    before = contents(write("tree", {"a.cu": function("second", "7"), "b.cu": FIRST}))
    outcome = cli("patch", "tree", "p", "--json", code=3)
    assert outcome.states == ["stale", "applies", "blocked"]
    assert "expected |     total *= scale(1);" in outcome.text
    assert "7 |     total *= scale(7);" in outcome.text
    assert "patchkit init" in outcome.text
    assert contents("tree") == before


def test_the_rest_of_a_half_applied_patch_is_applied(cli, repo):
    repo.commit({"a.cu": FIRST + SECOND})
    both = function("first", "2") + FIXED
    write(".", {"p.patch": repo.diff({"a.cu": both}), "tree/a.cu": FIRST + FIXED})
    assert "1 of its 2 hunks were already there" in cli("patch", "tree", "p.patch").text
    assert Path("tree/a.cu").read_text() == both


@pytest.mark.parametrize("done", [0, 1, 2, 3, 4])
@pytest.mark.parametrize("drift", ["", "// drift\n"])
def test_overlapping_and_deleting_patches_resume_after_git(cli, repo, done, drift):
    deleted = function("second", "3").replace("    check(total);\n", "")
    steps = [FIXED, function("second", "3"), deleted, deleted.replace("second", "renamed").replace("log_", "say_")]
    repo.commit({"a.cu": FIRST + SECOND})
    patches = sorted(repo.series("p", *({"a.cu": FIRST + step} for step in steps)).absolute().iterdir())
    for patch in patches[:done]:
        repo.git("apply", patch)
    write(repo.path, {"a.cu": drift + (repo.path / "a.cu").read_text()})
    assert cli("patch", repo.path, "p", "--json").states == ["applied"] * done + ["applies"] * (4 - done)
    assert (repo.path / "a.cu").read_text() == drift + FIRST + steps[-1]
    assert cli("patch", repo.path, "p", "--json").json["written"] == []


def test_a_plain_folder_inside_a_repository_is_patched(cli, repo, fix):
    write(repo.path, {"vendored/a.cu": SECOND})
    cli("patch", repo.path / "vendored", fix)
    assert (repo.path / "vendored/a.cu").read_text() == FIXED


@pytest.mark.parametrize("twin_value", ["1", "2"], ids=["twin-looks-unpatched", "twin-looks-patched"])
def test_a_twin_case_in_the_same_function_is_not_taken(cli, repo, twin_value):
    def switch(top, first, second):
        cases = ("".join(text.splitlines(True)[1:-2]) for text in (first, second))
        return "void load() {\n" + top + "  case A:\n{}  case B:\n{}}}\n".format(*tuple(cases))

    twin = function("f", twin_value)
    repo.commit({"a.c": switch("", twin, FIRST)})
    write(".", {"p.patch": repo.diff({"a.c": switch("", twin, function("f", "2"))})})
    write("tree", {"a.c": switch("  start();\n", twin, FIRST.replace("check(", "verify("))})
    assert cli("patch", "tree", "p.patch", "--json", code=3).states == ["ambiguous"]


def cut(repo, before, after, tree, name="a.c"):
    """Writes `p.patch`, from `before` to `after`, and a `tree` whose file is another."""
    repo.commit({name: before})
    write(".", {"p.patch": repo.diff({name: after}), f"tree/{name}": tree})
    return Path("tree", name)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("run_batch_internal", "run_batch_impl"),
        ("loadModel", "loadModelFile"),
        ("eval_graph", "runner::evaluate_graph"),
    ],
)
def test_a_renamed_function_is_patched_with_a_notice(cli, repo, old, new):
    file = cut(repo, function(old), function(old, "2"), function(new))
    assert f"renamed to {new}" in cli("patch", "tree", "p.patch").text
    assert file.read_text() == function(new, "2")
    assert cli("patch", "tree", "p.patch", "--json").states == ["applied"]


@pytest.mark.parametrize(
    "tree",
    [
        function("copy_rows_f32"),
        function("copy_rows_to_host"),
        function("other_name"),
        function("copy_rows_impl") + function("unrelated"),
        function("copy_rows_internal_impl", "7") + function("copy_rows_helper"),
        function("copy_rows_internal", "7", "long n") + function("copy_rows_impl"),
    ],
    ids=["another-type", "another-way", "unlike", "not-unique", "a-better-name-was-edited", "not-gone"],
)
def test_a_sibling_does_not_pass_for_a_renamed_function(cli, repo, tree):
    cut(repo, function("copy_rows_internal"), function("copy_rows_internal", "2"), tree)
    assert cli("patch", "tree", "p.patch", "--json", code=3).states == ["stale"]


@pytest.mark.parametrize(("old", "new"), [("ggml_op_relu", "ggml_op_gelu"), ("my_box::grow", "my_box::shrink")])
def test_a_shared_prefix_is_no_sign_of_a_rename(cli, repo, old, new):
    cut(repo, function(old) + function(new), function(old, "2") + function(new), function(new))
    assert cli("patch", "tree", "p.patch", "--json", code=3).states == ["stale"]


def test_a_rule_does_not_follow_a_rename(cli):
    rule = "edits: [{file: a.c, within: run_batch_internal, match: scale(1), replace: scale(2)}]"
    write(".", {"r.yaml": rule, "tree/a.c": function("run_batch_impl")})
    cli("patch", "tree", "r.yaml", code=3)


def table(opening, closing, value="old"):
    return opening + "".join(f"    item_{i}_{value if i == 5 else ''},\n" for i in range(11)) + closing


DRIVERS = {
    "objc": ("a.m", FIRST, "enum colour {\n", "};\n"),
    "python": ("a.py", "class Box:\n    def size(self):\n        return 1\n\n", "TABLE = [\n", "]\n"),
}


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_heading_from_another_diff_driver(cli, repo, driver):
    name, top, opening, closing = DRIVERS[driver]
    write(repo.path, {".git/info/attributes": f"* diff={driver}\n"})
    old, new, edited = (table(opening, closing, value) for value in ("old", "new", "edited"))
    file = cut(repo, top + old, top + new, "\n" + top + old, name)
    assert opening not in Path("p.patch").read_text()
    cli("patch", "tree", "p.patch")
    assert file.read_text() == "\n" + top + new
    twin = old.replace("colour", "shade").replace("TABLE", "OTHER")
    for text in (top + edited + twin, "\n" + top + edited + twin, top + old + twin + "\n"):
        file.write_text(text)
        cli("patch", "tree", "p.patch", code=3)


def check_block(condition, note):
    return f'    if ({condition}) {{\n        ok = 0;\n#ifdef TRACE\n        note("{note}");\n#endif\n    }}\n\n'


def checks(*blocks, top="", bottom=""):
    ending = "    if (n == 7) {\n        ok = 2;\n    }\n    finish(ok);\n"
    return f"{top}int check(int n) {{\n    int ok = 1;\n\n{''.join(blocks)}{ending}{bottom}    return ok;\n}}\n"


NEGATIVE, ODD, LARGE = check_block("n < 0", "negative"), check_block("n % 2", "odd"), check_block("n > 100", "large")


@pytest.mark.parametrize("top", ["", "// moved\n" * 3, "// moved\n" * 30], ids=["in-place", "near", "far"])
def test_a_deletion_is_done_only_when_its_text_is_gone(cli, repo, top):
    file = cut(repo, checks(NEGATIVE, ODD, LARGE), checks(NEGATIVE, ODD), "")
    edited = check_block("n > 200", "large")
    for text in (checks(NEGATIVE, ODD, edited, top=top), checks(NEGATIVE, edited, top=top)):
        file.write_text(text)
        assert "still there" in cli("patch", "tree", "p.patch", code=3).text
    file.write_text(checks(NEGATIVE, ODD, LARGE, top=top, bottom="    more();\n"))
    for state in ("applies", "applied"):
        assert cli("patch", "tree", "p.patch", "--json").states == [state]
        assert file.read_text() == checks(NEGATIVE, ODD, top=top, bottom="    more();\n")


def test_text_that_upstream_moved_is_not_deleted_yet(cli, repo):
    lines = "    lock_queue(n);\n    drain_queue(n);\n"
    cut(repo, checks(NEGATIVE, lines), checks(NEGATIVE), checks(NEGATIVE, bottom=lines))
    assert "still there" in cli("patch", "tree", "p.patch", code=3).text


def test_each_of_many_twins_is_told_apart(cli, repo):
    def functions(value_of):
        return "".join(function(f"f{number}", value_of(number)) for number in range(80))

    file = cut(repo, functions(lambda n: "1"), functions(lambda n: "2"), "\n" + functions(lambda n: "17"[n == 70]))
    (patch,) = cli("patch", "tree", "p.patch", "--json", code=3).json["patches"]
    assert [hunk["state"] for hunk in patch["hunks"]] == ["applies"] * 70 + ["stale"] + ["applies"] * 9
    assert "scale(7)" in patch["hunks"][70]["message"]
    file.write_text("\n" + functions(lambda n: "1"))
    cli("patch", "tree", "p.patch")
    assert file.read_text() == "\n" + functions(lambda n: "2")


def test_a_hunk_that_needs_fuzz_names_a_command_that_cuts_it_afresh(cli, repo, fix):
    drifted = SECOND.replace("lock_queue();\n    total", "lock_all();\n    total")
    repo.commit({"a.cu": drifted})
    command = cli("patch", repo.path, fix, code=3).text.partition("review the result: patchkit ")[2].splitlines()[0]
    cli(*command.split())
    cli("patch", repo.path, fix)
    assert (repo.path / "a.cu").read_text() == drifted.replace("scale(1)", "scale(2)")
    write(repo.path, {"a.cu": function("second", "7")})
    assert "fuzz" not in cli("patch", "upstream", fix, code=3).text
