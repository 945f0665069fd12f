"""Facts about AMD's chips, ROCm's releases and a tree's layout."""

import pytest
from helpers import write

from patchkit.ggml import gpus
from patchkit.ggml.layout import Layout, find_layout, hip_macro
from patchkit.ggml.options import compiles_hip_as_cxx
from patchkit.ggml.rocm import Rocm, declared_in, hip_name
from patchkit.support.trees import Folder


def test_a_chips_name_and_number():
    assert [gpus.override_version(chip) for chip in ("gfx90a", "gfx1151", "gfx11af")] == [
        "9.0.10",
        "11.5.1",
        "11.10.15",
    ]
    assert [gpus.family(target) for target in ("gfx1151", "gfx90a:xnack-")] == ["gfx115", "gfx90a"]
    assert gpus.one_per_family(["gfx1101", "gfx1100", "gfx908", "gfx906"]) == ["gfx1100", "gfx906", "gfx908"]
    assert gpus.compact(["gfx1200", "gfx1201", "gfx942", "gfx1100"]) == ["gfx1100", "gfx120X", "gfx942"]
    assert gpus.chips_named_in("a_gfx120X_gfx90a_gfx9-4-generic") == {
        "gfx1200",
        "gfx1201",
        "gfx90a",
        "gfx942",
        "gfx950",
    }


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (">=6.1", Rocm()),
        ("<5", Rocm()),
        (">=6.3", Rocm("7.2", oldest="6.3")),
        (">=6.4.1,<7.1", Rocm("7.0", oldest="6.4.1")),
        ("6.4", Rocm("6.4")),
        (">=10", Rocm("10.0")),
    ],
)
def test_the_ends_of_a_range(wanted, expected):
    assert Rocm.of_range(wanted) == expected


@pytest.mark.parametrize(
    ("version", "hip", "generations"),
    [
        (None, None, ("6.4", "7.2")),
        ("6.4.3", (6, 4, 99_999), ("6.4",)),
        ("6.5", (6, 5, 99_999), ("7.2",)),
        ("7", None, ("7.2",)),
        ("7.11", (7, 2, 99_999), ("7.2",)),
        ("10.0", (7, 15, 99_999), ("7.2",)),
    ],
)
def test_hips_version_in_a_release(version, hip, generations):
    assert (Rocm(version).hip_version, Rocm(version).generations) == (hip, generations)


def test_installed_headers_have_the_last_word():
    version = "".join(
        f"#define HIP_VERSION_{part} {number}\n" for part, number in (("MAJOR", 6), ("MINOR", 3), ("PATCH", 9))
    )
    code = "hipError_t hipOdd(int hipParameter, void (*hipCallback)(int hipInner)); // hipComment"
    folder = write("include", {"hip/hip_version.h": version, "hip/api.h": code}).absolute()
    assert declared_in([folder / "hip/api.h"]) == {"hipError_t", "hipOdd", "hipCallback"}
    rocm = Rocm("7.2", folder)
    assert (rocm.hip_version, rocm.has_counterpart("cudaOdd"), rocm.has_counterpart("cudaFree")) == (
        (6, 3, 9),
        True,
        False,
    )
    assert (rocm.declares("hipOdd"), rocm.declares("hipFree"), hip_name("other")) == (True, False, None)


def test_the_table_answers_where_there_are_no_headers():
    answers = [Rocm(version).has_counterpart("cudaLaunchKernelExC") for version in ("6.4", "7.2", None)]
    assert answers == [False, True, None]


def test_the_copy_of_ggml_nearest_to_the_top_is_taken():
    older = "#ifdef GGML_USE_HIPBLAS"
    files = {
        "a/b/ggml-cuda/common.cuh": "",
        "z/ggml-cuda/common.cuh": older,
        "z/ggml-cuda.cu": "",
        "my-ggml-cuda/common.cuh": "",
    }
    tree = Folder(write("tree", files))
    assert (find_layout(tree), hip_macro(tree)) == (Layout("z"), "GGML_USE_HIPBLAS")
    assert Layout("z").cuda_files(tree) == ["z/ggml-cuda/common.cuh", "z/ggml-cuda.cu"]
    assert hip_macro(Folder(write("tree", {"z/ggml-cuda/common.cuh": f"{older} || GGML_USE_HIP"}))) == "GGML_USE_HIP"


AS_CXX = "set_source_files_properties(a.cu PROPERTIES LANGUAGE CXX)\n"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (f"project(p C CXX)\nif(LLAMA_HIPBLAS)\n{AS_CXX}endif()", True),
        (f"if(WIN32)\n{AS_CXX}else()\nenable_language(HIP)\nendif()", False),
        (AS_CXX + AS_CXX.replace("CXX", "HIP"), False),
        ("project(p CXX)", False),
    ],
)
def test_only_a_tree_without_the_hip_language_compiles_it_as_cxx(script, expected):
    tree = Folder(write("tree", {"src/ggml-hip/CMakeLists.txt": script}))
    assert compiles_hip_as_cxx(tree, Layout("src")) == expected
