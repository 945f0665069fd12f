"""`pick`: upstream's commits as patches."""

from pathlib import Path

import pytest
from bumps import ONE, SRC, TWO, project, resolve
from helpers import Repo, edit, function, recipe

FIXED = ONE + function("two", "2")


@pytest.fixture
def pinned(repo):
    repo.commit({"a.c": ONE + TWO, "b.c": ONE})
    recipe(repo, [repo.series("p", {"b.c": function("one", "7")})])
    return repo


def names():
    return sorted(path.name for path in Path("p").glob("*.patch"))


def test_a_commit_keeps_its_author_and_origin_and_retires_though_upstream_edits_it_again(cli, pinned):
    pinned.commit({"a.c": "// moved down\n" * 5 + ONE + TWO})
    fix = pinned.commit({"a.c": "// moved down\n" * 5 + FIXED}, "Scale by two\n\nOne was too little.")
    assert cli("pick", "r.yaml", fix[:10], "--json").states == ["carried"]
    text = Path("p/0002-Scale-by-two.patch").read_text()
    assert all(part in text for part in ("From: patchkit tests <", "One was too little.", f"{pinned.path} {fix}"))
    cli("apply", "r.yaml", "--strict")
    assert (SRC / "a.c").read_text() == FIXED
    assert "the series has it already" in cli("pick", "r.yaml", fix).text

    pinned.commit({"a.c": "rewritten\n"})
    assert cli("bump", "r.yaml", "--json").states == ["carried", "retired"]
    assert names() == ["0001-step-1.patch"]


def test_a_pick_that_its_owner_extended_is_not_retired_whole(cli, pinned):
    cli("pick", "r.yaml", pinned.commit({"a.c": FIXED}, "Scale"))
    cli("apply", "r.yaml")
    edit(SRC / "a.c", "scale(1)", "scale(9)")
    cli("refresh", "r.yaml", "--into", "0002-Scale.patch")
    cli("bump", "r.yaml")
    assert (SRC / "a.c").read_text() == function("one", "9") + function("two", "2")


def test_a_conflict_is_resolved_as_in_a_bump_and_the_range_goes_on(cli, pinned):
    start = pinned.head
    pinned.commit({"b.c": function("one", "3")}, "Three")
    pinned.commit({"a.c": FIXED}, "Two")
    before = project()
    assert "patchkit pick r.yaml --continue" in cli("pick", "r.yaml", f"{start}..main", code=3).text
    assert project() == before
    assert "a pick is in progress" in cli("bump", "r.yaml", code=2).text
    resolve("b.c", "    total *= scale(21);\n")
    cli("pick", "r.yaml", "--continue")
    assert names() == ["0001-step-1.patch", "0002-Three.patch", "0003-Two.patch"]
    assert start in Path("r.yaml").read_text()
    cli("apply", "r.yaml", "--strict", "--work-dir", "fresh")
    assert "scale(21)" in Path("fresh/src/b.c").read_text()

    assert cli("bump", "r.yaml", "--json", code=3).states == ["conflict", "retired", "retired"]


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_pull_request_of_another_repository(cli, pinned, tmp_path, monkeypatch, is_remote):
    other = Repo(tmp_path / "web/other")
    other.commit({"a.c": ONE + TWO, "unrelated": "x\n"})
    other.git("checkout", "-qb", "topic")
    other.commit({"a.c": FIXED}, "First")
    other.git("update-ref", "refs/pull/7/head", other.commit({"new.c": ONE}, "First"))
    other.git("checkout", "-q", "main")
    other.git("branch", "-qD", "topic")
    other.commit({"unrelated": "y\n"})
    arguments = ["pull/7", "--from", other.path]
    if is_remote:
        rewriting = {
            "COUNT": "1",
            "KEY_0": f"url.file://{tmp_path}/web/.insteadOf",
            "VALUE_0": "https://forge.invalid/",
        }
        for name, value in rewriting.items():
            monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
        arguments = ["https://forge.invalid/other/pull/7/files"]
    cli("pick", "r.yaml", *arguments)
    assert len(names()) == 3
    cli("apply", "r.yaml", "--strict")
    assert ((SRC / "a.c").read_text(), (SRC / "new.c").exists(), (SRC / "unrelated").exists()) == (FIXED, True, False)


def test_only_the_subdir_is_taken(cli, repo):
    repo.commit({"inner/a.c": ONE + TWO, "a.c": "outer\n"})
    recipe(repo)
    edit("r.yaml", "  track", "  subdir: inner\n  track")
    assert "changes nothing in inner" in cli("pick", "r.yaml", repo.commit({"a.c": "1\n"})).text
    cli("pick", "r.yaml", repo.commit({"inner/a.c": FIXED, "a.c": "2\n"}))
    cli("apply", "r.yaml")
    assert (SRC / "a.c").read_text() == FIXED


def test_what_cannot_be_picked_gets_a_plain_message_and_changes_nothing(cli, repo):
    repo.commit({"a.c": ONE})
    old = repo.commit({"a.c": function("one", "2")})
    repo.commit({"a.c": function("one", "3")})
    recipe(repo, [repo.series("p", {"b.c": ONE})])
    repo.git("checkout", "-qb", "side")
    repo.commit({"c.c": ONE})
    repo.git("checkout", "-q", "main")
    repo.git("merge", "-q", "--no-ff", "side", "-m", "Merge")
    before = project()
    assert "the pin has it already" in cli("pick", "r.yaml", old).text
    assert "is a merge commit" in cli("pick", "r.yaml", "main", code=2).text
    assert "no commit, branch or tag named 'nowhere'" in cli("pick", "r.yaml", "nowhere", code=4).text
    assert "holds no commit" in cli("pick", "r.yaml", "main..side", code=2).text
    assert "would write p/0002" in cli("pick", "r.yaml", "side", "--dry-run").text
    assert project() == before
    cli("apply", "r.yaml")


@pytest.mark.parametrize("ref", ["refs/pull/7/head", "refs/heads/topic"])
def test_init_follows_a_full_ref(cli, fork, ref):
    fork.git("checkout", "-qb", "topic")
    fork.git("update-ref", ref, fork.commit({"feature": "1"}))
    fork.git("checkout", "-q", "main")
    cli("init", fork.path, "--ref", ref, "-o", "r.yaml")
    assert f"track: {ref.removeprefix('refs/heads/')}" in Path("r.yaml").read_text()
