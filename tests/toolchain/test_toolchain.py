"""Finding, reading and choosing a ROCm."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import CHECKOUT, RULES, need, recipe, write
from rocm_stand_ins import data_files, installed_rocms, machine, rocm_folder

from patchkit import ToolchainError
from patchkit.ggml.gpus import FAMILIES, compact, expand_targets
from patchkit.support import process
from patchkit.toolchain import kernel_data
from patchkit.toolchain.discover import expected_toolchain
from patchkit.toolchain.hints import install_hint
from patchkit.toolchain.probe import proven_compiler

# With commands that do nothing, `apply --until preflight` ends well just after the toolchain is chosen.
NO_BUILD = "build: {commands: [['true']], outputs: a}\n"


def chosen(cli, *flags):
    return cli("apply", "r.yaml", "--until", "preflight", "--skip", "scan,preflight", "--json", *flags)


def test_doctor_proves_the_toolchain(cli, rocm):
    assert "compiles a kernel" in cli("doctor").text
    assert "ROCm 99 was asked for" in cli("doctor", "--rocm", "99", code=5).text


def test_the_list_has_both_versions_and_the_kernel_data(cli, any_rocm):
    listed = {found["rocm"]: found for found in cli("toolchain", "list", "--json").json["toolchains"]}
    found = listed[any_rocm.rocm]
    assert found["hip"].startswith(any_rocm.rocm[:4])
    assert int(found["hip"].split(".")[2]) > 10_000
    assert "gfx1100" in found["gpu_targets"]
    assert ("gfx1151" in found["gpu_targets"]) == any_rocm.rocm.startswith("7")
    assert found["bytes"] > 10**9


def test_nothing_is_downloaded_unasked(cli, fork, monkeypatch):
    installed_rocms(monkeypatch)
    assert "--install-toolchain" in cli("apply", recipe(fork, [RULES], "build: {gpu_targets: gfx1100}\n"), code=5).text
    assert "toolchain install" in cli("doctor", code=5).text
    assert not Path("cache/toolchains").exists()


@pytest.mark.parametrize(
    ("hip", "wanted", "said"),
    [("5.7", "6", "needs ROCm 6.1"), ("6.2", ">=6.10", ">=6.10 was asked for"), ("6.4", "6", "no HIP compiler")],
)
def test_an_unfit_rocm_path_is_refused(cli, fork, monkeypatch, hip, wanted, said):
    monkeypatch.setenv("ROCM_PATH", str(rocm_folder("rocm", hip)))
    shutil.rmtree("rocm/lib")
    recipe(fork, [RULES], f"build: {{gpu_targets: gfx1100, rocm: '{wanted}'}}\n")
    assert said in cli("apply", "r.yaml", code=5).text


def test_an_installed_rocm_is_found(rocm, tmp_path):
    """Inside the private root, its ROCm is the distribution's."""
    script = (
        "import sys; sys.path.insert(0, sys.argv[1]); from patchkit.toolchain import probe\n"
        "from patchkit.toolchain.providers import installed; from patchkit.events import Recorder\n"
        "found = installed.find(Recorder())[0]\n"
        "print(found.root, found.rocm, probe.hip_compiler(found))"
    )
    result = process.run(rocm.command(["python3", "-B", "-c", script, CHECKOUT], tmp_path, [CHECKOUT]))
    assert result.output.startswith(f"None {rocm.rocm[:3]}"), result.output
    assert result.output.endswith("clang++\n")


def test_a_folder_of_links_is_read_as_the_release_behind_it(cli, monkeypatch):
    core = rocm_folder("opt/rocm/core-10.0", "7.15", "10.0.0")
    for name in ("include", "lib"):
        (core.parent / name).symlink_to(f"core-10.0/{name}")
    installed_rocms(monkeypatch, core.parent, core)
    (found,) = cli("toolchain", "list", "--json").json["toolchains"]
    assert (found["rocm"], found["hip"], found["prefix"]) == ("10.0.0", "7.15.51831", str(core))


def test_rocm_sdk_is_waited_for_and_the_wait_is_named(cli, monkeypatch):
    script = write("path", {"rocm-sdk": f"#!/bin/sh\necho unpacking\necho {rocm_folder('sdk', '7.15', '10.0.0')}\n"})
    (script / "rocm-sdk").chmod(0o755)
    monkeypatch.setenv("PATH", f"{script.absolute()}:{os.environ['PATH']}")
    limits = {}
    run = process.run
    monkeypatch.setattr(process, "run", lambda c, timeout=None: run(c, limits.setdefault(c.argv[0], timeout)))
    said = cli("toolchain", "list").text
    assert "the first time, it unpacks" in said
    assert "ROCm 10.0.0 in" in said
    assert limits["rocm-sdk"] is None


def test_the_record_of_the_first_release_opens_and_a_damaged_one_is_passed_over(monkeypatch):
    installed_rocms(monkeypatch)
    rocm_folder("cache/toolchains/debian-forky/root/usr", "6.4")
    record = {"format": 1, "suite": "forky", "rocm": "6.4.3", "packages": {"hipcc": "6.4.3-1"}}
    write("cache/toolchains", {"debian-forky/toolchain.json": json.dumps(record), "x/toolchain.json": '{"rocm": 7}'})
    assert expected_toolchain("").rocm == "6.4.3"


def test_kernel_data_decides_and_then_the_one_in_use(cli, fork, monkeypatch):
    old = rocm_folder("old", "6.4", chips=["gfx1100"])
    new = rocm_folder("new", "7.2", chips=["gfx1100", "gfx1151"])
    recipe(fork, extra=NO_BUILD)
    installed_rocms(monkeypatch, old, new)
    assert chosen(cli, "--gpu-targets", "gfx1151").json["toolchain"]["rocm"] == "7.2"
    assert chosen(cli, "--gpu-targets", "gfx1100").json["toolchain"]["rocm"] == "6.4"
    installed_rocms(monkeypatch, new, old)
    assert chosen(cli, "--gpu-targets", "gfx1100").json["toolchain"]["rocm"] == "6.4"
    assert chosen(cli, "--gpu-targets", "gfx1100", "--rocm", "7").json["toolchain"]["rocm"] == "7.2"


def test_targets_that_cannot_work_are_named_before_the_build(cli, fork, monkeypatch):
    machine(monkeypatch, [])
    installed_rocms(monkeypatch, rocm_folder("rocm", "6.4", chips=["gfx1100"]))
    recipe(fork, extra=NO_BUILD.replace("{", "{unsupported_gpu_targets: {'gfx90a, gfx94X': Too wide.}, "))
    (warning,) = chosen(cli, "--gpu-targets", "gfx1100,gfx1201,gfx11-generic").json["warnings"]
    assert "no kernel data for gfx1201" in warning
    refused = cli("apply", "r.yaml", "--skip", "scan", "--gpu-targets", "gfx1100,gfx90a:xnack-,gfx942", code=2)
    assert "gfx90a:xnack-: Too wide." in refused.text
    assert "gfx942: Too wide." in refused.text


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


@pytest.mark.parametrize(
    ("folder", "release", "advice"),
    [
        ("rocm", "7.2.0", "install hipblas-dev rocblas-dev"),
        ("rocm", "10.0.0", "install amdrocm-blas-dev"),
        ("site-packages/sdk", "10.0.0", "rocm[libraries,devel]==10.0.0"),
    ],
)
def test_hipblas_is_to_come_from_where_rocm_did(cli, monkeypatch, folder, release, advice):
    need("apt-get")
    installed_rocms(monkeypatch, rocm_folder(folder, "7.2", release))
    shutil.rmtree(f"{folder}/include/hipblas")
    said = cli("doctor", code=5).text
    assert advice in said
    assert "libhipblas-dev" not in said


@pytest.mark.parametrize(("candidate", "is_advised"), [("5.2.3-8", False), ("(none)", False), ("6.4.3-5", True)])
def test_the_distributions_rocm_is_advised_only_where_it_is_new_enough(cli, monkeypatch, candidate, is_advised):
    need("apt-get")
    installed_rocms(monkeypatch)
    folder = write("path", {"apt-cache": f"#!/bin/sh\necho '  Candidate: {candidate}'\n"}).absolute()
    (folder / "apt-cache").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    assert ("libhipblas-dev" in cli("doctor", code=5).text) == is_advised


def test_a_library_that_refers_to_kpack_files_needs_them_too():
    need("cc")
    source = r"""__attribute__((used, section(".rocm_kpack_ref"))) static const char where[] =
        "\x81\xb2" "kpack_search_paths" "\x91\xd9\x22" "../.kpack/blas_lib_@GFXARCH@.kpack";"""
    packs = {f".kpack/blas_lib_{chip}.kpack": "" for chip in ("gfx1100", "gfx942")}
    write("rocm", data_files(["gfx1100", "gfx1151", "gfx942"]) | packs | {"blas.c": source})
    library = Path("rocm/lib/librocblas.so.5").absolute()
    assert kernel_data.served_targets(library.parent) == {"gfx1100", "gfx1151", "gfx942"}
    subprocess.run(["cc", "-shared", "rocm/blas.c", "-o", library], check=True)
    assert kernel_data.served_targets(library.parent) == {"gfx1100", "gfx942"}
    assert sorted(kernel_data.data_files(library, ["gfx942:xnack-"])) == [
        "../.kpack/blas_lib_gfx942.kpack",
        "rocblas/library/TensileLibrary_lazy_gfx942.dat",
    ]


def test_the_families_are_amds():
    from rocm_bootstrap.targets import ALL_SUB_FAMILIES

    theirs = [tuple(chip.name for chip in family.members if "-" not in chip.name) for family in ALL_SUB_FAMILIES]
    # AMD lists these two with their siblings, and ships no wheels for them.
    shipped = [tuple(chip for chip in members if chip not in ("gfx1013", "gfx1251")) for members in theirs]
    for members in FAMILIES.values():
        assert members in shipped


def test_amds_suffixes():
    assert expand_targets(["gfx110X-all"]) == FAMILIES["gfx110X"]
    assert expand_targets(["gfx110X-dgpu gfx94X-dcgpu"]) == ("gfx1100", "gfx1101", "gfx1102", "gfx942")
    assert compact(["gfx942", "gfx1200", "gfx1201"]) == ["gfx120X", "gfx942"]
    with pytest.raises(ValueError, match="not an AMD GPU target"):
        expand_targets(["gfx120X-igpu"])
