"""`--bundle-rocm`."""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from helpers import CHECKOUT, RULES, need, recipe, write
from simulated import SETTINGS
from smoke_helpers import compile_c

from patchkit.package.contents import runtime_files
from patchkit.toolchain.model import Toolchain
from patchkit.toolchain.providers.debian import apt

# From ROCm 7.13, a library names its kernels' files in a section of MessagePack.
BLAS = r"""
__attribute__((used, section(".rocm_kpack_ref"))) static const char paths[] =
    "\x81\xb2" "kpack_search_paths" "\x91\xd9\x22" "../.kpack/blas_lib_@GFXARCH@.kpack";
int blas(void) { return 0; }
"""
MAIN = "int blas(void);\nint main(void) { return blas(); }\n"


@pytest.fixture
def blas():
    """A stand-in for a ROCm of AMD's, with data for two targets."""
    for target in ("gfx1100", "gfx1201"):
        write("rocm", {f".kpack/blas_lib_{target}.kpack": "", f"lib/rocblas/library/TensileLibrary_{target}.dat": ""})
    return compile_c("rocm/lib/librocblas.so.5", BLAS, "-shared", "-fPIC", "-Wl,-soname,librocblas.so.5")


def unpacked(outcome):
    with tarfile.open(outcome.json["packages"][0]) as archive:
        archive.extractall("elsewhere", filter="data")
    (top,) = Path("elsewhere").iterdir()
    return top, json.loads((top / "manifest.json").read_text())


def test_the_data_of_the_targets_lies_where_the_library_looks_for_it(blas, tmp_path):
    compile_c("bin/speak", MAIN, blas, f"-Wl,-rpath,{blas.parent}")
    assert set(runtime_files(tmp_path / "bin", Toolchain(), ("gfx1100",))) == {
        "bin/librocblas.so.5",
        "bin/rocblas/library/TensileLibrary_gfx1100.dat",
        ".kpack/blas_lib_gfx1100.kpack",
    }


def test_a_bundle_runs_where_the_runtime_is_not_installed(cli, repo, blas):
    need("cmake", "ninja")
    project = "cmake_minimum_required(VERSION 3.14)\nproject(t C)\nadd_executable(speak main.c)\n"
    repo.commit({"CMakeLists.txt": f"{project}target_link_libraries(speak {blas})\n", "main.c": MAIN})
    flags = ["--variant", "cpu", "--until", "package", "--bundle-rocm", "--json"]
    top, manifest = unpacked(cli("apply", recipe(repo), *flags))
    assert (manifest["bundles_rocm"], manifest["runtime"]) == (True, ["librocblas.so.5"])

    (top / "bin/librocblas.so.5").rename("taken-out")
    assert "which is outside it" in cli("smoke", top, code=7).text
    Path("taken-out").rename(top / "bin/librocblas.so.5")
    shutil.rmtree("rocm")
    subprocess.run([top / "bin/speak"], check=True)
    cli("smoke", top)


@pytest.mark.slow
def test_a_bundle_of_the_real_rocm_passes_its_own_test(cli, fork, warm_rocm):
    flags = ["--gpu-targets", "gfx1100", "--variant", "hipblas", "--until", "package", "--bundle-rocm", "--json"]
    _, manifest = unpacked(cli("apply", recipe(fork, [RULES]), "--skip", "preflight", *flags))
    assert {"libamdhip64", "libamd_comgr"} <= {name.partition(".")[0] for name in manifest["runtime"]}


@pytest.mark.slow
def test_the_manuals_containerfile_builds_and_runs(cli, checked_fork, tmp_path):
    """The base image is made here from Debian's packages, so that no registry is needed. It has no ROCm."""
    need("buildah", "mmdebstrap")
    recipe(checked_fork, [RULES], SETTINGS)
    (package,) = cli("apply", "r.yaml", "--until", "package", "--bundle-rocm", "--json").json["packages"]
    options = [f"--aptopt={option}" for option in apt.host_options()]
    subprocess.run(["mmdebstrap", "--variant=essential", *options, "sid", "base.tar", apt.host_mirror()], check=True)

    def buildah(*arguments, check=True):
        store = ["--root", tmp_path / "images", "--runroot", tmp_path / "run", "--storage-driver", "vfs"]
        env = os.environ | {"BUILDAH_ISOLATION": "chroot"}
        result = subprocess.run(["buildah", *store, *arguments], env=env, capture_output=True, text=True)
        assert result.returncode == 0 or not check, result.stderr
        return (result.stdout + ("" if check else result.stderr)).strip()

    base = buildah("from", "scratch")
    buildah("add", base, "base.tar", "/")
    buildah("commit", base, "localhost/base")
    file = CHECKOUT / "docs/Containerfile"
    buildah("build", "--pull-never", "--build-arg=BASE=localhost/base", "-f", file, "-t", "toy", Path(package).parent)
    container = buildah("from", "--pull-never", "localhost/toy")
    assert "/opt/" in next(
        line for line in buildah("run", container, "ldd", "/opt/bin/toy-check").splitlines() if "amdhip" in line
    )
    # The bundled runtime starts, and answers that the container has no card.
    assert "hipErrorNoDevice" in buildah("run", container, "sh", "-c", "AMD_LOG_LEVEL=3 toy-check count", check=False)
