import json
import os
import shutil
from pathlib import Path

import hypothesis
import pytest
from helpers import CHECKOUT, Outcome, Repo, missing
from simulated import CHECK_TOOL, HIP_CMAKE

from patchkit.cli.main import run
from patchkit.commands.demo import TOY
from patchkit.support.cache import cache_root
from patchkit.support.versions import in_range
from patchkit.toolchain.discover import expected_toolchain
from patchkit.toolchain.store import records

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("PATCHKIT_TEST_EXAMPLES", "150")),
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

USER_CACHE = cache_root()
HEAVY_FIXTURES = {"rocm", "rocm6", "any_rocm", "user_cache", "llama", "conda_bin", "built"}
HEAVY_FILES = ("test_toolchain_install", "test_wheel", "test_build.py")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the opt-in tests, a full HIP build among them")
    parser.addoption("--fast", action="store_true", help="run only the tests that need no ROCm and no download")


def is_wanted(item, config):
    if "slow" in item.keywords:
        return config.getoption("--slow")
    if config.getoption("--fast"):
        return HEAVY_FIXTURES.isdisjoint(item.fixturenames) and not item.path.name.startswith(HEAVY_FILES)
    return True


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item, config)])
    items[:] = [item for item in items if is_wanted(item, config)]


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has a folder and a cache of its own, and sees nothing of the CI system around it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATCHKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATCHKIT_DEBUG", "1")
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "GPU_TARGETS", "AMDGPU_TARGETS", "CCACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    for name in ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATCHKIT_AMD_INDEX", str(tmp_path / "no-index"))  # so that no test reaches AMD's


@pytest.fixture
def cli(capsys):
    def call(*arguments, code=0):
        capsys.readouterr()
        found = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert found == code, out + err
        return Outcome(
            out + err, json.loads(out) if "--json" in arguments or (arguments[0] == "matrix" and not code) else {}
        )

    return call


@pytest.fixture
def user_cache(monkeypatch):
    """The real sources and the toolchain are too large to fetch for each test."""
    monkeypatch.setenv("PATCHKIT_CACHE", str(USER_CACHE))


def only_toolchain(version, cache):
    """Makes this one of the user's toolchains the only one in `cache`, beside empty compiler and preflight caches."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATCHKIT_CACHE", str(USER_CACHE))
        folders = [folder for folder, record in records().items() if in_range(record.rocm, version)]
    (cache / "toolchains").mkdir(parents=True, exist_ok=True)
    for folder in folders[:1]:
        (cache / "toolchains" / folder.name).symlink_to(folder)
    (USER_CACHE / "probes").mkdir(parents=True, exist_ok=True)
    (cache / "probes").symlink_to(USER_CACHE / "probes")
    return expected_toolchain(version) or missing(f"ROCm {version} (patchkit toolchain install --rocm {version})")


@pytest.fixture
def rocm(tmp_path):
    """The real ROCm 7."""
    return only_toolchain("7", tmp_path / "cache")


@pytest.fixture
def rocm6(tmp_path):
    return only_toolchain("6.4", tmp_path / "cache")


@pytest.fixture(params=["7", "6.4"])
def any_rocm(request, tmp_path):
    """Runs the test once with each."""
    return only_toolchain(request.param, tmp_path / "cache")


@pytest.fixture
def warm_rocm(rocm, tmp_path, tmp_path_factory):
    """For tests that count no hits: they share a compiler cache, so that the toy's unchanged files compile once."""
    shared = tmp_path_factory.getbasetemp() / "ccache"
    shared.mkdir(exist_ok=True)
    (tmp_path / "cache/ccache").symlink_to(shared)
    return rocm


@pytest.fixture
def shared_simulator(tmp_path, tmp_path_factory):
    """A folder that outlasts the test. It holds the simulator's cache, so that its runtime compiles once."""
    shared = tmp_path_factory.getbasetemp() / "simulator"
    (shared / "cache").mkdir(parents=True, exist_ok=True)
    (tmp_path / "cache").mkdir(exist_ok=True)
    (tmp_path / "cache/simulator").symlink_to(shared / "cache")
    return shared


@pytest.fixture(scope="session")
def llama():
    """The real llama.cpp tree, read only."""
    from releases import release

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATCHKIT_CACHE", str(USER_CACHE))
        return release()


@pytest.fixture
def fork(tmp_path):
    """The toy fork with its two faults, as a git repository."""
    shutil.copytree(TOY, tmp_path / "fork")
    repo = Repo(tmp_path / "fork")
    repo.commit()
    return repo


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "upstream")


@pytest.fixture
def conda_bin():
    import sys

    folder = Path(sys.prefix, "conda/bin")
    return folder if folder.is_dir() else missing("conda-forge's programs (scripts/test installs them with micromamba)")


@pytest.fixture
def checked_fork(fork, warm_rocm):
    """The toy fork with a program that runs kernels. `simulated.SETTINGS` has the commands for it."""
    source = (CHECKOUT / "tests/fixtures/gpu/toy-check.cu").read_text()
    fork.commit({HIP_CMAKE: (fork.path / HIP_CMAKE).read_text() + CHECK_TOOL, "ggml/src/ggml-hip/toy-check.cu": source})
    return fork
