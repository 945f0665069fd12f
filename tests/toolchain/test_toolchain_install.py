"""What is installed, and what is not. AMD's index is a stand-in on loopback, read by the real pip."""

import os
import shutil
from pathlib import Path

import pytest
from helpers import need, recipe, serving, write
from rocm_stand_ins import COMPILER, amd_release, debian_lists, installed_rocms, machine, rocm_folder, wheel

from patchkit.toolchain.model import Toolchain
from patchkit.toolchain.providers.debian import apt, provider, readiness

NO_BUILD = "build: {commands: [['true']], outputs: a}\n"
APPLY = ["apply", "r.yaml", "--until", "preflight", "--skip", "scan,preflight", "--install-toolchain", "--json"]
SUITES = {
    "forky": ("6.4.3", "gfx1100"),
    "sid": ("6.4.4", "gfx1100"),
    "experimental": ("7.2.4", "gfx1100 gfx1151"),
}


class Started(BaseException):
    """In place of the minutes that mmdebstrap takes. scripts/test runs the real one, for both versions."""


@pytest.fixture
def debian(monkeypatch):
    """Serves the lists of `SUITES`, on a machine with no ROCm and no card."""
    need("mmdebstrap", "bwrap")

    def bootstrap(root, suite, *others):
        raise Started(suite)

    machine(monkeypatch, [])
    installed_rocms(monkeypatch)
    debian_lists("mirror", **SUITES)
    monkeypatch.setattr(provider, "bootstrap", bootstrap)
    monkeypatch.setattr(readiness, "NEEDED_BYTES", 0)
    with serving("mirror") as (address, asked):
        monkeypatch.setattr(apt, "host_mirror", lambda: f"http://{address}")
        yield asked


@pytest.fixture
def amd(monkeypatch):
    amd_release("index", "7.14.1", "7.14", ["gfx1100"])
    amd_release("index", "10.0.0", "7.15", ["gfx1100", "gfx1153"])
    amd_release("index", "10.1.0rc1", "7.16", ["gfx1100", "gfx1153"])
    with serving("index") as (address, asked):
        monkeypatch.setenv("PATCHKIT_AMD_INDEX", f"http://{address}/")
        yield asked


@pytest.mark.parametrize(
    ("suites", "flags", "expected"),
    [
        ({}, [], "experimental"),
        ({}, ["--rocm", "6.4"], "forky"),
        ({"sid": ("7.2.1", "gfx1100")}, [], "sid"),
        ({"sid": ("7.2.1", "gfx1100")}, ["--gpu-targets", "gfx1151"], "experimental"),
        ({"forky": ("7.1.0", "gfx1100"), "experimental": ("10.0.0", "gfx1100")}, [], "forky"),
    ],
)
def test_debians_rocm_comes_from_whichever_suite_has_it(cli, debian, suites, flags, expected):
    debian_lists("mirror", **suites)
    with pytest.raises(Started, match=expected):
        cli("toolchain", "install", *flags)
    assert not list(Path("cache").glob("toolchains/*"))


def test_one_that_fits_is_kept_unless_another_has_the_kernel_data(cli, fork, debian, monkeypatch):
    installed_rocms(monkeypatch, rocm_folder("rocm", "6.4", chips=["gfx1100"]))
    recipe(fork, extra=NO_BUILD)
    assert cli(*APPLY, "--gpu-targets", "gfx1100").json["toolchain"]["rocm"] == "6.4"
    assert not debian
    assert "so none is installed" in cli(*APPLY, "--gpu-targets", "gfx1013").text
    assert "so none is installed" in cli(*APPLY, "--gpu-targets", "gfx1151", "--rocm", "6.4").text
    with pytest.raises(Started, match="experimental"):
        cli(*APPLY, "--gpu-targets", "gfx1151")
    write("rocm", {"lib/llvm/bin/clang++": COMPILER + 'case "$*" in *gfx1999*) echo invalid target ID; exit 1; esac\n'})
    assert "does not know one of the GPU targets" in cli(*APPLY, "--gpu-targets", "gfx1999", code=5).text


def test_what_could_not_help_is_not_installed(cli, fork, debian, amd, monkeypatch):
    recipe(fork, extra=NO_BUILD)
    said = cli(*APPLY, "--gpu-targets", "gfx1100", "--rocm", "9", code=5).text
    assert "no ROCm from debian fits 9; it has 7.2.4, 6.4.3" in said
    assert "no ROCm from amd fits 9; it has 10.0.0, 7.14.1" in said
    assert "HSA_OVERRIDE_GFX_VERSION=11.0.0" in cli(*APPLY, "--gpu-targets", "gfx1103", code=5).text
    debian.clear()
    assert (
        "without --offline" in cli(*APPLY, "--gpu-targets", "gfx1100", "--offline", "--source", fork.path, code=5).text
    )
    monkeypatch.setenv("ROCM_PATH", str(rocm_folder("rocm", "5.7")))
    assert "unset ROCM_PATH" in cli(*APPLY, "--gpu-targets", "gfx1100", code=5).text
    assert not debian
    assert not Path("cache/toolchains").exists()


def test_amds_wheels_are_taken_for_a_chip_that_debian_lacks_and_gain_others(cli, fork, debian, amd, monkeypatch):
    need("cmake", "ninja", "ccache")
    # A placeholder, as PyPI has, which pip would prefer for its later tag.
    wheel("pypi", "rocm-sdk-devel", "10.0.0+placeholder")
    settings = f"[global]\nextra-index-url = {Path('pypi').absolute().as_uri()}\n"
    settings += f"find-links = {Path('pypi/rocm-sdk-devel').absolute()}\n"
    monkeypatch.setenv("PIP_CONFIG_FILE", str(write(".", {"pip.conf": settings}).absolute() / "pip.conf"))
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    write("cache/toolchains/amd-10.0.0", {"bin/pip": "left by a killed install"})
    recipe(fork, extra=NO_BUILD)
    first = cli(*APPLY, "--gpu-targets", "gfx1153").json
    assert (first["toolchain"]["rocm"], first["toolchain"]["hip"]) == ("10.0.0", "7.15.51831")
    assert not first["warnings"]
    cli(*APPLY, "--gpu-targets", "gfx1100")
    (listed,) = cli("toolchain", "list", "--json").json["toolchains"]
    assert listed["gpu_targets"] == ["gfx1100", "gfx1153"]
    amd.clear()
    assert cli("toolchain", "install", "--json").json["toolchain"]["rocm-sdk-devel"] == "10.0.0"
    assert not amd


@pytest.mark.slow
def test_a_failed_pip_leaves_nothing(cli, amd):
    shutil.rmtree("index/rocm-sdk-devel")
    assert "rocm-sdk-devel==7.14.1" in cli("toolchain", "install", "--from", "amd", "--rocm", "7", code=5).text
    assert not list(Path("cache/toolchains").iterdir())


def test_a_good_rocm_gets_the_build_tools_that_it_lacks(cli, fork, debian, monkeypatch):
    """As in AMD's container images. The tools are the real ones, from PyPI and from apt."""
    need("apt-get", "c++")
    installed_rocms(monkeypatch, rocm_folder("rocm", "7.0", chips=["gfx1100"]))
    Path("path").mkdir()
    for program in Path("/usr/bin").iterdir():
        if program.name not in ("cmake", "ninja", "ccache"):
            Path("path", program.name).symlink_to(program)
    monkeypatch.setenv("PATH", os.path.abspath("path"))
    recipe(fork, extra=NO_BUILD)
    assert "not installed: cmake, ninja" in cli(*APPLY[:-2], "--gpu-targets", "gfx1100", code=5).text
    cli(*APPLY, "--gpu-targets", "gfx1100")
    assert not debian
    for tool in ("cmake", "ninja", "ccache"):
        assert Toolchain().which(tool) == os.path.abspath(f"cache/toolchains/tools/bin/{tool}")


def test_install_checks_before_it_downloads(cli, monkeypatch):
    need("mmdebstrap", "bwrap")
    assert "keyring" in cli("toolchain", "install", "--keyring", "absent.gpg", code=5).text
    monkeypatch.setattr(readiness, "NEEDED_BYTES", 10**18)
    assert "GB free" in cli("toolchain", "install", code=5).text


@pytest.mark.parametrize(("vendor", "said"), [("debian", "Ubuntu mirror does not work"), ("amd", "no release of ROCm")])
def test_a_mirror_without_rocm(cli, vendor, said):
    need("mmdebstrap", "bwrap")
    with serving(".") as (address, _):
        mirror = f"http://me:hunter2@{address}/ubuntu"
        outcome = cli("toolchain", "install", "--from", vendor, "--mirror", mirror, "-v", code=5)
    assert said in outcome.text
    assert "hunter2" not in outcome.text
    assert not list(Path("cache").glob("toolchains/*"))
