"""refresh as a user runs it."""

from pathlib import Path

from helpers import RULES, contents, edit, function, recipe, write

SRC = Path(".patchkit/r/src")
ONE = function("one")


def test_refresh_into_a_new_patch(cli, fork):
    cli("apply", recipe(fork, [RULES]))
    assert "no edits" in cli("refresh", "r.yaml", "--new", "mine", code=2).text
    edit(SRC / "hello.cpp", "hello", "howdy")
    edited = contents(write(SRC, {"added.h": "int x;\n"}))
    write(SRC, {"hello.cpp~": "an editor's backup"})
    cli("refresh", "r.yaml", "--new", "mine")
    assert list(contents("patches")) == ["r/0001-mine.patch"]
    cli("apply", "r.yaml")
    cli("apply", "r.yaml", "--work-dir", "fresh", "--strict")
    assert contents("fresh/src") == edited


def test_refresh_into_an_earlier_patch(cli, repo):
    repo.commit({"a.c": ONE})
    later = function("one", "2").replace("unlock_queue", "unlock_all")
    cli("apply", recipe(repo, [repo.series("p", {"a.c": function("one", "2")}, {"a.c": later})]))
    edit(SRC / "a.c", "unlock_all", "unlock_some")
    assert "nothing was written" in cli("refresh", "r.yaml", "--into", "0001-step-1.patch", code=3).text
    write(SRC, {"a.c": later.replace("scale(2)", "scale(5)")})
    cli("refresh", "r.yaml", "--into", "0001-step-1")
    assert "+    total *= scale(5);" in Path("p/0001-step-1.patch").read_text()
    repo.git("am", *sorted(Path("p").absolute().iterdir()))
    assert contents(repo.path) == contents(SRC)


def test_all_that_is_left_out_is_named_and_can_be_included(cli, repo):
    repo.commit({"a.c": ONE, ".gitignore": "/build*\n*.log\n!keep.log\n[\n", "d/.gitignore": "*.tmp\n"})
    cli("apply", recipe(repo))
    mine = ["build/x/prog", "build/cache", "run.log", "keep.log", "d/a.tmp", "a.tmp", ".vscode/tasks.json", "a.c.orig"]
    write(SRC, dict.fromkeys([*mine, ".git/HEAD"], "mine\n"))
    (warning,) = cli("refresh", "r.yaml", "--new", "one", "--json").json["warnings"]
    assert warning.endswith(": .git, .vscode, a.c.orig, build, d/a.tmp, run.log")
    assert "with --include" in cli("refresh", "r.yaml", "--new", "two", code=2).text
    assert "no new file" in cli("refresh", "r.yaml", "--new", "two", "--include", "a.c", code=2).text
    (warning,) = cli("refresh", "r.yaml", "--new", "two", "--include", "build/x", "--json").json["warnings"]
    assert "build/cache" in warning
    cli("apply", "r.yaml", "--work-dir", "fresh")
    assert contents("fresh/src").keys() - contents(repo.path).keys() == {"keep.log", "a.tmp", "build/x/prog"}
    assert set(mine) < contents(SRC).keys()


def test_a_patch_that_needs_fuzz_is_cut_afresh_by_the_named_command(cli, repo):
    repo.commit({"a.c": ONE})
    repo.series("p", {"a.c": function("one", "2")})
    repo.commit({"a.c": ONE.replace("release(", "give_back(")})
    assert "patchkit refresh r.yaml --fuzz" in cli("apply", recipe(repo, ["p"]), code=3).text
    assert cli("refresh", "r.yaml", "--fuzz", "--json").states == ["merged"]
    cli("apply", "r.yaml", "--strict")
    assert (SRC / "a.c").read_text() == function("one", "2").replace("release(", "give_back(")
    assert cli("refresh", "r.yaml", "--fuzz", "--json").json["written"] == []
