"""Finding and installing ROCm. No AMD card is at hand, so cards are files laid out as the kernel's."""

import shutil
from pathlib import Path

import pytest
from helpers import RULES, need, recipe, serving, write

from patchkit import ToolchainError
from patchkit.support import process
from patchkit.toolchain import cards
from patchkit.toolchain.hints import install_hint
from patchkit.toolchain.probe import proven_compiler
from patchkit.toolchain.providers import installed
from patchkit.toolchain.providers.debian import readiness


def rocm_folder(name, major, minor):
    header = f"#define HIP_VERSION_MAJOR {major}\n#define HIP_VERSION_MINOR {minor}\n"
    return write(
        name, {"include/hip/hip_version.h": header, "include/hipblas/hipblas.h": "", "include/rocblas/rocblas.h": ""}
    ).absolute()


def machine(monkeypatch, versions, devices=("dev/kfd", "dev/dri/renderD128")):
    nodes = {
        f"sys/class/kfd/kfd/topology/nodes/{n}/properties": f"gfx_target_version {v}\ndrm_render_minor 128\n"
        for n, v in enumerate([0, *versions])
    }
    monkeypatch.setattr(cards, "MACHINE", write("machine", nodes | dict.fromkeys(devices, "")).absolute())


def test_doctor_proves_the_toolchain(cli, rocm):
    assert "compiles a kernel" in cli("doctor").text
    assert "ROCm 99 was asked for" in cli("doctor", "--rocm", "99", code=5).text


def test_nothing_is_downloaded_unasked(cli, fork, monkeypatch):
    monkeypatch.setattr(installed, "_prefixes", lambda recorder: iter(()))
    monkeypatch.delenv("ROCM_PATH", raising=False)
    assert "--install-toolchain" in cli("apply", recipe(fork, [RULES], "build: {gpu_targets: gfx1100}\n"), code=5).text
    assert "toolchain install" in cli("doctor", code=5).text
    assert not Path("cache/toolchains").exists()


@pytest.mark.parametrize(
    ("version", "wanted", "said"),
    [((5, 7), "6", "needs ROCm 6.1"), ((6, 2), ">=6.10", ">=6.10 was asked for"), ((6, 4), "6", "no HIP compiler")],
)
def test_an_unfit_rocm_path_is_refused(cli, fork, monkeypatch, version, wanted, said):
    monkeypatch.setenv("ROCM_PATH", str(rocm_folder("rocm", *version)))
    assert (
        said in cli("apply", recipe(fork, [RULES], f"build: {{gpu_targets: gfx1100, rocm: '{wanted}'}}\n"), code=5).text
    )


def test_an_installed_rocm_is_found_and_used(fork, rocm, tmp_path):
    """Inside the private root, its ROCm is the distribution's."""
    script = (
        "import sys; sys.path.insert(0, sys.argv[1]); from patchkit.toolchain import probe\n"
        "from patchkit.toolchain.providers import installed; from patchkit.events import Recorder\n"
        "found = installed.find(Recorder())[0]\n"
        "print(found.root, found.rocm, probe.hip_compiler(found))"
    )
    checkout = RULES.parent.parent
    result = process.run(rocm.command(["python3", "-B", "-c", script, checkout], tmp_path, [checkout]))
    assert result.output.startswith(f"None {rocm.rocm[:3]}"), result.output
    assert result.output.endswith("clang++\n")


def test_the_probe_names_what_is_wrong(rocm, monkeypatch):
    with pytest.raises(ToolchainError, match="does not know one of the GPU targets"):
        proven_compiler(rocm, ("gfx1999",))
    for flags, cause in (
        ("+-nostdinc++", r"C\+\+ library headers"),
        ("+--rocm-device-lib-path=/nowhere", "device library"),
    ):
        monkeypatch.setenv("CCC_OVERRIDE_OPTIONS", flags)
        with pytest.raises(ToolchainError, match=cause):
            proven_compiler(rocm, ("gfx1100",), use_memory=False)


def test_install_checks_before_it_downloads(cli, monkeypatch):
    need("mmdebstrap", "bwrap")
    assert "keyring" in cli("toolchain", "install", "--keyring", "absent.gpg", code=5).text
    monkeypatch.setattr(readiness, "NEEDED_BYTES", 10**18)
    assert "GB free" in cli("toolchain", "install", code=5).text


def test_a_mirror_without_the_suite(cli):
    need("mmdebstrap", "bwrap")
    with serving(".") as (address, _):
        outcome = cli("toolchain", "install", "--mirror", f"http://me:hunter2@{address}/ubuntu", "-v", code=5)
    assert "Ubuntu mirror will not do" in outcome.text
    assert "hunter2" not in outcome.text
    assert not list(Path("cache").glob("toolchains/*"))


@pytest.mark.parametrize(
    ("manager", "expected"),
    [
        ("apt-get", "apt-get install ninja-build g++"),
        ("dnf", "dnf install ninja-build gcc-c++"),
        ("pacman", "pacman -S --needed ninja gcc"),
    ],
)
def test_install_hints(monkeypatch, manager, expected):
    monkeypatch.setattr(shutil, "which", lambda name: name == manager)
    assert install_hint(["ninja", "c++"]) == f"Run: sudo {expected}"


def test_discrete_cards_come_before_integrated_ones(monkeypatch):
    machine(monkeypatch, [100306, 90010])
    assert cards.present_targets() == ("gfx90a",)
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", "10.3.0")
    assert cards.present_targets() == ("gfx1030",)


def test_an_unusable_card_is_reported_before_the_build(cli, fork, rocm, monkeypatch):
    machine(monkeypatch, [100301], devices=["dev/dri/renderD128"])
    recipe(fork, [RULES], "build: {default_gpu_targets: gfx1100}\n")
    outcome = cli("apply", "r.yaml", "--require-gpu", code=5)
    assert "GPU targets: gfx1031 (from the GPUs present)" in outcome.text
    assert "--device /dev/kfd" in outcome.text
    assert "HSA_OVERRIDE_GFX_VERSION=10.3.0" in outcome.text
    assert not Path(".patchkit/r/build").exists()


def test_with_no_target_there_is_no_guess(cli, fork, monkeypatch):
    machine(monkeypatch, [])
    assert "no GPU target is named" in cli("apply", recipe(fork, [RULES], "build: {}\n"), code=2).text
