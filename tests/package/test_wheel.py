"""`--format wheel`, on a toy Python package around a toy ggml."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
from helpers import RULES, need, write
from packaging.utils import parse_wheel_filename
from smoke_helpers import compile_c, statuses

from patchkit.commands.demo import TOY as FORK

PYPROJECT = """
[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"

[project]
name = "toy-llama"
version = "1.0"

[tool.scikit-build]
wheel.py-api = "py3"
"""
WRAPPER = """
cmake_minimum_required(VERSION 3.21)
project(wrapper C)
add_subdirectory(vendor/toy)
install(TARGETS ggml-toy DESTINATION toy_llama/lib)
"""
TREE = """
cmake_minimum_required(VERSION 3.21)
project(toy C)
add_library(ggml-toy SHARED toy.c)
target_link_libraries(ggml-toy PRIVATE -Wl,--no-as-needed ${EXTRA})
"""
MODULE = """
import ctypes, os
library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "lib/libggml-toy.so"))

class Llama:
    def __init__(self, model_path, **settings):
        assert open(model_path, "rb").read(4) == b"GGUF"

    def __call__(self, prompt, **settings):
        return {"usage": {"completion_tokens": library.tokens()}}
"""
# getrandom came with glibc 2.25.
TOY = "#include <sys/random.h>\nint tokens(void) { char c; getrandom(&c, 1, 0);\nreturn 0; }\n"
WHEEL = ("--until", "package", "--format", "wheel", "--json")


@pytest.fixture
def package(repo):
    """Upstream generates no token, and `fix.patch` makes it generate three."""
    need("cmake", "ninja", "cc")
    files = {"pyproject.toml": PYPROJECT, "CMakeLists.txt": WRAPPER, "toy_llama/__init__.py": MODULE}
    repo.commit(files | {"vendor/toy/CMakeLists.txt": TREE, "vendor/toy/toy.c": TOY})
    write(
        ".",
        {"fix.patch": repo.diff({"vendor/toy/toy.c": TOY.replace("return 0", "return 3")}, "--relative=vendor/toy")},
    )

    def make(patches="[fix.patch]", cmake="{}"):
        source = f"{{git: {repo.path}, pin: {repo.head}, subdir: vendor/toy}}"
        text = f"patchkit: 1\nsource: {source}\npatches: {patches}\nbuild: {{variant: cpu, cmake: {cmake}}}\n"
        return write(".", {"r.yaml": text}) / "r.yaml"

    return make


def with_runtime():
    """A library of the machine's, in place of ROCm."""
    return f"{{EXTRA: {compile_c('sdk/libruntime.so', 'int x;', '-shared', '-Wl,-soname,libruntime.so')}}}"


def platforms(path):
    return {tag.platform for tag in parse_wheel_filename(Path(path).name)[3]}


def test_the_patched_package_generates_and_its_tag_says_that_it_needs_more_than_glibc(cli, package):
    outcome = cli("apply", package(cmake=with_runtime()), *WHEEL)
    assert outcome.check("wheel generation")["detail"] == "Llama generated 3 tokens"
    assert platforms(outcome.json["packages"][0]) == {"linux_x86_64"}
    assert "libruntime.so" in outcome.json["notices"][-1]


@pytest.mark.slow
def test_with_its_runtime_bundled_it_is_a_manylinux(cli, package):
    (wheel,) = cli("apply", package(cmake=with_runtime()), *WHEEL, "--bundle-rocm").json["packages"]
    assert platforms(wheel) == {"manylinux_2_25_x86_64"}
    with zipfile.ZipFile(wheel) as archive:
        assert "toy_llama/lib/libruntime.so" in archive.namelist()
        assert json.loads(archive.read("toy_llama-1.0.dist-info/manifest.json"))["patches"][0]["state"] == "applies"


@pytest.mark.slow
def test_a_wheel_that_generates_nothing_is_not_published(cli, package):
    outcome = cli("apply", package(patches="[]"), *WHEEL, code=7)
    assert statuses(outcome, "wheel") == {"wheel import": "passed", "wheel generation": "failed"}
    assert not list(Path(".patchkit/r/dist").iterdir())


@pytest.mark.slow
def test_a_rocm_wheel_is_built_in_the_toolchain_from_the_compiler_cache(cli, repo, rocm, monkeypatch, tmp_path):
    shutil.copytree(FORK, repo.path / "vendor/toy")
    module = MODULE.partition("class Llama")[0]
    files = {"pyproject.toml": PYPROJECT, "CMakeLists.txt": WRAPPER, "toy_llama/__init__.py": module}
    repo.commit({name: text.replace("ggml-toy", "ggml-hip") for name, text in files.items()})
    source = f"{{git: {repo.path}, pin: {repo.head}, subdir: vendor/toy}}"
    write(".", {"r.yaml": f"patchkit: 1\nsource: {source}\npatches: [{RULES}]\nbuild: {{gpu_targets: gfx1100}}\n"})
    monkeypatch.setenv("CCACHE_STATSLOG", str(tmp_path / "statistics"))
    outcome = cli("apply", "r.yaml", "--skip", "preflight", *WHEEL)
    of_the_wheel = {check["name"]: check["status"] for check in outcome.json["checks"] if check["job"] == "package"}
    assert of_the_wheel["code object gfx1100"] == of_the_wheel["wheel import"] == "passed"
    assert of_the_wheel["wheel generation"] == "skipped"
    assert platforms(outcome.json["packages"][0]) == {"linux_x86_64"}
    assert "cache_hit" in Path("statistics").read_text().partition("ggml-cuda.cu")[2].partition("#")[0]


def test_a_source_that_is_no_python_package_is_refused_before_the_build(cli, package, repo):
    repo.commit({"pyproject.toml": None})
    assert "needs a Python package" in cli("apply", package(), *WHEEL, code=2).text
    assert not Path(".patchkit/r/build").exists()
