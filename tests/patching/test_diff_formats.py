"""All of the diff format, however it was saved; and clean refusals for the rest."""

import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import Repo, contents, function, need, write

from patchkit.support import limits

LONG = "".join(f"line {number}\n" for number in range(40))
BLOB = random.Random(1).randbytes(9000)


def round_trip(cli, tree, patch, before, after):
    for arguments, expected in (([], after), ([], after), (["--reverse"], before), (["--reverse"], before)):
        cli("patch", tree, patch, *arguments)
        assert contents(tree) == expected


def test_every_kind_of_change_gives_what_git_gives(cli, repo):
    files = {
        name: f"{name}\n{LONG}"
        for name in ("gone", "old name", "tool.sh", "é ü.txt", 'q"\t.txt', "to_link", "to_folder")
    }
    files |= {
        "source": LONG.upper(),
        "open": "no newline",
        "latin": b"caf\xe9\n",
        "blob": BLOB,
        "emptied": "x\n",
        "was_empty": "",
        "dos": "a\r\nb\r\n",
    }
    os.symlink("source", repo.path / "link")
    repo.commit(files | {"moved/as is": "same\n" * 9, "folder/only": "x\n", "dead.bin": b"\0\1"})
    before = contents(repo.path)
    shutil.copytree(repo.path, "tree", symlinks=True, ignore=shutil.ignore_patterns(".git"))
    removed = dict.fromkeys(
        ["gone", "old name", "was_empty", "link", "to_link", "to_folder", "moved/as is", "folder/only", "dead.bin"]
    )
    write(repo.path, removed)
    (repo.path / "folder").rmdir()
    write(
        repo.path,
        {
            "new näme": files["old name"] + "more\n",
            "copy": files["source"] + "more\n",
            "empty2/file": "",
            "folder": "now a file\n",
        },
    )
    write(
        repo.path,
        {"é ü.txt": LONG, 'q"\t.txt': LONG, "open": "still none", "latin": b"th\xe9\n", "emptied": "", "dos": "a\nb\n"},
    )
    write(
        repo.path,
        {"blob": BLOB + b"\0end", "new.bin": b"\0\xff", "to_folder/inner": "x\n", "there/as is": "same\n" * 9},
    )
    (repo.path / "tool.sh").chmod(0o755)
    os.symlink("copy", repo.path / "link")
    os.symlink("copy", repo.path / "to_link")
    after = contents(repo.path)
    text = repo.diff(None, "-M", "-C", "--find-copies-harder")
    for word in (b"rename from", b"copy from", b"delta ", b"literal ", b"new mode", b"\\303"):
        assert word in text
    round_trip(cli, "tree", write(".", {"p.patch": text}) / "p.patch", before, after)


OLD = "#pragma once\n\n" + function("one") + function("two") + "int last;\n\n"
NEW = (
    OLD.replace("scale(1)", "scale(2)", 1)
    .replace("int last", "long last")
    .replace("static int two", "// é\nstatic int two")
)
SAVINGS = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "bom": lambda text: b"\xef\xbb\xbf" + text,
    "utf-16": lambda text: text.decode().replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: text.decode().encode("utf-16-be"),
    "blank-context-stripped": lambda text: re.sub(rb"(?m)^ $", b"", text),
    "trailing-blanks-lost": lambda text: re.sub(rb"(?m)^ $", b"", text).rstrip(),
    "last-newline-lost": lambda text: text[:-1],
    "no-prefix": lambda text: re.sub(rb" [ab]/", b" ", text),
    "plain-no-prefix": lambda text: re.sub(rb" [ab]/", b" ", text[text.index(b"--- ") :]),
    "out-of-order": lambda text: b"".join([(parts := re.split(rb"(?m)^(?=@@)", text))[0], *parts[:0:-1]]),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["lf-tree", "crlf-tree"])
@pytest.mark.parametrize("saving", SAVINGS)
def test_as_people_save_it(cli, repo, saving, ending):
    repo.commit({"src/a.c": OLD})
    write(".", {"p.patch": SAVINGS[saving](repo.diff({"src/a.c": NEW}))})
    before, after = (
        contents(write(name, {"src/a.c": text.replace("\n", ending)})) for name, text in (("tree", OLD), ("goal", NEW))
    )
    round_trip(cli, "tree", "p.patch", before, after)


def test_hunks_whose_context_overlaps(cli):
    text = "--- a/f\n+++ b/f\n@@ -3,3 +3,3 @@\n c\n-d\n+D\n e\n@@ -1,4 +1,4 @@\n a\n-b\n+B\n c\n d\n"
    before = contents(write("tree", {"f": "a\nb\nc\nd\ne\n"}))
    round_trip(
        cli,
        "tree",
        write(".", {"p.patch": text}) / "p.patch",
        before,
        contents(write("goal", {"f": "a\nB\nc\nD\ne\n"})),
    )


def test_several_mails_in_one_file(cli, repo):
    repo.commit({"f": LONG})
    before = contents(repo.path)
    mails = repo.series("p", {"f": LONG.replace("e 5", "e V")}, {"f": LONG.replace("e 5", "e five"), "g": "- \n"})
    write(".", {"all.patch": b"".join(path.read_bytes() for path in sorted(mails.iterdir()))})
    round_trip(
        cli, repo.path, "all.patch", before, contents(write("goal", {"f": LONG.replace("e 5", "e five"), "g": "- \n"}))
    )


def test_gnu_diff_and_a_quilt_series(cli):
    need("diff")
    write("x/old", {"d/kept": LONG, "gone": "x\n"})
    write("x/new", {"d/kept": LONG + "end\n", "d/added file": "y\n"})
    text = subprocess.run(["diff", "-ruN", "x/old", "x/new"], capture_output=True).stdout
    write("p", {"z first": text, "a.patch": "--- d/kept.orig\n+++ d/kept\n@@ -40,2 +40,2 @@\n line 39\n-end\n+END\n"})
    write("p", {"series": "# order\r\nz first -p2\r\n\r\na.patch -p0 # last\r\n", "unlisted.patch": "junk"})
    before = contents("x/old")
    assert "unlisted.patch" in cli("patch", "x/old", "p", "--check").text
    round_trip(cli, "x/old", "p", before, contents(write("x/new", {"d/kept": LONG + "END\n"})))


GOOD = "--- a/f\n+++ b/f\n@@ -1,5 +1,5 @@\n line 0\n line 1\n-line 2\n+two\n line 3\n line 4\n"
BAD = {
    "ends in the hunk": (GOOD[: GOOD.index("+two")], ":6: truncated"),
    "ends in the context": (GOOD[: GOOD.index(" line 4")], "truncated"),
    "ends in a line": (GOOD[:-3], "truncated"),
    "ends in the header": ("--- a/f\n+++ b/f\n", ":2: truncated"),
    "git header alone": ("diff --git a/f b/f\nindex 1234567..89abcde 100644\n", "truncated"),
    "counts too low": (GOOD.replace("-1,5 +1,5", "-1,3 +1,3"), ":8: wrong counts"),
    "a line added by hand": (GOOD + "+more\n", ":10: wrong counts"),
    "counts too high": (GOOD.replace("-1,5 +1,5", "-1,6 +1,6") + GOOD, ":10: wrong counts"),
    "html": ("<!DOCTYPE html>\n<html>" + GOOD, ":1: this is an HTML page"),
    "cr alone": (GOOD.replace("\n", "\r"), "end in CR alone"),
    "prose": ("404: Not Found\n", "holds no unified diff"),
    "no binary data": ("diff --git a/f b/f\nindex 1234567..89abcde\nBinary files a/f and b/f differ\n", "--binary"),
    "context diff": ("*** a/f\n--- b/f\n***************\n*** 1 ****\n", "context diff"),
    "dot dot": (GOOD.replace("/f", "/../outside"), "'..'"),
    "absolute": ("--- /dev/null\n+++ /tmp/outside\n@@ -0,0 +1 @@\n+x\n", "absolute"),
    "into .git": ("--- /dev/null\n+++ b/.GIT/hooks/x\n@@ -0,0 +1 @@\n+x\n", "inside .git"),
    "through a link": ("--- /dev/null\n+++ b/way/outside\n@@ -0,0 +1 @@\n+x\n", "symbolic link"),
    "through its own link": (
        "diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+..\n"
        "\\ No newline at end of file\n--- /dev/null\n+++ b/l/outside\n@@ -0,0 +1 @@\n+x\n",
        "symbolic link",
    ),
    "bad trailer": ("Needed-While: unmaped: cudaFoo\n\n" + GOOD, "Did you mean 'unmapped'"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_patch_is_refused_with_its_place(cli, name):
    text, expected = BAD[name]
    write(".", {"p.patch": text, "tree/f": LONG})
    os.symlink("..", "tree/way")
    before = contents(".")
    outcome = cli("patch", "tree", "p.patch", code=2)
    assert re.search(r"p\.patch:\d+", outcome.text)
    assert expected in outcome.text
    assert contents(".") == before


def test_a_new_file_cut_in_its_last_line_is_refused(cli, repo):
    repo.commit()
    write(".", {"p.patch": repo.diff({"f": "the whole line\n"})[:-4]})
    assert "truncated" in cli("patch", repo.path, "p.patch", code=2).text


def test_a_link_is_not_edited_as_its_target(cli):
    write(".", {"p.patch": GOOD, "outside": LONG, "tree/x": ""})
    os.symlink("../outside", "tree/f")
    cli("patch", "tree", "p.patch", code=3)
    assert Path("outside").read_text() == LONG


def test_missing_and_empty_folders(cli):
    Repo("tree")
    Path("patches").mkdir()
    assert "Did you mean 'patches'" in cli("patch", "tree", "patchs", code=2).text
    assert "no patches in this folder" in cli("patch", "tree", "patches").text
    write("patches", {"series": "../x.patch\n"})
    assert "series:1" in cli("patch", "tree", "patches", code=2).text
    write("patches", {"series": "# order\rx.patch\r"})
    assert "end in CR alone" in cli("patch", "tree", "patches", code=2).text


def step(old, new):
    return f"--- a/f\n+++ b/f\n@@ -1 +1 @@\n-{old}\n+{new}\n"


def test_nested_folders_are_read_in_place(cli):
    write("p", {"1.patch": step(0, 1), "2/a.patch": step(1, 2), "2/b/c.diff": step(2, 3), "4.patch": step(5, 6)})
    write("p", {"3/series": "z.patch\na.patch\n", "3/z.patch": step(3, 4), "3/a.patch": step(4, 5)})
    write(".", {"p/.pc/old.patch": "quilt's", "p/2/README.md": "", "tree/f": "0\n"})
    report = cli("patch", "tree", "p", "--json").json
    assert [patch["name"] for patch in report["patches"]][:3] == ["1.patch", "2/a.patch", "2/b/c.diff"]
    assert report["notices"] == report["warnings"] == []
    assert Path("tree/f").read_text() == "6\n"


def test_no_patch_is_left_out_silently(cli):
    write(".", {"p/series": "", "p/1.patch": step(0, 1), "tree/f": "0\n"})
    cli("patch", "tree", "p")
    assert Path("tree/f").read_text() == "1\n"
    write("p", {"series": "# 1.patch\n", "more/2.patch": step(1, 2)})
    for named in ("p", "p/series"):
        assert "not in its series file: 1.patch, more/2.patch" in cli("patch", "tree", named, "-q").text
    assert Path("tree/f").read_text() == "1\n"


@pytest.mark.parametrize("tree", ["project", "project/vendor/engine"])
def test_a_diff_cut_for_a_submodule_fits_from_either_folder(cli, tree):
    changed = "diff --git a/f b/f\n" + step(0, 1).replace("/f", "/vendor/engine/f")
    added = "diff --git a/n b/n\nnew file mode 100644\n--- /dev/null\n+++ b/vendor/engine/n\n@@ -0,0 +1 @@\n+n\n"
    write(".", {"p.patch": changed + added, "project/vendor/engine/f": "0\n"})
    before = contents(tree)
    shutil.copytree("project", "goal")
    write("goal/vendor/engine", {"f": "1\n", "n": "n\n"})
    round_trip(cli, tree, "p.patch", before, contents(tree.replace("project", "goal")))


def test_other_paths_with_a_parent_folder_get_their_level_named(cli):
    write(".", {"p/p.patch": step(0, 1).replace("/f", "/vendor/engine/src/f"), "tree/src/f": "0\n", "tree/f": "0\n"})
    assert "there is src/f. For that, list the patch with -p3" in cli("patch", "tree", "p", code=3).text
    cli("patch", "tree", write("p", {"series": "p.patch -p3\n"}))
    assert Path("tree/src/f").read_text() == "1\n"


def test_a_patch_past_the_limit_is_refused_unread(cli):
    with open("p.patch", "wb") as stream:
        stream.truncate(limits.PATCH_BYTES + 1)
    assert "limit of 256 MiB" in cli("patch", ".", "p.patch", code=2).text


@pytest.mark.parametrize(
    ("flags", "state"),
    [
        (["--rocm", "6.4"], "applies"),
        (["--rocm", "7.0"], "skipped"),
        ([], "applies"),
        (["--variant", "cpu"], "skipped"),
    ],
)
def test_the_when_trailer(cli, flags, state):
    write(".", {"p.patch": "When: rocm <7, variant hipblas\n\n" + GOOD, "tree/f": LONG})
    outcome = cli("patch", "tree", "p.patch", "--json", *flags)
    assert outcome.states == [state]
    assert bool(outcome.json["notices"]) == (state == "applies")


def test_lines_that_gained_trailing_spaces(cli, repo):
    repo.commit({"a.c": "one\n\ntwo\nthree\n"})
    text = repo.diff({"a.c": "one\n\n2\nthree\n"}).decode()
    write(".", {"p.patch": "".join(f"{line:<70}\n" for line in text.splitlines())})
    cli("patch", repo.path, "p.patch")
    assert (repo.path / "a.c").read_text() == "one\n\n2\nthree\n"
