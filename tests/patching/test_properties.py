"""Seeded property tests against git, and fuzzing of the parsers. PATCHKIT_TEST_EXAMPLES sets how many cases."""

import itertools
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import Repo, contents, write
from hypothesis import example, given
from hypothesis import strategies as st
from releases import folder_of, release

import patchkit
from patchkit.ggml.setting import Setting
from patchkit.patching.diff.reader import parse_diffs
from patchkit.patching.diff.writer import write_diff
from patchkit.patching.model import Patch
from patchkit.patching.plan import make_plan
from patchkit.patching.rule.reader import read_rule
from patchkit.recipe.load import read_recipe
from patchkit.support import yamldoc
from patchkit.support.trees import Entry, Folder, Overlay
from patchkit.syntax.c.conditions import life_at
from patchkit.syntax.c.definitions import definitions
from patchkit.syntax.c.expressions import Macros
from patchkit.syntax.c.masking import code_only
from patchkit.syntax.c.statements import statements_around
from patchkit.syntax.c.tokens import tokenize

# Few distinct lines, so that context repeats; and lines that look like a diff's own.
LINES = st.sampled_from(
    [
        b"a\n",
        b"b\n",
        b"\n",
        b"}\n",
        b"void f() {\n",
        b"    x;\n",
        b"c\r\n",
        b"-- \n",
        b"++ b\n",
        b"@@ x\n",
        b"\xff\n",
        b"\\\n",
    ]
)


@st.composite
def histories(draw):
    """Versions of two files, each made from the last by a few random edits."""
    files = {name: draw(st.lists(LINES, max_size=30)) for name in ("a.c", "d/b.txt")}
    versions = []
    for _ in range(draw(st.integers(2, 4))):
        cut = draw(st.booleans())
        versions.append({name: b"".join(lines)[: -1 if cut else None] for name, lines in files.items()})
        for _ in range(draw(st.integers(1, 3))):
            lines = files[draw(st.sampled_from(sorted(files)))]
            start = draw(st.integers(0, len(lines)))
            lines[start : start + draw(st.integers(0, 3))] = draw(st.lists(LINES, max_size=3))
    return versions


@given(histories(), st.sampled_from(["-U3", "-U3", "-U1", "-U0"]))
@example([{"a.c": b"b\nb"}, {"a.c": b"a\nb\nb\n"}], "-U0")
def test_agrees_with_git_and_reverses(versions, context):
    with tempfile.TemporaryDirectory() as name:
        repo, patches = Repo(Path(name, "repo")), Path(name, "patches")
        patches.mkdir()
        tree = write(Path(name, "tree"), versions[0])
        before = contents(tree)
        repo.commit(versions[0])
        for number, files in enumerate(versions[1:]):
            if text := repo.diff(files, context):
                patch = write(patches, {f"{number}.patch": text}) / f"{number}.patch"
                if context == "-U0":  # git misplaces some of these, as in the example
                    write(repo.path, files)
                else:
                    repo.git("apply", "--index", patch)
                repo.commit()
        for _ in range(2):
            patchkit.patch(tree, [patches])
            assert contents(tree) == contents(repo.path)
        patchkit.patch(tree, [patches], reverse=True)
        assert contents(tree) == before


@given(histories())
def test_git_takes_the_diffs_that_patchkit_writes(versions):
    with tempfile.TemporaryDirectory() as name:
        repo = Repo(Path(name, "repo"))
        write(repo.path, versions[0])
        changes = {path: Entry(data) for path, data in versions[-1].items()}
        if text := write_diff(Folder(repo.path), changes):
            repo.git("apply", write(name, {"p.patch": text.encode(errors="surrogateescape")}) / "p.patch")
        assert contents(repo.path) == changes


def mutations(sample, pieces):
    """`sample` with a few stretches cut out or replaced."""

    def apply(edits):
        text = sample
        for start, length, new in edits:
            text = text[:start] + new + text[start + length :]
        return text

    new = st.one_of(st.sampled_from(pieces), st.text(max_size=3))
    return st.lists(st.tuples(st.integers(0, len(sample)), st.integers(0, 40), new), max_size=4).map(apply)


SAMPLE_TREE = {"f.c": Entry(b"a\nb\nc\n"), "g": Entry(b"g\n"), "bin": Entry(b"\0"), "l": Entry(b"g", 0o120000)}
SAMPLE_CHANGES = {
    "f.c": Entry(b"a\nB\nc", 0o100755),
    "g": None,
    "h é": Entry(b"g\n"),
    "bin": Entry(b"\0\1"),
    "l": Entry(b"x", 0o120000),
    "n": Entry(b"n\n"),
}


def sample_tree():
    return Overlay(Folder(Path("nowhere")), SAMPLE_TREE)


DIFF_PIECES = [
    "",
    "\n",
    "\r\n",
    "@@ -1 +1 @@\n",
    "@@ -0,0 +0,0 @@\n",
    "--- ",
    "+++ ",
    "/dev/null",
    '"',
    "\\",
    "../",
    "-",
    "+",
    "9" * 12,
    "\0",
    "diff --git ",
    "rename from g\n",
    "deleted file mode 100644\n",
]


@given(mutations("When: rocm <7\n\n" + write_diff(sample_tree(), SAMPLE_CHANGES), DIFF_PIECES), st.booleans())
def test_the_diff_parser_gives_only_clean_errors(text, reverse):
    try:
        patch = Patch("p", Path("p"), parse_diffs(text, "p", None, lambda warning: None))
        plan = make_plan([patch.reversed() if reverse else patch], sample_tree(), Setting())
    except patchkit.UsageError as error:
        assert error.message.startswith("p:")
    else:
        assert len(plan.results) == 1
        assert not any(".." in path.split("/") or path.startswith("/") for path in plan.tree.changes)


CODE = [
    "{",
    "}",
    "(",
    ")",
    ";",
    "\n",
    "#if A\n",
    "#else\n",
    "#endif\n",
    "#define A(x) \\\n",
    "#undef A\n",
    "/*",
    "*/",
    "//",
    '"',
    "'",
    'R"x(',
    ')x"',
    "if ",
    "else ",
    "do ",
    "case ",
    "struct s ",
    "void f",
    "template <",
    "1'0",
    "operator",
    "\\",
    "\r",
    "=",
    ":",
    "\n#elif 1/0 ? (",
    "é",
]


@given(st.lists(st.one_of(st.sampled_from(CODE), st.text(max_size=2)), max_size=40).map("".join))
def test_the_tokenizer_takes_any_text(text):
    tokens = tokenize(text)
    assert all(text[token.start : token.end] == token.text for token in tokens)
    assert all(one.end <= other.start for one, other in itertools.pairwise(tokens))
    assert len(code_only(text)) == len(text)
    assert all(0 <= found.start <= found.name_at < found.end <= len(text) for found in definitions(text))
    assert life_at(text, len(text) // 2, Macros()) in (0, 1, 2)
    assert all(found.first <= found.last for found in statements_around(tokens, len(text) // 2, len(text) // 2))


YAML_PIECES = ["", "\n", "[", "]", "{", ": ", "- ", "&a ", "*a", "!x ", '"\\', "#", "\t", "? ", "$", "~", "|\n"]
RECIPE = (
    "patchkit: 1\nsource: {git: u, pin: a}\nbuild:\n  cmake: {A: 1}\n"
    "matrix:\n  variant: [cpu]\n  include: [{rocm: '6'}]\n"
)
RULE = (
    "when: {rocm: '<7'}\nedits:\n- {file: f.c, match: b, count: 1, replace: c}\n"
    "- file: f.c\n  match: a $x\n  guard: {unless: hip}\n"
)


@given(mutations(RECIPE, YAML_PIECES), mutations(RULE, YAML_PIECES))
def test_recipes_and_rules_give_only_clean_errors(recipe, rule):
    try:
        assert read_recipe(yamldoc.parse(recipe, Path("r.yaml"))).source.location
    except patchkit.UsageError as error:
        assert error.message.startswith("r.yaml:")
    with suppress(patchkit.UsageError):
        patch = Patch("p", Path("p"), (read_rule(yamldoc.parse(rule, Path("p.yaml"))),))
        assert make_plan([patch], sample_tree(), Setting()).results[0].hunks


@pytest.mark.slow
def test_the_whole_diff_between_two_releases(cli, user_cache):
    old, new = folder_of(release("0.3.16")), folder_of(release())
    shutil.copytree(old, "repo", symlinks=True)
    repo = Repo("repo")
    repo.commit()
    repo.git("rm", "-rq", ".")
    shutil.copytree(new, "repo", symlinks=True, dirs_exist_ok=True)
    write(".", {"all.patch": repo.diff(None, "-M", "-C")})
    shutil.copytree(old, "tree", symlinks=True)
    repo.git("apply", "../all.patch")
    for _ in range(2):
        cli("patch", "tree", "all.patch", "-q")
        assert contents("tree") == contents("repo") == contents(new)
    cli("patch", "tree", "all.patch", "-q", "--reverse")
    assert contents("tree") == contents(old)
