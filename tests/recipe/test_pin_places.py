"""A pin that is kept outside the recipe is read, and rewritten with every other byte kept."""

from pathlib import Path

import pytest
from archives import source
from helpers import Repo, write

from patchkit.errors import UsageError
from patchkit.events import Recorder
from patchkit.recipe.load import load_recipe

VARIABLES = [
    ("Makefile", "# V?=old\nOTHER_V?=x\nV?=@\nV_2 = y\nall:\n\tgit checkout $(V)\n"),
    ("Makefile", "export V := @  # why\nall:\n\tmake \\\n\tV=$(V) \\\n\tall\n"),
    ("a.mk", "ifdef A\n  V = @\nelse\n  override V ::= @\nendif"),
    ("build.sh", "#!/bin/sh\nreadonly V='@'; echo $V\n"),
    ("build.sh", 'V="${V:-@}"\nexport V\n'),
    ("build.sh", ': "${V:=@}"\n'),
    (".env", "A=1\nV=@"),
    ("Dockerfile", "ARG V=@\nFROM base\nARG V\nENV V=${V}\n"),
    ("CMakeLists.txt", '#[[\nset(V old)\n]]\nset(A "#")\nSET( V # why\n  "@" CACHE STRING "the pin")\n'),
    ("pin.cmake", "if(NOT V)\n  set(V @)\nendif()\nset(V ${V} PARENT_SCOPE)\n"),
]


def read(pin, **keys):
    return load_recipe(source(**keys, pin=pin)).source


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize(("name", "template"), VARIABLES)
def test_a_variable(name, template, ending):
    template = template.replace("\n", ending)
    write(".", {name: template.replace("@", "0123abc")})
    found = read(f"{{file: {name}, variable: V}}", git="fork")
    assert found.pin == "0123abc"
    assert found.pin_place.file_edits("v2.0") == {Path(name).resolve(): template.replace("@", "v2.0").encode()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("template", ["@", "@\n", "# The pin.\r\n\r\n  @  # a tag\r\n"])
def test_a_file_of_its_own(template, encoding):
    write(".", {"VERSION": template.replace("@", "b100").encode(encoding)})
    found = read("{file: VERSION}", pypi="toy")
    assert found.pin == "b100"
    assert list(found.pin_place.file_edits("b2").values()) == [template.replace("@", "b2").encode(encoding)]


@pytest.mark.parametrize(
    ("text", "pin", "said"),
    [
        ("W = a\n", "{file: Makefile, variable: V}", "Makefile does not set V"),
        ("V = a\nV = b\n", "{file: Makefile, variable: V}", "Makefile:2: V is set to both 'a' and 'b'"),
        ("V = $(shell cat x)\n", "{file: Makefile, variable: V}", "'$(shell cat x)' is not a plain"),
        ("V = a b\n", "{file: Makefile, variable: V}", "'a b' is not a plain"),
        ("V = a\nV += b\n", "{file: Makefile, variable: V}", "Makefile:2: '+= b' is not a plain"),
        ("V =\n", "{file: Makefile, variable: V}", "'' is not a plain"),
        ("a\nb\n", "{file: Makefile}", "has 2 lines"),
        ("V=a\n", "{file: Makefile}", "`variable`"),
        ("", "{file: nowhere}", "'nowhere' is not a file"),
        ("", "{variable: V}", "exactly one of file and submodule"),
        ("", "{submodule: Makefile}", "is not a submodule"),
    ],
)
def test_a_pin_that_cannot_be_read(cli, text, pin, said):
    write(Repo(".").path, {"Makefile": text})
    outcome = cli("check", source(git="fork", pin=pin), code=2)
    assert "r.yaml:4" in outcome.text
    assert said in outcome.text


def test_a_tag_cannot_put_a_command_into_the_file():
    write(".", {"Makefile": "V = a\n"})
    with pytest.raises(UsageError, match="cannot be written safely"):
        read("{file: Makefile, variable: V}", git="fork").pin_place.file_edits("v$(id)")


def test_a_submodule(cli, repo, monkeypatch):
    old = repo.commit({"f": "one"})
    project = Repo("project")
    project.git("submodule", "add", "../upstream", "vendor/fork")
    project.commit({"recipes/r.yaml": "patchkit: 1\nsource:\n  pin: {submodule: ../vendor/fork}\n"})
    new = repo.commit({"f": "two"})
    write(project.path, {"vendor/fork/f": "the user's edit"})
    monkeypatch.setenv("GIT_INDEX_FILE", "/the/index/of/a/calling/hook")
    assert cli("check", "project/recipes/r.yaml", "--json").json["pin"] == old

    place = load_recipe("project/recipes/r.yaml").source.pin_place
    assert place.file_edits(new) == {}
    place.stage(new, Recorder())
    assert cli("check", "project/recipes/r.yaml", "--json").json["pin"] == new
    assert project.git("diff", "--cached", "--name-only") == "vendor/fork"
    assert (project.path / "vendor/fork/f").read_text() == "the user's edit"
