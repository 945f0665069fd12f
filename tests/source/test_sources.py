import hashlib
import os
import shutil
import socket
import tarfile
import zipfile
from pathlib import Path

import pytest
from archives import SRC, index_with, source, tar
from helpers import Repo, contents, recipe, serving, write

from patchkit.support import limits


def closed_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.mark.parametrize("pin", ["whole", "short", "v1"])
def test_a_git_pin_and_then_a_warm_cache(cli, repo, pin):
    commit = repo.commit({"f": "one\n", "kept": "$Format:%H$\n", ".gitattributes": "kept export-ignore export-subst\n"})
    expected = contents(repo.path)
    repo.git("tag", "-a", "v1", "-m", "v1")
    repo.commit({"f": "two\n"})
    recipe(repo, pin={"whole": commit, "short": commit[:8]}.get(pin, pin))
    assert cli("apply", "r.yaml", "--json").json["pin"] == commit
    shutil.rmtree(repo.path)
    cli("apply", "r.yaml", "--work-dir", "other")
    assert contents(SRC) == contents("other/src") == expected


def test_only_the_pinned_commit_is_fetched(cli, repo):
    commits = [repo.commit({"f": str(number)}) for number in range(3)]
    cli("check", recipe(repo, pin=commits[1]))
    (mirror,) = Path("cache/git").absolute().iterdir()
    assert repo.git(f"--git-dir={mirror}", "rev-list", "--all").split() == [commits[1]]


def test_a_server_that_cannot_cut_history_short(cli, repo):
    pin = repo.commit({"f": "one\n"})
    repo.commit({"f": "two\n"})
    repo.git("update-server-info")
    with serving(repo.path) as (address, asked):
        cli("apply", source(git=f"http://{address}/.git", pin=pin))
        asked.clear()
        cli("apply", "r.yaml")
    assert (SRC / "f").read_text() == "one\n"
    assert asked == []


def test_submodules_and_a_mirror(cli, repo):
    inner = Repo("inner")
    inner.commit({"lib.c": "pinned\n"})
    repo.git("submodule", "add", "../inner", "vendor/inner")
    pin = repo.commit({"f": "x"})
    inner.commit({"lib.c": "later\n"})
    repo.git("clone", "-q", "--bare", ".", "../mirror.git")
    source(git=f"http://127.0.0.1:{closed_port()}/fork", pin=pin, subdir="vendor/inner")
    cli("apply", "r.yaml", "--source", "mirror.git")
    assert contents(SRC).keys() == {"lib.c"}
    assert (SRC / "lib.c").read_text() == "pinned\n"


def test_a_branch_as_pin_is_followed_with_a_warning(cli, repo):
    repo.commit({"f": "one"})
    cli("apply", recipe(repo, pin="main"))
    repo.commit({"f": "two"})
    assert "is a branch" in cli("apply", "r.yaml").text
    assert (SRC / "f").read_text() == "two"


def test_the_callers_git_variables_are_ignored(cli, repo, monkeypatch):
    repo.commit({"f": "one"})
    recipe(repo)
    for name in ("GIT_DIR", "GIT_OBJECT_DIRECTORY", "GIT_INDEX_FILE", "GIT_WORK_TREE"):
        monkeypatch.setenv(name, str(Path("callers").absolute()))
    cli("apply", "r.yaml")
    assert not Path("callers").exists()
    assert os.environ["GIT_DIR"].endswith("callers")


def test_git_failures_name_their_cause(cli, repo, monkeypatch):
    base = repo.commit({"f": "one"})
    lost = repo.commit({"f": "two"})
    repo.git("reset", "-q", "--hard", base)
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")
    assert "force-push" in cli("check", recipe(repo, pin=lost), code=4).text
    assert "Did you mean 'main'" in cli("check", recipe(repo, pin="mian"), code=4).text
    assert "no git repository" in cli("check", source(git="nowhere", pin=base), code=4).text
    assert "has no folder 'sub'" in cli("check", source(git=repo.path, pin=base, subdir="sub"), code=4).text
    assert "cannot be reached" in cli("check", source(git=f"http://127.0.0.1:{closed_port()}/x", pin=base), code=4).text
    assert "not in the cache" in cli("check", "r.yaml", "--offline", code=4).text


@pytest.mark.parametrize("login", ["", "me:hunter2@"])
@pytest.mark.parametrize("kind", ["git", "archive"])
def test_no_prompt_and_no_leaked_password(cli, monkeypatch, kind, login):
    write(".", {"ask": "#!/bin/sh\ntouch " + str(Path("asked").absolute())}).joinpath("ask").chmod(0o755)
    monkeypatch.setenv("SSH_ASKPASS", str(Path("ask").absolute()))
    with serving(".", status=401) as (address, _):
        keys = {"pin": "0" * 40} if kind == "git" else {"sha256": "0" * 64}
        outcome = cli(
            "check", source(**{kind: f"http://{login}{address}/x?token=hunter2"}, **keys), "--json", "-v", code=4
        )
    assert "hunter2" not in outcome.text
    assert not any(b"hunter2" in entry.data for entry in contents("cache").values())
    assert not Path("asked").exists()


def test_an_archive_is_verified(cli):
    digest = tar(
        "a.tar.gz", {"top/f": b"one", "top/.git/config": b"", "top/l": {"type": tarfile.SYMTYPE, "linkname": "f"}}
    )
    outcome = cli("apply", source(archive="a.tar.gz", sha256="0" * 64), code=4)
    assert f"found    {digest}" in outcome.text
    cli("apply", source(archive="a.tar.gz", sha256=digest))
    assert sorted(os.listdir(SRC)) == ["f", "l"]
    write("cache/sources", {f"{digest}/tree/top/f": "two"})
    assert "damaged" in cli("apply", "r.yaml", "--work-dir", "other", code=4).text


def test_a_zip_file(cli):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("top/sub/f", "one")
    cli("apply", source(archive="a.zip", sha256=hashlib.sha256(Path("a.zip").read_bytes()).hexdigest(), subdir="sub"))
    assert (SRC / "f").read_text() == "one"


@pytest.mark.parametrize(
    "members",
    [
        {"../escaped": b"x"},
        {"/tmp/escaped": b"x"},
        {"l": {"type": tarfile.SYMTYPE, "linkname": "../../../.."}, "l/escaped": b"x"},
        {"d/f": b"", "l": {"type": tarfile.SYMTYPE, "linkname": "d"}, "l/escaped": b"x"},
        {"h": {"type": tarfile.LNKTYPE, "linkname": "../../../../r.yaml"}},
        {"pipe": {"type": tarfile.FIFOTYPE}},
        {"big": b"0" * 2000},
    ],
)
def test_an_unsafe_archive_is_refused(cli, monkeypatch, members):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    assert (
        "cannot be unpacked safely" in cli("apply", source(archive="a.tgz", sha256=tar("a.tgz", members)), code=4).text
    )
    assert not list(Path().rglob("escaped"))
    assert not list(Path("cache/sources").iterdir())


def test_pypi_through_the_users_index(cli, monkeypatch):
    trap = b"open('ran', 'w')"
    digests = index_with("index", {"1.10": {"setup.py": trap, "f": b"ten"}, "1.1": {"f": b"one", "g": b""}})
    with serving("index") as (address, asked):
        write(".", {"pip.conf": f"[global]\nindex-url = http://{address}\nextra-index-url =\n"})
        monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
        monkeypatch.delenv("PIP_INDEX_URL", raising=False)
        cli("apply", source(pypi="toy", pin="1.10", sha256=digests["1.10"]))
        asked.clear()
        cli("apply", "r.yaml")
        assert asked == []
        assert "wrong sha256" in cli("check", source(pypi="toy", pin="1.1", sha256=digests["1.10"]), code=4).text
        assert "newest are 1.1, 1.10" in cli("check", source(pypi="toy", pin="2", sha256="0" * 64), code=4).text
    assert (SRC / "f").read_text() == "ten"
    assert not list(Path().rglob("ran"))


def test_clean_shows_and_frees(cli, repo):
    repo.commit({"f": "x" * 5000})
    cli("apply", recipe(repo))
    sizes = {row["part"]: row["bytes"] for row in cli("clean", "--json").json["disk"]}
    assert min(sizes["work"], sizes["sources"]) > 5000
    assert SRC.exists()
    cli("clean", "--all")
    assert not SRC.parent.exists()
    assert sum(row["bytes"] for row in cli("clean", "--json").json["disk"]) == 0
