"""`export` writes mails that `git am` takes, and replaces only what it wrote."""

import json
import os
from pathlib import Path

import pytest
from helpers import contents, edit, recipe, write

SRC = Path(".patchkit/r/src")


def change(name):
    return f"--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-old\n+new\n"


def rule(name, description):
    edits = [{"file": name, "match": "old", "replace": "new"}]
    return json.dumps({"description": description, "when": {"variant": "hipblas"}, "edits": edits})


@pytest.fixture(autouse=True)
def no_git_identity(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "EMAIL"):
        monkeypatch.delenv(name, raising=False)


def test_git_am_takes_every_kind_of_patch(cli, repo, monkeypatch):
    repo.commit(dict.fromkeys("abcdef", "old\n"))
    repo.series("p", {"a": "new\n"}, {"blob": b"\0\1"})
    dep3 = "Description: Debian's title\n The details.\n .\n More.\nAuthor: A Packager <packager@example.org>\n---\n"
    patches = {
        "3.yaml": rule("b", "Grüße from a rule.\n\nFrom here on, prose.\n---\nA note."),
        "4-no-description.patch": change("c"),
        "5.patch": dep3 + change("d"),
        "6.yaml": rule("e", "A first sentence. " + "Then a long one. " * 9),
    }
    cli("apply", recipe(repo, [write("p", patches)]))
    assert "no author" in cli("export", "r.yaml", "-o", "out", "--format", "mbox").text
    monkeypatch.setenv("GIT_AUTHOR_NAME", "The Sender")
    monkeypatch.setenv("GIT_AUTHOR_EMAIL", "sender@example.org")
    cli("export", "r.yaml", "-o", "out", "--format", "mbox")

    base = repo.head
    repo.git("am", *sorted(Path("out").absolute().glob("*.patch")))
    assert contents(repo.path) == contents(SRC)
    assert repo.git("log", "--reverse", "--format=%an: %s", f"{base}..").splitlines() == [
        "patchkit tests: step 1",
        "patchkit tests: step 2",
        "The Sender: Grüße from a rule",
        "The Sender: no description",
        "A Packager: Debian's title",
        "The Sender: A first sentence",
    ]
    assert repo.git("log", "-n1", "--format=%b", "HEAD~") == "The details.\n\nMore."
    assert "When:" not in repo.git("log")
    assert "When: variant: hipblas" in Path("out/0006-6.patch").read_text()
    cli("patch", repo.path, "out", "--reverse")
    assert repo.git("diff", base) == ""


@pytest.fixture
def exported(cli, repo):
    repo.commit({"a": "old\n", "b": "old\n"})
    recipe(repo, [write("p", {"a.patch": change("a"), "b.patch": change("b")})])
    cli("export", "r.yaml", "-o", write("out", {"notes.txt": "mine"}))
    Path("p/a.patch").unlink()


def test_an_earlier_export_is_replaced(cli, exported):
    cli("export", "r.yaml", "-o", "out")
    assert sorted(os.listdir("out")) == ["0001-b.patch", "notes.txt", "series"]


@pytest.mark.parametrize(("name", "old"), [("0001-a.patch", "+new"), ("0002-b.patch", "+new"), ("series", "\n0002")])
def test_an_edit_to_an_export_is_not_lost(cli, exported, name, old):
    edit(f"out/{name}", old, "\n# mine" + old)
    before = contents("out")
    assert f"{name} was edited" in cli("export", "r.yaml", "-o", "out", code=2).text
    assert contents("out") == before


def test_an_export_that_recorded_no_ids_is_set_aside(cli, exported):
    lines = Path("out/series").read_text().splitlines(keepends=True)
    write("out", {"series": "".join(lines[:3]), "0001-a.patch": "perhaps edited"})
    assert "set aside" in cli("export", "r.yaml", "-o", "out").text
    assert sorted(os.listdir("out")) == ["0001-b.patch", "notes.txt", "series"]
    assert [path.read_text() for path in Path(".patchkit").rglob("0001-a.patch")] == ["perhaps edited"]


def test_a_recipes_own_patches_are_not_replaced(cli, repo, exported):
    assert "the recipe itself" in cli("export", recipe(repo, ["out"]), "-o", "out", code=2).text
