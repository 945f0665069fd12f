"""A recipe's `files`: the user's own, and copies of upstream's."""

from pathlib import Path

import pytest
from helpers import contents, edit, function, recipe, write

SRC = Path(".patchkit/r/src")
FILES = "files:\n  - {from: grpc, to: tools/grpc}\n  - {from_tree: tools/server, to: tools/grpc}\n"


@pytest.fixture
def project(repo):
    repo.commit({"tools/server/server.c": function("serve"), "tools/server/CMakeLists.txt": "upstream's\n"})
    write("grpc", {"CMakeLists.txt": "mine\n", "grpc.c": "one\n"})
    repo.series("p", {"tools/server/server.c": function("serve", "2")})
    return recipe(repo, ["p"], FILES)


def laid():
    return {path: entry.text for path, entry in contents(SRC / "tools/grpc").items()}


def test_own_files_come_before_the_patches_and_copies_after(cli, project):
    write("p", {"0002.patch": "--- a/tools/grpc/grpc.c\n+++ b/tools/grpc/grpc.c\n@@ -1 +1 @@\n-one\n+two\n"})
    cli("apply", project, "--strict")
    assert laid() == {"CMakeLists.txt": "mine\n", "grpc.c": "two\n", "server.c": function("serve", "2")}
    write("grpc", {"CMakeLists.txt": None, "new.c": "new\n"})
    cli("apply", project)
    assert (laid()["CMakeLists.txt"], laid()["new.c"]) == ("upstream's\n", "new\n")


def test_copies_follow_a_bump(cli, repo, project):
    cli("apply", project)
    repo.commit({"tools/server/server.c": "// new\n" + function("serve"), "tools/server/more.c": "more\n"})
    cli("bump", project)
    assert "up to date" in cli("apply", project).text
    assert (laid()["server.c"], laid()["more.c"]) == ("// new\n" + function("serve", "2"), "more\n")


def test_a_bump_stops_where_the_original_is_gone(cli, repo):
    repo.commit({"tools/server/server.c": "x\n"})
    before = recipe(repo, extra="files: [{from_tree: tools/server, to: copy}]\n").read_text()
    repo.commit({"tools/server/server.c": None, "server/server.c": "x\n"})
    assert "has no 'tools/server'" in cli("bump", "r.yaml", code=3).text
    assert Path("r.yaml").read_text() == before


def test_refresh_says_where_an_edit_belongs(cli, project):
    cli("apply", project)
    write(SRC, {"tools/grpc/grpc.c": "edited\n"})
    edit(SRC / "tools/grpc/server.c", "release", "free")
    text = cli("refresh", project, "--new", "x", code=2).text
    assert "your own file, grpc/grpc.c" in text
    assert f"a copy of, {SRC}/tools/server/server.c" in text
    write("grpc", {"grpc.c": "edited\n"})
    edit(SRC / "tools/server/server.c", "release", "free")
    cli("refresh", project, "--new", "x")
    assert "grpc" not in Path("p/0002-x.patch").read_text()
    assert "up to date" in cli("apply", project).text
    assert "free(n)" in laid()["server.c"]


@pytest.mark.parametrize(
    ("entry", "code", "said"),
    [
        ("{from: nowhere, to: x}", 2, "'nowhere' does not exist"),
        ("{from: grpc, to: ../x}", 2, "leaves its folder"),
        ("{from: grpc, from_tree: tools, to: x}", 2, "needs one of"),
        ("{from: ., to: x}", 2, "holds the work folder"),
        ("{from: grpc/grpc.c, to: tools}", 2, "both a folder and a file"),
        ("{from: grpc, to: tools/server/server.c}", 2, "both a folder and a file"),
        ("{from_tree: tools/server/server.c, to: tools}", 2, "both a folder and a file"),
        ("{from_tree: gone, to: x}", 3, "has no 'gone'"),
    ],
)
def test_bad_entries(cli, repo, project, entry, code, said):
    assert said in cli("apply", recipe(repo, extra=f"files: [{entry}]\n"), code=code).text
    assert not SRC.exists()


def test_the_cache_key_follows_the_content(cli, repo, project):
    def key(files):
        job = recipe(repo, extra=f"{files}build: {{variant: cpu}}\n")
        return cli("matrix", job).json["include"][0]["cache_key"]

    keys = [key(""), key(FILES), key(FILES.replace("tools/server", "tools/cli"))]
    write("grpc", {"grpc.c": "changed\n"})
    assert len({*keys, key(FILES)}) == 4
