import pytest
from helpers import RULES, recipe, write

from patchkit.recipe.load import load_recipe
from patchkit.support.bundled import bundled_recipes
from patchkit.support.versions import in_range

HEAD = "patchkit: 1\nsource:\n  git: fork\n  pin: abc\n"


def test_values_keep_the_text_that_was_typed():
    text = HEAD.replace("abc", "0123456") + "build:\n  rocm: 6.10\n  cmake: {A: OFF, B: 1.10, C: no, D: ''}\n"
    loaded = load_recipe(write(".", {"r.yaml": text.replace("\n", "\r\n").encode("utf-16")}) / "r.yaml")
    assert (loaded.source.pin, loaded.build.rocm) == ("0123456", "6.10")
    assert loaded.build.cmake == {"A": "OFF", "B": "1.10", "C": "no", "D": ""}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (HEAD + "biuld: {}\n", "r.yaml:5: unknown key 'biuld'\nDid you mean 'build'?"),
        (HEAD + "  pin: def\n", "r.yaml:5: source: duplicate key 'pin' (first on line 4)"),
        (HEAD + "patches: one\n", "r.yaml:5: patches: expected a list"),
        (HEAD + "patches: [nowhere]\n", "r.yaml:5: patches: 'nowhere' does not exist"),
        (HEAD + "build: {variant: hipblass}\n", "Did you mean 'hipblas'?"),
        (HEAD + "build: {gpu_targets: [gfx11]}\n", "build.gpu_targets: 'gfx11' is not an AMD GPU target"),
        (HEAD + "build: {targets: [-t]}\n", "not a plain name"),
        (HEAD + "build: {cmake: {-P: x}}\n", "not the name of a CMake variable"),
        (HEAD + "name: ../out\n", "not usable as the name of a folder"),
        (HEAD + "  subdir: ../..\n", "source.subdir"),
        (HEAD + "  sha256: ab\n", "does not go with `git`"),
        (HEAD.replace("abc", "--upload-pack=x"), "may not start with '-'"),
        (HEAD.replace("abc", "a:refs/heads/b"), "not the name of a commit"),
        (HEAD.replace("fork", "--upload-pack=x"), "may not start with '-'"),
        (HEAD.replace("fork", "ssh://-oProxyCommand=x/y"), "may not start with '-'"),
        (HEAD.replace("fork", "ext::sh -c x"), "is not a path, or a URL"),
        (HEAD.replace(": 1", ": 2") + "novelty: 1\n", "Upgrade patchkit"),
        ("source: {}\n", "'patchkit' is missing"),
        ("patchkit: 1\nsource: {archive: a.tgz}\n", "'sha256' is missing"),
        (HEAD + "\tbuild:\n", "r.yaml:5: not valid YAML"),
        ("x: " + "[" * 5000, "nested deeper"),
        ("a: &a [1]\nb: [" + "*a, " * 200 + "]\n", "more aliases"),
        ("#" * 2**21, "larger than the limit"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_recipe(cli, text, said):
    write(".", {"r.yaml": text})
    outcome = cli("check", "r.yaml", "--json", code=2)
    assert said in outcome.text
    assert outcome.json["ok"] is False


def test_bundled_recipes_resolve_by_name():
    assert sorted(bundled_recipes()) == ["llama-cpp-python-rocm", "turboquant-rocm"]
    for name in ("turboquant-rocm", "recipes/turboquant-rocm.yaml"):
        loaded = load_recipe(name)
        assert loaded.patches == (RULES.resolve(), RULES.resolve().with_name("turboquant-kernels"))
        assert "llama-server" in loaded.build.targets
        assert not loaded.build.gpu_targets


@pytest.mark.parametrize(
    ("version", "wanted", "expected"),
    [
        ("6.4.3", "6.4", True),
        ("6.10", ">=6.9", True),
        ("6.4.3", "<=6.4", True),
        ("7.0", ">=6.1,<7", False),
        ("6.4", "!=6.4.*", False),
    ],
)
def test_version_ranges(version, wanted, expected):
    assert in_range(version, wanted) is expected


def test_where_gpu_targets_come_from(fork, monkeypatch):
    from patchkit.project.jobs import settle_job
    from patchkit.project.options import Options

    def settled(build, **flags):
        job = settle_job(load_recipe(recipe(fork, extra=f"build: {build}\n")), Options(**flags))
        return ",".join(job.build.gpu_targets), job.targets_from

    both = "{gpu_targets: gfx120X, default_gpu_targets: [gfx900]}"
    assert settled(both) == ("gfx1200,gfx1201", "gpu_targets in the recipe")
    monkeypatch.setenv("AMDGPU_TARGETS", "gfx90a:xnack-;gfx1030")
    assert settled(both) == ("gfx1030,gfx90a:xnack-", "the variable AMDGPU_TARGETS")
    assert settled(both, gpu_targets=["gfx1100"]) == ("gfx1100", "--gpu-targets")
