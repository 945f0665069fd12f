"""patchkit as a package: installing it, starting it, and its layers."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import CHECKOUT, Repo, write


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_installed_outside_the_checkout(user_cache, llama, way):
    """The dependencies are borrowed from the running environment."""
    for folder in ("patchkit", "recipes", "patches"):
        shutil.copytree(CHECKOUT / folder, f"copy/{folder}", ignore=shutil.ignore_patterns("__pycache__"))
    repo = Repo("copy")
    repo.commit({name: (CHECKOUT / name).read_bytes() for name in ("pyproject.toml", "README.md")})
    requirement = f"git+file://{repo.path}"
    if way == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", "dist", "copy"], check=True, capture_output=True)
        (requirement,) = Path("dist").glob("*.whl")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", "site", requirement], check=True
    )
    shutil.rmtree("copy")

    def installed(*arguments):
        start = "import sys; sys.path.insert(0, 'site'); import patchkit.cli.main as m\n"
        start += "assert '/site/' in m.__file__; m.main()"
        return subprocess.run([sys.executable, "-c", start, *arguments], capture_output=True, text=True)

    assert installed("apply", "llama-cpp-python-rocm", "--until", "patch").stdout.count("not needed") == 2
    assert Path(".patchkit/llama-cpp-python-rocm/src/CMakeLists.txt").exists()
    assert installed("demo").returncode == 0


def test_the_demo(cli):
    text = cli("demo").text
    assert [text.count(f"  {state} ") for state in ("applies", "stale", "retired")] == [3, 1, 2]
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("arguments", [["--help"], ["patch", ".", "p.patch"]])
def test_a_quick_start_loads_nothing_heavy(arguments):
    write(".", {"p.patch": "--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+x\n"})
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "patchkit", *arguments], capture_output=True, text=True, check=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"git", "numpy", "yaml", "rich", "requests"}


def test_bad_usage_still_gives_json(cli):
    assert "--untill" in cli("apply", "x", "--untill", "patch", "--json", code=2).json["error"]
