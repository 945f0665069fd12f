"""Which submodules are fetched, and what happens when one cannot be."""

from pathlib import Path

import pytest
from archives import SRC, source
from helpers import Repo, contents, write

from patchkit.errors import SourceError
from patchkit.events import Recorder
from patchkit.recipe.load import load_recipe
from patchkit.source.fetch import Fetcher


@pytest.fixture
def pin(repo):
    """A bare `fork.git` with the submodules `a`, `a/deep`, `vendor/b`, and `lazy` under `update = none`."""
    inner = {name: Repo(name) for name in ("deep", "a", "b", "lazy")}
    inner["deep"].commit({"deep.c": "x\n"})
    inner["a"].git("submodule", "add", "../deep", "deep")
    for name, path in (("a", "a"), ("b", "vendor/b"), ("lazy", "lazy")):
        inner[name].commit({f"{name}.c": "x\n"})
        repo.git("submodule", "add", f"../{name}", path)
    repo.git("config", "-f", ".gitmodules", "submodule.lazy.update", "none")
    commit = repo.commit({"top.c": "x\n"})
    repo.git("clone", "-q", "--bare", ".", "../fork.git")
    return commit


def sources():
    return sorted(Path(path).stem for path in contents(SRC) if path.endswith(".c"))


def test_the_recipe_chooses_among_them(cli, pin):
    for chosen, expected in [
        ("true", ["a", "b", "deep", "top"]),
        ("false", ["top"]),
        ("[vendor, lazy]", ["b", "lazy", "top"]),
        ("a/deep", ["a", "deep", "top"]),
    ]:
        cli("apply", source(git="fork.git", pin=pin, submodules=chosen))
        assert sources() == expected
    assert "Did you mean 'vendor/b'" in cli("check", source(git="fork.git", pin=pin, submodules="vendr/b"), code=2).text


def test_a_missing_one_is_named_on_every_run_until_it_is_back(cli, pin):
    Path("b").rename("away")
    source(git="fork.git", pin=pin)
    for flags in ([], ["--offline"]):
        (warning,) = cli("apply", "r.yaml", "--json", *flags).json["warnings"]
        assert "the submodule vendor/b is missing" in warning
        assert sources() == ["a", "deep", "top"]
    Path("away").rename("b")
    assert cli("apply", "r.yaml", "--json").json["warnings"] == []
    assert sources() == ["a", "b", "deep", "top"]


def test_a_missing_one_stops_what_needs_it(cli, pin):
    Path("b").rename("away")
    tree = Fetcher(Recorder()).fetch(load_recipe(source(git="fork.git", pin=pin, subdir="vendor")).source).tree
    with pytest.raises(SourceError, match="a package needs the submodule vendor/b"):
        tree.require_whole("a package")
    assert "could not be fetched" in cli("check", source(git="fork.git", pin=pin, subdir="vendor/b"), code=4).text
    # With the submodule merely empty, this deletion would pass for done.
    write(".", {"p.patch": "--- a/vendor/b/b.c\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n"})
    write(".", {"r.yaml": source(git="fork.git", pin=pin).read_text() + "patches: [p.patch]\n"})
    assert "vendor/b/b.c needs the submodule" in cli("check", "r.yaml", code=4).text


def test_an_address_that_would_run_a_program_is_not_followed(cli, repo):
    write(repo.path, {".gitmodules": '[submodule "x"]\npath = x\nurl = ext::touch ran\n'})
    repo.git("add", ".gitmodules")
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},x")
    repo.git("commit", "-qm", "a submodule")
    assert "is not a path, or a URL" in cli("check", source(git=repo.path, pin=repo.head)).text
    assert not list(Path().rglob("ran"))
