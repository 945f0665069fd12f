"""A bump that stops: the work tree, git's tools in it, and the resolution."""

import shutil
import signal
from pathlib import Path

import pytest
from bumps import ONE, SRC, TWO, project, resolve, with_a_conflict
from helpers import Repo, contents, edit, function, killed_at, recipe, serving, write

SIX = "    total *= scale(6);\n"


@pytest.fixture
def stopped(cli, repo):
    with_a_conflict(repo)
    cli("bump", "r.yaml", code=3)


def git_in_tree():
    """Without `git init`."""
    tree = Repo.__new__(Repo)
    tree.path = SRC.absolute()
    return tree


def set_aside_texts():
    return [entry.text for entry in contents(".patchkit/r/set-aside").values()]


def test_git_diff_and_mergetool(cli, stopped):
    tree = git_in_tree()
    assert tree.git("status", "--porcelain") == "UU a.c"
    assert "++<<<<<<< upstream" in tree.git("diff")
    sides = [tree.raw("show", f":{stage}:a.c").decode() for stage in (1, 2, 3)]
    assert sides == [function("one", value) + function("two", "2") for value in ("1", "3", "2")]
    tool = [
        "-c",
        'mergetool.t.cmd=sed s/scale.3/scale\\(6/ "$LOCAL" > "$MERGED"',
        "-c",
        "mergetool.t.trustExitCode=true",
    ]
    tree.git(*tool, "mergetool", "--tool=t")
    assert "set aside in" not in cli("bump", "r.yaml", "--continue", "-q").text
    assert "+    total *= scale(6);" in Path("p/0002-step-2.patch").read_text()
    assert not (SRC / ".git").exists()


def test_a_commit_in_the_tree_is_kept(cli, stopped):
    resolve("a.c", SIX)
    commit = git_in_tree().commit(message="mine")
    assert ".git: set aside in" in cli("bump", "r.yaml", "--continue").text
    assert list(Path(".patchkit/r/set-aside").glob(f"*/files/.git/objects/{commit[:2]}/{commit[2:]}"))


def test_any_leftover_marker_is_refused(cli, stopped):
    for marker in ("<<<<<<< upstream", "||||||| base", "=======", "  >>>>>>> patch"):
        write(SRC, {"a.c": f"{marker}\n{ONE}"})
        assert "still has conflict markers" in cli("bump", "r.yaml", "--continue", code=3).text


def test_an_underlined_heading_is_no_marker(cli, repo):
    repo.commit({"a.md": "Heading\n=======\n\none\n"})
    recipe(repo, [repo.series("p", {"a.md": "Heading\n=======\n\ntwo\n"})])
    repo.commit({"a.md": "Heading\n=======\n\nthree\n"})
    cli("bump", "r.yaml", code=3)
    resolve("a.md", "four\n")
    cli("bump", "r.yaml", "--continue")


def test_a_trial_build_stays_out_of_the_patch(cli, stopped):
    resolve("a.c", SIX)
    write(SRC, {"out/CMakeCache.txt": "x", "out/made.h": "y", "a.out": b"\x7fELF\0", "mine.h": "int mine;\n"})
    text = cli("bump", "r.yaml", "--continue").text
    assert "left out of the patch: a.out, out" in text
    assert ".git" not in text
    patch = Path("p/0002-step-2.patch").read_text()
    assert ["mine.h" in patch, "out" in patch] == [True, False]


def test_it_survives_a_refusal_a_copied_patch_and_a_move(cli, repo, monkeypatch, tmp_path):
    monkeypatch.chdir(write("project", {"README": ""}))
    with_a_conflict(repo)
    shutil.copy("r.yaml", "other.yaml")
    cli("bump", "r.yaml", code=3)
    resolve("a.c", "    first_try();\n")
    assert "Copy it" in cli("bump", "r.yaml", "--continue", code=2).text
    edit(SRC / "a.c", "first_try", "second_try")
    shutil.copytree("p", "own")
    edit("r.yaml", "- p\n", "- own\n")
    monkeypatch.chdir(shutil.move(tmp_path / "project", tmp_path / "moved"))
    cli("bump", "r.yaml", "--continue")
    assert "+    second_try();" in Path("own/0002-step-2.patch").read_text()


def test_another_recipe_cannot_take_it_over(cli, stopped):
    twin = write("other", {"r.yaml": Path("r.yaml").read_text().replace("- p", "- ../p")}) / "r.yaml"
    for action in ([], ["--continue"], ["--skip"], ["--abort"]):
        assert "belongs to another recipe, r.yaml" in cli("bump", twin, *action, code=2).text
    edit("r.yaml", "  # the base", "0")
    assert "pin has changed" in cli("bump", "r.yaml", "--skip", code=2).text


@pytest.fixture
def two_conflicts(cli, repo):
    repo.commit({"a.c": ONE + TWO, "b.c": ONE, "c.c": ONE})
    recipe(repo, [repo.series("p", {"a.c": function("one", "2") + TWO}, {"c.c": ""}, {"b.c": function("one", "2")})])
    repo.commit({"a.c": function("one", "3") + TWO, "b.c": function("one", "3")})
    cli("bump", "r.yaml", code=3)
    resolve("a.c", SIX)


def test_continue_redoes_and_prints_only_what_changed(cli, two_conflicts, monkeypatch):
    monkeypatch.setattr("patchkit.bump.step.merge_trees", lambda *arguments: pytest.fail("merged again"))
    outcome = cli("bump", "r.yaml", "--continue", "--json", code=3)
    assert outcome.states == ["merged", "carried", "conflict"]
    printed = outcome.text.rpartition("}")[2]
    assert [f"000{number}-step" in printed for number in (1, 2, 3)] == [True, False, True]
    assert git_in_tree().git("status", "--porcelain") == "UU b.c"


def test_a_later_patch_to_the_resolved_file_is_not_merged_again(cli, repo, monkeypatch):
    end = TWO + "int a;\nint b;\n"
    repo.commit({"a.c": ONE + end})
    first = function("one", "2") + end
    recipe(repo, [repo.series("p", {"a.c": first}, {"a.c": first + "int x;\n"})])
    repo.commit({"a.c": function("one", "3") + end})
    line = cli("bump", "r.yaml", "--json", code=3).json["patches"][1]["hunks"][0]["line"]
    resolve("a.c", SIX + "    more();\n")
    expected = (SRC / "a.c").read_text() + "int x;\n"
    monkeypatch.setattr("patchkit.bump.step.merge_trees", lambda *arguments: pytest.fail("merged again"))
    assert cli("bump", "r.yaml", "--continue", "--json").json["patches"][1]["hunks"][0]["line"] == line + 1
    assert (SRC / "a.c").read_text() == expected


def test_a_resolution_is_remembered_after_abort_and_by_the_next_bump(cli, repo, two_conflicts):
    cli("bump", "r.yaml", "--continue", code=3)
    cli("bump", "r.yaml", "--abort")
    assert function("one", "6") + TWO in set_aside_texts()
    repo.commit({"a.c": "// top\n" + function("one", "3") + function("two", "5"), "b.c": ONE})
    assert "--strict: review" in cli("bump", "r.yaml", "--strict", code=3).text
    cli("bump", "r.yaml", "--abort")
    assert "resolved as before" in cli("bump", "r.yaml").text
    assert (SRC / "a.c").read_text() == "// top\n" + function("one", "6") + function("two", "5")


def test_a_resolution_that_was_never_continued_is_only_offered(cli, stopped):
    resolve("a.c", SIX)
    cli("bump", "r.yaml", "--abort")
    assert "Review" in cli("bump", "r.yaml", code=3).text
    assert (SRC / "a.c").read_text() == function("one", "6") + function("two", "2")


def test_skip_sets_aside_what_it_does_not_keep(cli, stopped):
    write(SRC, {"notes.txt": "my notes", "b.c": "my fix"})
    assert "b.c, notes.txt" in cli("bump", "r.yaml", "--skip").text
    assert {"my notes", "my fix"} <= set(set_aside_texts())


@pytest.mark.parametrize("step", [1, 4, 7, 10])
def test_a_killed_continue_can_be_run_again(cli, two_conflicts, step):
    assert killed_at(step, "bump", "r.yaml", "--continue") == -signal.SIGKILL
    cli("bump", "r.yaml", "--continue", code=3)
    resolve("b.c", SIX)
    cli("bump", "r.yaml", "--continue")
    assert [(SRC / name).read_text() for name in ("a.c", "b.c")] == [function("one", "6") + TWO, function("one", "6")]


def test_a_patch_that_builds_on_a_conflicting_one_is_blocked(cli, repo):
    repo.commit({"a.c": ONE, "b.c": ONE})
    first = {"a.c": function("one", "2"), "b.c": ONE + TWO, "new.c": ONE}
    recipe(repo, [repo.series("p", first, {"b.c": ONE + function("two", "2")}, {"new.c": None})])
    repo.commit({"a.c": function("one", "3")})
    outcome = cli("bump", "r.yaml", "--json", code=3)
    assert outcome.states == ["conflict", "blocked", "blocked"]
    assert "upstream" not in str(outcome.json["patches"][1:])
    assert "builds on 0001-step-1.patch, which was skipped" in cli("bump", "r.yaml", "--skip", code=3).text


@pytest.mark.parametrize(
    ("ours", "theirs", "stages", "resolved"),
    [
        ({"new": "mine\n"}, {"new": "theirs\n"}, "AA new", {"new": "both\n"}),
        ({"text": None}, {"text": "edited\n"}, "UD text", {"text": None}),
        ({"text": "mine\n"}, {"text": None}, "DU text", {"text": "kept\n"}),
        ({"blob": b"\0mine"}, {"blob": b"\0theirs"}, "UU blob", {"blob": b"\0both"}),
    ],
    ids=["both-create", "patch-deletes", "upstream-deletes", "binary"],
)
def test_whole_file_conflicts(cli, repo, ours, theirs, stages, resolved):
    repo.commit({"text": "base\n", "blob": b"\0base"})
    recipe(repo, [repo.series("p", ours)])
    repo.commit(theirs)
    assert cli("bump", "r.yaml", "--json", code=3).states == ["conflict"]
    assert git_in_tree().git("status", "--porcelain") == stages
    write(SRC, resolved)
    cli("bump", "r.yaml", "--continue")
    repo.git("am", *Path("p").absolute().iterdir())
    assert contents(repo.path) == contents(SRC)
    assert contents(write(repo.path, {path: text for path, text in resolved.items() if text})) == contents(SRC)
    assert all((SRC / path).exists() == bool(text) for path, text in resolved.items())


def test_no_login_reaches_the_stored_state(cli, repo):
    before = with_a_conflict(repo)
    repo.git("clone", "-q", "--bare", ".", Path("site/up.git").absolute())
    repo.git("-C", Path("site/up.git").absolute(), "update-server-info")
    with serving("site") as (address, _):
        text = cli("bump", "r.yaml", "--source", f"http://me:hunter2@{address}/up.git", code=3).text
    assert f"{address}/up.git, from" in text
    assert [path for path, entry in contents(".").items() if b"hunter2" in entry.data] == []
    cli("bump", "r.yaml", "--skip", "--offline")
    assert project() != before


@pytest.mark.parametrize("state", ["[]", '{"format": 3}', '{"format": 2, "old": 1}', '{"format": 1}'])
def test_a_damaged_state_is_refused(cli, repo, state):
    repo.commit({"a": ""})
    cli("apply", recipe(repo))
    write(".patchkit/r/bump", {"state.json": state})
    assert "is damaged, or from a newer" in cli("bump", "r.yaml", "--continue", code=2).text


def test_a_patch_behind_the_next_conflict_meets_the_resolution_in_its_turn(cli, repo):
    repo.commit({"a.c": ONE + TWO, "b.c": ONE})
    first, last = function("one", "2") + TWO, function("one", "2") + function("two", "2")
    recipe(repo, [repo.series("p", {"a.c": first}, {"b.c": function("one", "2")}, {"a.c": last})])
    repo.commit({"a.c": function("one", "3") + TWO, "b.c": function("one", "3")})
    cli("bump", "r.yaml", code=3)
    write(SRC, {"a.c": function("one", "6") + function("two", "7")})
    cli("bump", "r.yaml", "--continue", code=3)
    assert (SRC / "a.c").read_text() == function("one", "6") + function("two", "7")
    write(SRC, {"b.c": function("one", "6")})
    assert cli("bump", "r.yaml", "--continue", "--json", code=3).states == ["merged", "merged", "conflict"]
    assert "scale(7)" in (SRC / "a.c").read_text()
